--- Turns a result into JSON. Callers poll, so the text of a stored record is kept, and used again for as long as the
--- read gives the same bytes. The read itself, and so every check, still runs each time.
local schema = require("schema")
local tables = require("util.tables")

local MOST_KEPT, MOST_BYTES = 64, 16 * 1024

local NO_CHANGES = {}

---@type table<string, { method: api.Method, packed: string, changes: table, text: string }?>, integer
local kept, count = {}, 0

--- A table among the values counts as a difference, since it may have been changed in place.
---@param some table
---@param others table
---@return boolean
local function is_within(some, others)
  for name, value in next, some do
    if others[name] ~= value or type(value) == "table" then
      return false
    end
  end
  return true
end

---@param method api.Method
---@param result any
---@param pretty boolean
---@param target string of the request
---@return string
return function(method, result, pretty, target)
  local is_record = method.kind == "read" and type(result) == "table" and getmetatable(result)
  local packed = is_record and is_record.__name == "codec.raw" and not (pretty or method.reveal) and result[1]
  if not packed then
    return schema.type(method.result_type):to_json(result, pretty, method.reveal)
  end
  local last, changes = kept[target], result[2] or NO_CHANGES
  if
    last
    and last.packed == packed
    and last.method == method
    and is_within(changes, last.changes)
    and is_within(last.changes, changes)
  then
    return last.text
  end
  local text = schema.type(method.result_type):to_json(result)
  if #text + #packed + #target <= MOST_BYTES then
    if count == MOST_KEPT then
      kept, count = {}, 0
    end
    kept[target], count =
      { method = method, packed = packed, changes = tables.merge(changes), text = text }, count + 1
  end
  return text
end
