--- What allocations, evaluations and deployments share: each has a UUID and belongs to a job.
--- Rows are keyed by age, so new ones are appended and lists come out in order.
local codec = require("core.codec")
local keys = require("server.state.keys")
local listing = require("server.state.listing")
local schema = require("schema")

---@class state.collection
local collection = {}

---@class state.Collection
---@field rows fun(age: string?): string
---@field ages fun(id: string?): string
---@field by_job fun(namespace: string, job: string, age: string?): string
local Collection = {}
Collection.__index = Collection

---@param rows function
---@param ages function
---@param by_job function
---@return state.Collection
function collection.new(rows, ages, by_job)
  return setmetatable({ rows = rows, ages = ages, by_job = by_job }, Collection)
end

---@param index integer
---@param id string
---@return string
local function age_of(index, id)
  return keys.number(index) .. id
end

---@param db server.Db
---@param id string
---@return string? packed
function Collection:get(db, id)
  local age = db:get(self.ages(id))
  return age and db:get(self.rows(age .. id))
end

--- Adds a record that this write creates.
---@param db server.Db
---@param id string
---@param namespace string
---@param job string
---@param packed string
function Collection:insert(db, id, namespace, job, packed)
  local index = keys.number(db.index)
  db:append(self.rows(index .. id), packed)
  db:put(self.ages(id), index)
  db:put(self.by_job(namespace, job, index .. id), "")
end

---@param db server.Db
---@param record { ID: string, CreateIndex: integer }
---@param packed string
function Collection:replace(db, record, packed)
  db:put(self.rows(age_of(record.CreateIndex, record.ID)), packed)
end

---@param db server.Db
---@param record { ID: string, CreateIndex: integer, Namespace: string, JobID: string }
function Collection:remove(db, record)
  local age = age_of(record.CreateIndex, record.ID)
  db:delete(self.rows(age))
  db:delete(self.ages(record.ID))
  db:delete(self.by_job(record.Namespace, record.JobID, age))
end

--- A job's records, from old to new.
---@param db server.Db
---@param namespace string
---@param job string
---@param newest integer? only this many, from new to old
---@return string[] packed
function Collection:of_job(db, namespace, job, newest)
  local prefix = self.by_job(namespace, job)
  local found = db:scan(prefix, nil, newest, newest ~= nil)
  local rows = self.rows()
  for position, key in ipairs(found) do
    found[position] = assert(db:get(rows .. key:sub(#prefix + 1)))
  end
  return found
end

--- One page of a namespace's records: by age, or with a prefix by ID.
---@param db server.Db
---@param request table
---@param field string
---@param record string that filters refer to
---@param item fun(packed: string): any
---@param subject (fun(packed: string): any)?
---@return table? reply, string? problem, integer? status
function Collection:page(db, request, field, record, item, subject)
  local namespace = request.Namespace ~= "*" and schema.type("string"):pack(request.Namespace)
  local by_id = request.Prefix ~= ""
  local function row(value, key)
    return by_id and assert(db:get(self.rows(value .. key:sub(2, -2)))) or value
  end
  local list = { record = record, prefix = by_id and self.ages() .. request.Prefix or self.rows() }
  function list.item(value, key)
    local packed = row(value, key)
    return (not namespace or codec.field(packed, "Namespace") == namespace) and item(packed) or nil
  end
  function list.scope(value, key)
    return listing.namespace_of(row(value, key))
  end
  list.subject = subject and function(value, key)
    return subject(row(value, key))
  end
  if not by_id then
    function list.token(key)
      return ("%d.%s"):format(tonumber(key:sub(2, 17), 16), key:sub(18, -2))
    end
    function list.resume(token)
      local index, id = token:match("^(%d*)%.?(.*)$")
      return self.rows(age_of(math.tointeger(tonumber(index)) or 0, id))
    end
  end
  return listing.page(db, request, field, list)
end

return collection
