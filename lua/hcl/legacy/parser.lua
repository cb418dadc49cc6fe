--- Parses HCL 1, the older syntax that agent configuration and some other files use. It has no expressions.
---
--- The result is the tree that the same file would give in JSON: `a "b" { }` is `a = { b = { } }`, and a key
--- may be repeated. A key that "=" follows is marked `assigned`, and an object made by a label, `label`.
local diagnostic = require("hcl.diagnostic")
local limits = require("hcl.limits")
local number = require("hcl.number")

local find, sub = string.find, string.sub

local parser = {}

local NAME = "^[A-Za-z_\128-\255][A-Za-z0-9_.\128-\255-]*"
local escapes =
  { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v", ['"'] = '"', ["\\"] = "\\" }
local hex_digits = { x = 2, u = 4, U = 8 }

---@param source hcl.Source
---@param at integer
---@param wanted string
local function fail(source, at, wanted)
  local found = source.text:match(NAME, at) or source.text:match(utf8.charpattern, at)
  found = found and diagnostic.quote(found) or "the end of the file"
  diagnostic.raise(
    source,
    { from = at, to = at },
    "Invalid syntax: expected %s, but found %s.",
    wanted,
    found
  )
end

--- Skips white space and comments.
---@param source hcl.Source
---@param start integer
---@return string char  empty at the end
---@return integer at
local function next_char(source, start)
  local text = source.text
  local at = find(text, "[^ \t\r\n]", start) or #text + 1
  local char, pair = sub(text, at, at), sub(text, at, at + 1)
  if char == "#" or pair == "//" then
    return next_char(source, find(text, "\n", at, true) or #text + 1)
  elseif pair == "/*" then
    local _, to = find(text, "*/", at + 2, true)
    if not to then
      diagnostic.raise(source, { from = at, to = at + 1 }, 'Unterminated comment: "*/" is missing.')
    end
    return next_char(source, to + 1)
  end
  return char, at
end

---@param source hcl.Source
---@param at integer  of the backslash
---@return string character
---@return integer length
local function read_escape(source, at)
  local text = source.text
  local letter = sub(text, at + 1, at + 1)
  if escapes[letter] then
    return escapes[letter], 2
  end
  local octal = text:match("^[0-3][0-7][0-7]", at + 1)
  local hex = hex_digits[letter] and text:match("^" .. ("%x"):rep(hex_digits[letter]), at + 2)
  local code = octal and tonumber(octal, 8) or hex and tonumber(hex, 16)
  if not code or code > 0x10FFFF then
    diagnostic.raise(
      source,
      { from = at, to = at + 1 },
      "Invalid escape sequence. For a backslash, write \\\\."
    )
  end
  return (octal or letter == "x") and string.char(code) or utf8.char(code), octal and 4 or 2 + #hex
end

--- Whatever is between "${" and its "}" is kept as it stands, quotes included.
---@param source hcl.Source
---@param from integer
---@return hcl.Expression
local function parse_string(source, from)
  local text, parts, start = source.text, {}, from + 1
  while true do
    local at = find(text, '["\\\n$]', start) or #text + 1
    local char = sub(text, at, at)
    parts[#parts + 1] = sub(text, start, at - 1)
    local piece, length
    if char == '"' then
      return { kind = "literal", from = from, to = at, value = table.concat(parts) }
    elseif char == "\\" then
      piece, length = read_escape(source, at)
    elseif char == "$" then
      piece = text:match(sub(text, at + 1, at + 1) == "{" and "^%$%b{}" or "^%$", at)
    end
    if not piece then
      diagnostic.raise(
        source,
        { from = from, to = from },
        "Unterminated string: the closing quote is missing."
      )
    end
    parts[#parts + 1], start = piece, at + (length or #piece)
  end
end

--- With <<-, the closing line's indentation is taken from every line, provided that they all have it.
---@param source hcl.Source
---@param from integer
---@return hcl.Expression
local function parse_heredoc(source, from)
  local text = source.text
  local _, opened, dash, marker = find(text, "^<<(%-?)([%w_]+)\n", from)
  if not opened then
    fail(source, from + 2, "a name, and then the end of the line")
  end
  local closed, to, indent = find(text, "\n([ \t]*)" .. marker:sub(1, 200) .. "%f[\n%z]", opened)
  if not closed then
    diagnostic.raise(
      source,
      { from = from, to = opened - 1 },
      "Unterminated heredoc: no later line holds only %s.",
      marker
    )
  end
  local lines, all_indented = {}, dash == "-"
  for line in sub(text, opened + 1, closed):gmatch("[^\n]*\n") do
    lines[#lines + 1], all_indented = line, all_indented and sub(line, 1, #indent) == indent
  end
  for i = 1, all_indented and #lines or 0 do
    lines[i] = sub(lines[i], #indent + 1)
  end
  return { kind = "literal", from = from, to = to, value = table.concat(lines) }
end

---@param source hcl.Source
---@param from integer
---@return hcl.Expression
local function parse_constant(source, from)
  local text = source.text
  local word = text:match("^%-?[%d.]+[eE][+-]?%d+", from) or text:match("^%-?[%w_.]*", from)
  local node = { kind = "literal", from = from, to = from + #word - 1 }
  local sign, octal = word:match("^(%-?)0([0-7]+)$")
  if word == "true" or word == "false" then
    node.value = word == "true"
  elseif octal or find(word, "^%-?0[xX]%x+$") then
    node.value = #word <= 17 and (octal and tonumber(sign .. octal, 8) or tonumber(word)) or nil
  else
    node.value = find(word, "^%-?[%d.]") and number.parse(word) or nil
  end
  if node.value == nil then
    fail(source, from, find(word, "^[%w_]") and "a value (text needs quotes)" or "a value")
  end
  return node
end

local parse_item

---@param source hcl.Source
---@param node hcl.Expression
---@param start integer
---@param closer string
---@param depth integer
---@return hcl.Expression node
local function parse_items(source, node, start, closer, depth)
  local char, at = next_char(source, start)
  while char ~= closer do
    if char == "" then
      diagnostic.raise(source, node, 'Unclosed configuration block: this "{" has no matching "}".')
    end
    node[#node + 1], node[#node + 2] = parse_item(source, at, depth)
    char, at = next_char(source, node[#node].to + 1)
    if char == "," then
      char, at = next_char(source, at + 1)
    end
  end
  node.to = at
  return node
end

---@param source hcl.Source
---@param at integer
---@param depth integer
local function check_depth(source, at, depth)
  if depth >= limits.nesting then
    diagnostic.past_limit(
      source,
      { from = at, to = at },
      "the nesting is deeper than %d levels.",
      limits.nesting
    )
  end
end

---@param source hcl.Source
---@param start integer
---@param depth integer
---@return hcl.Expression
local function parse_value(source, start, depth)
  local char, from = next_char(source, start)
  check_depth(source, from, depth)
  if char == "{" then
    return parse_items(source, { kind = "object", from = from, to = from }, from + 1, "}", depth + 1)
  elseif char ~= "[" then
    return (char == '"' and parse_string or char == "<" and parse_heredoc or parse_constant)(source, from)
  end
  local node, at = { kind = "tuple", from = from, to = from }, from
  repeat
    char, at = next_char(source, at + 1)
    if char ~= "]" and char ~= "," then
      node[#node + 1] = parse_value(source, at, depth + 1)
      char, at = next_char(source, node[#node].to + 1)
    end
  until char ~= ","
  node.to = char == "]" and at or fail(source, at, 'a comma or "]"')
  return node
end

---@param source hcl.Source
---@param start integer
---@param depth integer
---@param is_label? boolean
---@return hcl.Expression key
---@return hcl.Expression node
function parse_item(source, start, depth, is_label)
  local char, from = next_char(source, start)
  local name = source.text:match(NAME, from)
  local key = char == '"' and parse_string(source, from)
    or name and { kind = "literal", from = from, to = from + #name - 1, value = name }
    or fail(source, from, "a name")
  local following, at = next_char(source, key.to + 1)
  if following == "{" or (following == "=" and not is_label) then
    key.assigned = following == "="
    return key, parse_value(source, key.assigned and at + 1 or at, depth)
  elseif following ~= '"' and not find(source.text, NAME, at) then
    fail(source, at, is_label and '"{"' or '"=" or "{"')
  end
  check_depth(source, at, depth)
  local label, node = parse_item(source, at, depth + 1, true)
  return key, { kind = "object", from = label.from, to = node.to, label = true, label, node }
end

--- Parses the item at the start of the text, whatever follows it.
---@param source hcl.Source
---@return hcl.Expression key
---@return hcl.Expression node
function parser.item(source)
  return parse_item(source, 1, 0)
end

--- Raises at the first mistake.
---@param source hcl.Source
---@return hcl.Expression object
function parser.file(source)
  source:survey(false)
  return parse_items(source, { kind = "object", from = 1, to = 1 }, 1, "", 0)
end

return parser
