--- HCL's JSON syntax. It has its own parser because errors need places, numbers need all their digits, and
--- a property may be repeated.
local diagnostic = require("hcl.diagnostic")
local limits = require("hcl.limits")
local number = require("hcl.number")
local scopes = require("hcl.scope")
local value = require("hcl.value")

local json = {}

local constants = { ["true"] = true, ["false"] = false, null = value.null }
local escapes = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", ['"'] = '"', ["\\"] = "\\", ["/"] = "/" }

---@param source hcl.Source
---@param at integer
---@param wanted string
---@return any nothing
local function fail(source, at, wanted)
  local found = at > #source.text and "the end of the file"
    or diagnostic.quote(source.text:match(utf8.charpattern, at))
  return diagnostic.raise(
    source,
    { from = at, to = at },
    "Invalid JSON: expected %s, but found %s.",
    wanted,
    found
  )
end

---@param source hcl.Source
---@param start integer
---@return string char  the next one that is not white space; empty at the end
---@return integer at
local function next_char(source, start)
  local at = source.text:find("[^ \t\r\n]", start) or #source.text + 1
  return source.text:sub(at, at), at
end

---@param source hcl.Source
---@param at integer  of the backslash
---@return string character
---@return integer length
local function read_escape(source, at)
  local text = source.text
  local simple = escapes[text:sub(at + 1, at + 1)]
  if simple then
    return simple, 2
  end
  local code = tonumber(text:match("^\\u(%x%x%x%x)", at) or fail(source, at + 1, "an escape sequence"), 16)
  if code < 0xD800 or code > 0xDFFF then
    return utf8.char(code), 6
  end
  local low = code < 0xDC00 and text:match("^\\u([dD][c-fC-F]%x%x)", at + 6)
  if not low then
    return "\u{FFFD}", 6
  end
  return utf8.char(0x10000 + ((code - 0xD800) << 10) + tonumber(low, 16) - 0xDC00), 12
end

