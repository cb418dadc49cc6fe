--- The small JSON files that gossip keeps in the server's directory.
local files = require("util.files")
local fs = require("core.fs")
local schema = require("schema")
local tables = require("util.tables")

local stored = {}

local FORMAT, PRIVATE = 1, tonumber("600", 8)

---@param path string?
---@param record string it has a field `Format`
---@return table? value nil, with no problem, if there is no file
---@return string? problem
function stored.load(path, record)
  if not (path and fs.stat(path)) then
    return nil
  end
  local text, problem = files.read(path)
  if not text then
    return nil, problem
  end
  local value, fault = schema.type(record):from_json(text)
  if value and value.Format == FORMAT then
    return value
  end
  return nil, ("cannot read %s: %s"):format(path, fault or ("it is not in format %d"):format(FORMAT))
end

---@param path string? nil keeps nothing
---@param record string
---@param value table
---@return true?, string?
function stored.save(path, record, value)
  if not path then
    return true
  end
  return files.replace(path, schema.type(record):to_json(tables.merge(value, { Format = FORMAT })), PRIVATE)
end

return stored
