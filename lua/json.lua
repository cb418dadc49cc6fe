--- JSON with no schema, carried exactly: 64-bit integers, and `[]` against `{}` against null.
local codec = require("core.codec")

local any = codec.type("any")

local json = { null = codec.null }

--- Marks a table as a list. Only an empty one needs it; decoded lists have the mark.
---@generic T: table
---@param list T?
---@return T
function json.array(list)
  return setmetatable(list or {}, codec.array_metatable)
end

---@param value any
---@return boolean
function json.is_array(value)
  return type(value) == "table" and (value[1] ~= nil or getmetatable(value) == codec.array_metatable)
end

--- Keys are written in order.
---@param value any
---@param indent (string|boolean)? `true` is four spaces
---@return string
function json.encode(value, indent)
  return any:to_json(value, indent)
end

---@param text string
---@return any value, string? problem
function json.decode(text)
  return any:from_json(text)
end

return json