---@param source hcl.Source
---@param from integer
---@return hcl.Expression
local function parse_string(source, from)
  local text, parts, start = source.text, {}, from + 1
  while true do
    local at = text:find('["\\%z\1-\31]', start) or #text + 1
    local char = text:sub(at, at)
    parts[#parts + 1] = text:sub(start, at - 1)
    if char == '"' then
      return { kind = "json_string", from = from, to = at, value = table.concat(parts) }
    elseif char ~= "\\" then
      fail(source, at, "a closing quote")
    end
    local character, length = read_escape(source, at)
    parts[#parts + 1], start = character, at + length
  end
end

---@param source hcl.Source
---@param from integer
---@return hcl.Expression
local function parse_constant(source, from)
  local word = source.text:match("^[%w.+-]*", from)
  local constant = constants[word] ---@type hcl.Value
  if constant == nil then
    local rest = word:match("^%-?0(.*)") or word:match("^%-?%d+(.*)")
    local valid = rest and rest:gsub("^%.%d+", ""):gsub("^[eE][+-]?%d+$", "") == ""
    constant = valid and number.parse(word) or fail(source, from, "a value")
  end
  return { kind = "literal", from = from, to = from + #word - 1, value = constant }
end

---@param source hcl.Source
---@param start integer
---@param depth integer
---@return hcl.Expression
local function parse_value(source, start, depth)
  local opener, from = next_char(source, start)
  source.tokens = source.tokens + 3 -- with its name and punctuation
  if opener ~= "{" and opener ~= "[" then
    local node = (opener == '"' and parse_string or parse_constant)(source, from)
    source.token_bytes = source.token_bytes + node.to - from
    return node
  end
  local closer = opener == "{" and "}" or "]"
  local node = { kind = opener == "{" and "object" or "tuple", from = from, to = from, unique = true }
  if depth >= limits.nesting then
    diagnostic.past_limit(source, node, "the nesting is deeper than %d levels.", limits.nesting)
  end
  local char, at = next_char(source, from + 1)
  while char ~= closer do
    if #node > 0 then
      char, at =
        next_char(source, char == "," and at + 1 or fail(source, at, ('a comma or "%s"'):format(closer)))
    end
    if opener == "{" then
      node[#node + 1] = char == '"' and parse_string(source, at) or fail(source, at, "a quoted name")
      char, at = next_char(source, node[#node].to + 1)
      at = char == ":" and at + 1 or fail(source, at, "a colon")
    end
    node[#node + 1] = parse_value(source, at, depth + 1)
    char, at = next_char(source, node[#node].to + 1)
  end
  node.to = at
  return node
end

--- Gives literal, tuple, object and json_string nodes. Raises at the first mistake.
---@param source hcl.Source
---@return hcl.Expression
function json.parse(source)
  source:survey(true)
  local node = parse_value(source, 1, 0)
  local char, at = next_char(source, node.to + 1)
  if char ~= "" then
    fail(source, at, "nothing more")
  end
  return node
end

--- Parses a string's text with one of hcl.parser's functions, and runs `action` on the result. Offsets in the
--- text are not offsets in the file, so an error is placed at the whole string.
---@param node hcl.Expression
---@param source hcl.Source
---@param grammar "template"|"expression"
---@param action fun(inner: hcl.Expression, source: hcl.Source): any
---@return any result
function json.within_string(node, source, grammar, action)
  local ok, result = diagnostic.catch(function()
    if not node.inner then
      node.source = require("hcl.source").new(node.value, source.name, true)
      node.inner = require("hcl.parser")[grammar](node.source)
    end
    return action(node.inner, node.source)
  end)
  if not ok then
    result.source, result.from, result.to = source, node.from, node.to
    error(result, 0)
  end
  return result
end

--- A string is a template, except where only constants are allowed.
---@param node hcl.Expression
---@param scope hcl.Scope
---@param evaluate fun(node: hcl.Expression, scope: hcl.Scope): hcl.Value
---@return hcl.Value
function json.evaluate_string(node, scope, evaluate)
  scopes.spend(scope, #node.value // limits.bytes_per_element, node)
  if not (scope.context.functions and node.value:find("[$%%]{")) then
    return value.normalize(node.value)
  end
  return json.within_string(node, scope.source, "template", function(inner, source)
    local child = scopes.child(scope, {})
    child.source = source
    return evaluate(inner, child)
  end)
end

---@param node hcl.Expression  an object, or an array of them
---@param source hcl.Source
---@return hcl.Expression[] objects
local function objects_in(node, source)
  local objects = node.kind == "tuple" and node or node.value == value.null and {} or { node }
  for _, object in ipairs(objects) do
    if object.kind ~= "object" then
      diagnostic.raise(
        source,
        object,
        "Incorrect JSON value type: a block is an object, or an array of objects."
      )
    end
  end
  return objects
end

---@param items hcl.Item[]
---@param key hcl.Expression
---@param node hcl.Expression
---@param labels string[]
---@param missing integer  labels still to be read
---@param source hcl.Source
local function add_blocks(items, key, node, labels, missing, source)
  for _, object in ipairs(objects_in(node, source)) do
    if missing == 0 then
      local body = { json = object, from = object.from, to = object.to }
      items[#items + 1] = { name = key.value, from = key.from, to = key.to, labels = labels, body = body }
    end
    for i = 1, missing > 0 and #object or 0, 2 do
      local more = { table.unpack(labels) }
      more[#more + 1] = object[i].value
      add_blocks(items, key, object[i + 1], more, missing - 1, source)
    end
  end
end

---@param object hcl.Expression
---@param expected hcl.Expected
---@param source hcl.Source
---@return hcl.Item[]
function json.items(object, expected, source)
  local items = {}
  for i = 1, #object, 2 do
    local key, node = object[i], object[i + 1]
    local entry = expected[key.value]
      or key.value == "dynamic" and next(expected) and { block = true, label_count = 1 }
    if entry and not entry.attribute then
      add_blocks(items, key, node, {}, entry.label_count or 0, source)
    elseif key.value ~= "//" then
      items[#items + 1] = { name = key.value, from = key.from, to = key.to, expression = node }
    end
  end
  return items
end

return json
