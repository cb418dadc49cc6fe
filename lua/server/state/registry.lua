--- What policies, roles, tokens and their like share: a row for each ID, and keys that lead to it.
local schema = require("schema")
local tables = require("util.tables")

---@class state.Registry
---@field record string
---@field id string the field that names a row
---@field table_of fun(id: string?): string
---@field aliases (fun(record: table): string[])? further keys, which hold the ID
local Registry = {}
Registry.__index = Registry

---@param db server.Db
---@param id string?
---@return table?
function Registry:get(db, id)
  return id and db:get_as(self.table_of(id), self.record)
end

---@param db server.Db
---@param alias string
---@return table?
function Registry:find(db, alias)
  return self:get(db, db:get(alias))
end

---@param db server.Db
---@return table[]
function Registry:all(db)
  return tables.map(select(2, db:scan(self.table_of())), function(packed)
    return (assert(schema.type(self.record):unpack(packed)))
  end)
end

--- A digest of what a record says, which is the same in every region.
---@param record table
---@return string
function Registry:hash(record)
  local content = tables.merge(record)
  content.Hash, content.CreateIndex, content.ModifyIndex, content.ModifyTime = nil, nil, nil, nil
  return require("core.crypto").digest("sha256", schema.type(self.record):pack(content))
end

---@param db server.Db
---@param id string
---@return table? removed
function Registry:remove(db, id)
  local old = self:get(db, id)
  for _, alias in ipairs(old and self.aliases and self.aliases(old) or {}) do
    -- A copy from another region may have taken the alias over already.
    if db:get(alias) == id then
      db:delete(alias)
    end
  end
  if old then
    db:delete(self.table_of(id))
  end
  return old
end

--- Stores a record if it has changed.
---@param db server.Db
---@param record table
---@return table stored
function Registry:save(db, record)
  local id, hash = record[self.id], self:hash(record)
  local old = self:get(db, id)
  if old and self:hash(old) == hash then
    return old
  end
  self:remove(db, id)
  record.Hash, record.CreateIndex, record.ModifyIndex = hash, old and old.CreateIndex or db.index, db.index
  db:put(self.table_of(id), schema.type(self.record):pack(record))
  for _, alias in ipairs(self.aliases and self.aliases(record) or {}) do
    db:put(alias, id)
  end
  return record
end

--- One page, in the order of the IDs.
---@param db server.Db
---@param request table
---@param field string
---@param wanted (fun(record: table): any)?
---@return table? reply, string? problem, integer? status
function Registry:page(db, request, field, wanted)
  return require("server.state.listing").page(db, request, field, {
    prefix = self.table_of() .. request.Prefix,
    record = self.record,
    item = function(packed)
      local record = schema.type(self.record):unpack(packed)
      return (not wanted or wanted(record)) and record or nil
    end,
  })
end

---@param record string
---@param id string
---@param table_of function
---@param aliases (fun(record: table): string[])?
---@return state.Registry
return function(record, id, table_of, aliases)
  return setmetatable({ record = record, id = id, table_of = table_of, aliases = aliases }, Registry)
end
