--- The functions that every template has.
local json = require("json")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local builtins = { printf = require("template.printf") }

---@param format string
---@param ... any
local function fail(format, ...)
  error(format:format(...), 0)
end

--- `and` and `or` stop at the argument that decides, so they are called only if none but the last does.
---@return fun(...: any): any
local function last_argument()
  return function(...)
    return select("#", ...) == 0 and fail("it needs an argument") or (select(-1, ...))
  end
end
builtins["and"], builtins["or"] = last_argument(), last_argument()

builtins["not"] = function(value)
  return not values.truth(value)
end

function builtins.len(value)
  local kind, count = values.kind(value), 0
  if kind ~= "map" then
    return (kind == "list" or kind == "string") and #value or fail("len of type %s", kind)
  end
  for _ in pairs(value) do
    count = count + 1
  end
  return count
end

function builtins.index(value, ...)
  for position = 1, select("#", ...) do
    local key, kind = select(position, ...), values.kind(value)
    if kind == "map" then
      value = value[values.expect("string", key)]
    elseif kind ~= "list" and kind ~= "string" then
      fail("can't index item of type %s", kind)
    elseif values.expect("int", key) < 0 or key >= #value then
      fail("index out of range: %d", key)
    else
      value = kind == "string" and value:byte(key + 1) or value[key + 1]
    end
  end
  return value
end

function builtins.slice(value, from, to)
  local kind = values.kind(value)
  if kind ~= "list" and kind ~= "string" then
    fail("can't slice item of type %s", kind)
  end
  from, to = values.expect("int", from or 0), values.expect("int", to or #value)
  if from < 0 or from > to or to > #value then
    fail("slice bounds out of range: [%d:%d] of %d", from, to, #value)
  end
  return kind == "string" and value:sub(from + 1, to) or table.move(value, from + 1, to, 1, json.array())
end

function builtins.call(callee, ...)
  return values.expect("func", callee)(...)
end

function builtins.print(...)
  local arguments, parts = table.pack(...), {}
  for position = 1, arguments.n do
    local apart = position > 1
      and type(arguments[position]) ~= "string"
      and type(arguments[position - 1]) ~= "string"
    parts[position] = (apart and " " or "") .. values.show(arguments[position])
  end
  return table.concat(parts)
end

function builtins.println(...)
  local arguments, parts = table.pack(...), {}
  for position = 1, arguments.n do
    parts[position] = values.show(arguments[position])
  end
  return table.concat(parts, " ") .. "\n"
end

function builtins.eq(first, ...)
  if select("#", ...) == 0 then
    fail("missing argument for comparison")
  end
  local kind = values.kind(first)
  for position = 1, select("#", ...) do
    local other = select(position, ...)
    local other_kind = values.kind(other)
    if kind ~= other_kind and kind ~= "nil" and other_kind ~= "nil" then
      fail("incompatible types for comparison: %s and %s", kind, other_kind)
    elseif first == other or kind == "nil" and other_kind == "nil" then
      return true
    end
  end
  return false
end

function builtins.ne(a, b)
  return not builtins.eq(a, b)
end

function builtins.lt(a, b)
  if values.kind(a) ~= values.kind(b) or type(a) ~= "number" and type(a) ~= "string" then
    fail("incompatible types for comparison: %s and %s", values.kind(a), values.kind(b))
  end
  return a < b
end

function builtins.gt(a, b)
  return builtins.lt(b, a)
end

function builtins.le(a, b)
  return not builtins.lt(b, a)
end

function builtins.ge(a, b)
  return not builtins.lt(a, b)
end

---@param class string the characters to replace
---@param special table<string, string>
---@param format string for the others, given their byte
---@return fun(...: any): string
local function escaper(class, special, format)
  return function(...)
    return (
      builtins.print(...):gsub(class, function(character)
        return special[character] or format:format(character:byte())
      end)
    )
  end
end

builtins.html =
  escaper("[<>&'\"\0]", { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;", ["\0"] = "\u{fffd}" }, "&#%d;")
builtins.js = escaper("[%c\\'\"<>&=]", { ["\\"] = "\\\\", ["'"] = "\\'", ['"'] = '\\"' }, "\\u%04X")
builtins.urlquery = escaper("[^%w_.~-]", { [" "] = "+" }, "%%%02X")

return builtins
