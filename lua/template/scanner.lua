--- Cuts a template into text and the tokens of its actions.
local strings = require("util.strings")

---@class template.Token
---@field kind string "text", "open", "close", "literal", "word", "field", "variable", "eof", or punctuation
---@field value any
---@field at integer
---@field spaced boolean? white space comes before it

local ESCAPES = {
  a = "\a",
  b = "\b",
  f = "\f",
  n = "\n",
  r = "\r",
  t = "\t",
  v = "\v",
  ["\\"] = "\\",
  ['"'] = '"',
  ["'"] = "'",
}
local HEX_DIGITS = { x = 2, u = 4, U = 8 }
local BASES = { x = 16, o = 8, b = 2 }
local NAME = "[%w_\x80-\xff]"

---@param at integer
---@param message string
local function fail(at, message)
  error({ at = at, message = message })
end

---@param source string
---@param at integer of the character after the backslash
---@return string bytes, integer after
local function escape(source, at)
  local letter = source:sub(at, at)
  if ESCAPES[letter] then
    return ESCAPES[letter], at + 1
  end
  local hex = HEX_DIGITS[letter] and source:match("^" .. ("%x"):rep(HEX_DIGITS[letter]), at + 1)
  local code = hex and tonumber(hex, 16) or tonumber(source:match("^[0-3][0-7][0-7]", at) or "", 8)
  if not code or code > 0x10ffff then
    fail(at, "invalid escape in a string")
  end
  return ((letter == "u" or letter == "U") and utf8.char or string.char)(code), at + (hex and #hex + 1 or 3)
end

---@param source string
---@param from integer of the opening quote
---@return string text, integer after
local function quoted(source, from)
  local quote, parts, at = source:sub(from, from), {}, from + 1
  while true do
    local plain, stop, after = source:match("^([^\\\n" .. quote .. "]*)(.?)()", at)
    parts[#parts + 1] = plain
    if stop == quote then
      return table.concat(parts), after
    elseif stop ~= "\\" then
      fail(from, "unterminated quoted string")
    end
    parts[#parts + 1], at = escape(source, after)
  end
end

---@param source string
---@param at integer
---@return number, integer after
local function number(source, at)
  local text = source:match("^[+-]?[%d._]+[eE][+-]%d+", at) or source:match("^[+-]?[%w._]+", at)
  local sign, digits = text:lower():gsub("_", ""):match("^([+-]?)(.*)$")
  local base, rest = digits:match("^0([xob]?)(%x+)$")
  local value = base and tonumber(rest, BASES[base] or 8) or not digits:find("^0%d+$") and tonumber(digits)
  if not value then
    fail(at, ("bad number syntax: %q"):format(text))
  end
  -- The smallest integer has no positive twin, so a decimal is read with its sign.
  return sign ~= "-" and value or base and -value or assert(tonumber("-" .. digits)), at + #text
end

---@param source string
---@param at integer
---@return string kind, any value, integer after
local function token(source, at)
  local first = source:sub(at, at)
  if first == '"' then
    return "literal", quoted(source, at)
  elseif first == "'" then
    local text, after = quoted(source, at)
    if #text ~= 1 and utf8.len(text) ~= 1 then
      fail(at, "malformed character constant")
    end
    return "literal", #text == 1 and text:byte() or utf8.codepoint(text), after
  elseif first == "`" then
    local stop = source:find("`", at + 1, true) or fail(at, "unterminated raw quoted string")
    return "literal", source:sub(at + 1, stop - 1):gsub("\r", ""), stop + 1
  elseif source:find("^[+-]?%.?%d", at) then
    return "literal", number(source, at)
  end
  local name, after = source:match("^([.$]?" .. NAME .. "*)()", at)
  if first == "." then
    return name == "." and "." or "field", name:sub(2), after
  elseif name ~= "" then
    return first == "$" and "variable" or "word", name, after
  end
  local mark = source:match("^:=", at) or first:match("[=|(),]")
  if not mark then
    fail(at, first == "" and "unclosed action" or ("unexpected %q in an action"):format(first))
  end
  return mark, mark, at + #mark
end

---@param source string
---@param at integer
---@param right string
---@return integer? after the action and any space that it trims, if it ends here
local function closing(source, at, right)
  local trimmed = source:match("^%s+%-()", at)
  if trimmed and source:sub(trimmed, trimmed + #right - 1) == right then
    return source:match("^%s*()", trimmed + #right)
  end
  at = source:match("^%s*()", at)
  return source:sub(at, at + #right - 1) == right and at + #right or nil
end

---@param tokens template.Token[]
---@param source string
---@param at integer after the left delimiter
---@param right string
---@return integer after
local function action(tokens, source, at, right)
  if source:find("^/%*", at) then
    local stop = source:find("*/", at + 2, true) or fail(at, "unclosed comment")
    local after = closing(source, assert(stop) + 2, right)
    return after or fail(at, "comment ends before closing delimiter") --[[@as integer]]
  end
  tokens[#tokens + 1] = { kind = "open", at = at }
  while true do
    local after = closing(source, at, right)
    if after then
      tokens[#tokens + 1] = { kind = "close", at = at }
      return after
    end
    local from = source:match("^%s*()", at)
    local found = { at = from, spaced = from > at }
    found.kind, found.value, at = token(source, from)
    tokens[#tokens + 1] = found
  end
end

---@param source string
---@param left string
---@param right string
---@return template.Token[]
return function(source, left, right)
  local tokens, at = {}, 1
  while at <= #source do
    local open = source:find(left, at, true) or #source + 1
    local trimmed = source:match("^%-%s()", open + #left)
    local text = source:sub(at, open - 1)
    text = trimmed and strings.trim_end(text) or text
    if text ~= "" then
      tokens[#tokens + 1] = { kind = "text", value = text, at = at }
    end
    at = open > #source and open or action(tokens, source, trimmed or open + #left, right)
  end
  tokens[#tokens + 1] = { kind = "eof", at = #source + 1 }
  return tokens
end
