--- The fields of the job's records, with their types taken apart, for code that walks a job.
local schema = require("schema")
require("schema.job")
local records = require("schema.job.declare").records

---@class jobspec.Field
---@field name string
---@field container "one"|"list"|"map"
---@field record string? name of the record that it holds, if it holds records
---@field scalar string? otherwise the type of what it holds
---@field optional boolean may be null in the stored form
---@field nullable boolean may be null in the submitted form
---@field declared table its declaration

---@param declared table
---@param record table
---@return jobspec.Field
local function describe(declared, record)
  local parsed = schema.parse(declared[2])
  local container = (parsed.kind == "list" or parsed.kind == "map") and parsed.kind or "one"
  local optional = parsed.kind == "optional"
  local element = parsed.element or parsed
  return {
    name = declared[1],
    container = container,
    record = element.kind == "record" and element.name or nil,
    scalar = element.kind ~= "record" and element.kind or nil,
    optional = optional,
    nullable = optional or declared.nullable or (record.nullable == true and declared.nullable == nil),
    declared = declared,
  }
end

---@type table<string, jobspec.Field[]> by record name
local fields = setmetatable({}, {
  __index = function(known, name)
    local list = {}
    for position, declared in ipairs(records[name]) do
      list[position] = describe(declared, records[name])
    end
    known[name] = list
    return list
  end,
})

return fields
