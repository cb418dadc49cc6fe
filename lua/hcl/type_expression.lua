--- Reads a type that is written as an expression, such as `map(list(string))`.
local diagnostic = require("hcl.diagnostic")

local primitives = { string = true, number = true, bool = true }
local collections = { list = true, set = true, map = true }
local known = {
  string = true,
  number = true,
  bool = true,
  list = true,
  set = true,
  map = true,
  object = true,
  tuple = true,
}

---@param node hcl.Expression
---@param source hcl.Source
---@param format string
---@param ... any
local function fail(node, source, format, ...)
  diagnostic.raise(source, node, "Invalid type specification: " .. format, ...)
end

local read

---@param node hcl.Expression  a call of object or tuple
---@param source hcl.Source
---@param loose? boolean
---@return hcl.Type
local function read_structure(node, source, loose)
  local members, result = node[1], { kind = node.name, fields = node.name == "object" and {} or nil }
  if members.kind ~= node.name then
    fail(
      members,
      source,
      "write it like %s.",
      result.fields and "object({ name = string })" or "tuple([string, number])"
    )
  end
  for i = 1, #members, result.fields and 2 or 1 do
    if not result.fields then
      result[i] = read(members[i], source, loose)
    elseif members[i].kind == "literal" and source:slice(members[i]) == members[i].value then
      result.fields[members[i].value] = read(members[i + 1], source, loose)
    else
      fail(members[i], source, "an attribute's name must be a bare word.")
    end
  end
  return result
end

--- Raises if the expression is not a type.
---@param node hcl.Expression
---@param source hcl.Source
---@param loose? boolean  `any` is allowed
---@return hcl.Type
function read(node, source, loose)
  if node.kind == "json_string" then
    return require("hcl.json").within_string(node, source, "expression", function(inner, inner_source)
      return read(inner, inner_source, loose)
    end)
  elseif node.kind == "literal" and known[node.value] then
    fail(
      node,
      source,
      "write it without quotes, as %s.",
      collections[node.value] and node.value .. "(string)" or node.value
    )
  end
  local word, call = node.kind == "variable" and not node[1] and node.name, node.kind == "call" and node.name
  if primitives[word] or (word == "any" and loose) then
    return word --[[@as string]]
  elseif word == "any" or call == "optional" then
    fail(node, source, '"%s" cannot be used here: an exact type is required.', word or call)
  elseif not known[word or call] then
    fail(
      node,
      source,
      "a type is string, number, bool or one like list(string).%s",
      diagnostic.suggest(word or call or "", known)
    )
  elseif primitives[call] then
    fail(node, source, "%s takes no arguments.", call)
  elseif word or #node ~= 1 then
    fail(node, source, "%s takes one argument, which says what it holds.", word or call)
  end
  return collections[call] and { kind = call, element = read(node[1], source, loose) }
    or read_structure(node, source, loose)
end

return read
