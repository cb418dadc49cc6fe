--- What scaling policies and recommendations share: each has a UUID, and lives no longer than its job.
local keys = require("server.state.keys")
local listing = require("server.state.listing")
local schema = require("schema")
require("schema.scaling")

---@class state.Attachments
---@field record string
---@field rows fun(id: string?): string
---@field by_job fun(namespace: string?, job: string?, id: string?): string
local Attachments = {}
Attachments.__index = Attachments

---@param db server.Db
---@param id string
---@return table?
function Attachments:get(db, id)
  return db:get_as(self.rows(id), self.record)
end

---@param db server.Db
---@param job { Namespace: string, ID: string }
---@return table[]
function Attachments:of_job(db, job)
  local records = {}
  for position, key in ipairs((db:scan(self.by_job(job.Namespace, job.ID)))) do
    records[position] = self:get(db, keys.last_part(key))
  end
  return records
end

--- Stores a record if it has changed, and sets its indexes.
---@param db server.Db
---@param job { Namespace: string, ID: string }
---@param record table
function Attachments:save(db, job, record)
  local type, old = schema.type(self.record), self:get(db, record.ID)
  record.CreateIndex, record.ModifyIndex = old and old.CreateIndex or db.index, old and old.ModifyIndex
  if not old or type:pack(record) ~= type:pack(old) then
    record.ModifyIndex = db.index
    db:put(self.rows(record.ID), type:pack(record))
    db:put(self.by_job(job.Namespace, job.ID, record.ID), "")
  end
end

---@param db server.Db
---@param job { Namespace: string, ID: string }
---@param id string
function Attachments:remove(db, job, id)
  db:delete(self.rows(id))
  db:delete(self.by_job(job.Namespace, job.ID, id))
end

---@param db server.Db
---@param job { Namespace: string, ID: string }
function Attachments:clear(db, job)
  for _, key in ipairs((db:scan(self.by_job(job.Namespace, job.ID)))) do
    self:remove(db, job, keys.last_part(key))
  end
end

--- One page of a namespace's records, in the order of their IDs.
---@param db server.Db
---@param request table
---@param field string
---@param wanted (fun(record: table): boolean)?
---@return table? reply, string? problem, integer? status
function Attachments:page(db, request, field, wanted)
  return listing.page(db, request, field, {
    prefix = self.rows() .. request.Prefix,
    record = self.record,
    scope = function(packed)
      return listing.namespace_of(require("core.codec").field(packed, "Target") or packed)
    end,
    item = function(packed)
      local record = assert(schema.type(self.record):unpack(packed))
      local inside = request.Namespace == "*" or request.Namespace == (record.Target or record).Namespace
      return inside and (not wanted or wanted(record)) and record or nil
    end,
  })
end

---@param record string
---@param rows function
---@param by_job function
---@return state.Attachments
return function(record, rows, by_job)
  return setmetatable({ record = record, rows = rows, by_job = by_job }, Attachments)
end
