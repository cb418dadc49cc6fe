--- Finds, from a script's text, which parts of its subject a hook can read, so that no others need be copied into
--- the sandbox. Lua gives no way to a variable but its name, so where every mention goes on to a field, or into a
--- loop whose variable is used likewise, the hook cannot tell the difference. Any other use gets it the whole value.
--- Scopes are ignored: the variables of one name are given all that any of them needs.
local lpeg = require("lpeg")

local projection = {}

--- The text is read on an API loop, outside the script's budget.
local MOST_SOURCE = 32 * 1024

local P, R, S = lpeg.P, lpeg.R, lpeg.S

local long_bracket = lpeg.Cmt("[" * lpeg.C(P("=") ^ 0) * "[", function(source, from, level)
  local _, last = source:find("]" .. level .. "]", from, true)
  return last and last + 1 or false
end)

---@param quote string
---@return any pattern
local function quoted(quote)
  return quote * (P("\\") * 1 + (1 - P(quote))) ^ 0 * quote
end

local blank = S(" \t\r\n\f\v") + "--" * (long_bracket + (1 - S("\r\n")) ^ 0)
local text = (long_bracket + quoted('"') + quoted("'")) * lpeg.Cc('""')
local word = (R("az", "AZ", "09") + "_") ^ 1

--- Matches a script that compiles. Every string is the token `""`, and a number may be several.
local TOKENS = lpeg.Ct((blank + text + lpeg.C(word + P(".") ^ 1 + 1)) ^ 0)

--- What is read of a value, as core/script/crossing.c takes it: all of it if `WHOLE` is set, or else the shape at
--- `EACH` of every element, or else the fields that are named.
---@alias scripting.Shape table<string|integer, any>

local EACH, WHOLE = 1, 2

---@param shapes table of the variables, or of one value's fields
---@param name string
---@return scripting.Shape
local function shape_of(shapes, name)
  shapes[name] = shapes[name] or {}
  return shapes[name]
end

local ITERATORS = { ipairs = true, pairs = true }

--- The `v` of `for k, v in ipairs(PATH) do` or `pairs(PATH or {})`, if the tokens from `first` to `last` are PATH.
---@param tokens string[]
---@param first integer
---@param last integer
---@return string?
local function loop_variable(tokens, first, last)
  if first < 8 or not ITERATORS[tokens[first - 2]] then
    return nil
  end
  local before = table.concat(tokens, " ", first - 7, first - 1)
  local after = table.concat(tokens, " ", last + 1, math.min(last + 5, #tokens)) .. " "
  return (after:find("^%) do ") or after == "or { } ) do ") and before:match("^for %S+ , (%S+) in %S+ %($")
    or nil
end

--- Notes the path that starts with a name, and returns the position of its last token.
---@param shapes table<string, scripting.Shape>
---@param tokens string[]
---@param first integer
---@return integer
local function note_path(shapes, tokens, first)
  local shape, last = shape_of(shapes, tokens[first]), first
  while tokens[last + 1] == "." do
    shape[WHOLE] = shape[WHOLE] or shape[EACH] and true
    shape, last = shape_of(shape, tokens[last + 2]), last + 2
  end
  local variable = loop_variable(tokens, first, last)
  local each = variable and shape_of(shapes, variable)
  if each and not next(shape) then
    shape[EACH] = each
  elseif not each or shape[EACH] ~= each then
    shape[WHOLE] = true
  end
  return last
end

--- The words that start a list of new variables, and those that end it.
local DECLARES = { ["function"] = "heading", ["for"] = "names" }
local ENDS_NAMES = { [")"] = true, ["in"] = true, ["="] = true }

--- With the first, names may not mean what they seem to. The second gives the metatable that all of JSON's lists
--- share, and a function that is put there is handed the list itself.
local UNFOLLOWED = { _ENV = true, getmetatable = true }

---@param source string a script that compiles
---@return table<string, scripting.Shape> shapes by the names of variables; one that is absent may be read whole
function projection.shapes(source)
  local tokens, shapes = #source <= MOST_SOURCE and TOKENS:match(source) or {}, {}
  local position, within = 1, nil
  while tokens[position] do
    local token = tokens[position]
    local called = tokens[position + 1] == "(" and not within
    if UNFOLLOWED[token] or ITERATORS[token] and not called then
      return {}
    elseif DECLARES[token] or ENDS_NAMES[token] then
      within = DECLARES[token]
    elseif token == "(" and within then
      within = "names"
    elseif token:find("^[%a_]") and within == "names" then
      shape_of(shapes, token)
    elseif token:find("^[%a_]") then
      position = note_path(shapes, tokens, position)
    end
    position = position + 1
  end
  return shapes
end

return projection
