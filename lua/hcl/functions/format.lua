--- `format` and `formatlist`, whose verbs are like those of Go's printf.
local bigfloat = require("hcl.bigfloat")
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local number = require("hcl.number")
local scopes = require("hcl.scope")
local to_json = require("hcl.to_json")
local unicode = require("core.unicode")
local value = require("hcl.value")

---@class hcl.Verb
---@field letter string
---@field flags table<string, boolean>
---@field width integer
---@field precision? integer

local VERB_STEPS, WIDEST = 10, 1000000

---@param verb hcl.Verb
---@param text string
---@param sign? string  stays in front of any zeros
---@return string
local function pad(verb, text, sign)
  sign = sign or ""
  local missing = verb.width - #sign - select(2, unicode.skip_clusters(text, 1, verb.width))
  if verb.flags["-"] then
    return sign .. text .. (verb.flags["0"] and verb.letter:find("[sqv]") and "0" or " "):rep(missing)
  end
  return verb.flags["0"] and sign .. ("0"):rep(missing) .. text or (" "):rep(missing) .. sign .. text
end

---@param verb hcl.Verb
---@param a hcl.Number
---@return string
local function sign_of(verb, a)
  return number.compare(a, 0) < 0 and "-" or verb.flags["+"] and "+" or verb.flags[" "] and " " or ""
end

local BASES, PREFIXES = { b = 2, o = 8, d = 10, x = 16, X = 16 }, { b = "0b", o = "0", x = "0x", X = "0X" }

---@param verb hcl.Verb
---@param a hcl.Number
---@return string?, string?
local function write_integer(verb, a)
  if number.is_infinite(a) or number.compare(a, number.truncate(a)) ~= 0 then
    return nil, "a whole number is required"
  end
  local digits = bigfloat.to_bigint(a):to_string(BASES[verb.letter]):match("^%-?0*(.*)")
  digits = ("0"):rep((verb.precision or 1) - #digits) .. (verb.letter == "x" and digits:lower() or digits)
  verb.flags["0"] = verb.flags["0"] and not verb.precision
  return pad(verb, digits, sign_of(verb, a) .. (verb.flags["#"] and PREFIXES[verb.letter] or ""))
end

--- The magnitude is 0.DIGITS times ten to the power of `point`.
---@param digits string
---@param point integer
---@param places integer  after the decimal point
---@return string
local function fixed(digits, point, places)
  local all = ("0"):rep(1 - point) .. digits .. ("0"):rep(point + places + 1)
  local whole = math.max(point, 1)
  return all:sub(1, whole) .. (places > 0 and "." .. all:sub(whole + 1, whole + places) or "")
end

---@param digits string
---@param point integer
---@param places integer
---@return string
local function scientific(digits, point, places)
  return fixed(digits, 1, places) .. ("e%+03d"):format(point - 1)
end

---@param a hcl.Number  finite
---@param precision? integer  significant digits
---@return string
local function general(a, precision)
  local digits, point = bigfloat.shortest_digits(a)
  if precision then
    precision = math.max(precision, 1)
    digits, point = bigfloat.exact_digits(a)
    digits, point = bigfloat.round_digits(digits, point, precision)
  end
  local limit = precision and (#digits >= point and math.min(precision, #digits) or precision) or 6
  if digits ~= "" and (point - 1 < -4 or point - 1 >= limit) then
    return scientific(digits, point, #digits - 1)
  end
  return fixed(digits, point, math.max(#digits - point, 0))
end

---@param verb hcl.Verb
---@param a hcl.Number
---@return string
local function write_float(verb, a)
  local letter, places = verb.letter:lower(), verb.precision or 6
  if number.is_infinite(a) then
    return pad(verb, number.format(a))
  end
  local text
  if letter == "g" then
    text = general(a, verb.precision)
  else
    local digits, point = bigfloat.exact_digits(a)
    digits, point = bigfloat.round_digits(digits, point, places + (letter == "e" and 1 or point))
    text = (letter == "e" and scientific or fixed)(digits, point, places)
  end
  return pad(verb, letter == verb.letter and text or text:upper(), sign_of(verb, a))
end

---@param verb hcl.Verb
---@param text string
---@return string
local function write_string(verb, text)
  if (verb.precision or 0) > 0 then
    text = text:sub(1, unicode.skip_clusters(text, 1, verb.precision) - 1)
  end
  return pad(verb, verb.letter == "q" and to_json(text) or text)
end

---@param verb hcl.Verb
---@param item hcl.Value
---@return string
local function write_any(verb, item)
  local kind = not verb.flags["#"] and value.kind(item)
  if kind == "number" and not number.is_infinite(item) then
    return pad(verb, (number.compare(item, 0) < 0 and "-" or "") .. general(item))
  end
  return pad(verb, kind == "string" and item or kind == "number" and number.format(item) or to_json(item))
end

---@param _ hcl.Verb
---@param truth boolean
---@return string
local function write_bool(_, truth)
  return tostring(truth)
end

--- By letter: the type that the argument is converted to, and what writes it.
---@type table<string, { [1]: string, [2]: function }>
local VERBS = {}
for letters, rule in pairs({
  v = { "any", write_any },
  t = { "bool", write_bool },
  sq = { "string", write_string },
  bodxX = { "number", write_integer },
  eEfgG = { "number", write_float },
}) do
  for letter in letters:gmatch(".") do
    VERBS[letter] = rule
  end
end

---@param verb hcl.Verb
---@param item hcl.Value
---@return string?, string?
local function write(verb, item)
  local rule = VERBS[verb.letter]
  if value.kind(item) == "null" and verb.letter ~= "v" then
    return nil, "null cannot be formatted"
  end
  local converted, why = convert(item, rule[1])
  if converted == nil then
    return nil, why
  end
  return rule[2](verb, converted)
end

---@param spec string
---@param at integer  of the percent sign
---@return hcl.Verb verb, integer? argument, integer after
local function read_verb(spec, at)
  local flags, width, dot, precision, rest = spec:match("^%%([#0 +-]*)(%d*)(%.?)(%d*)()", at)
  local argument, after = spec:match("^%[([1-9]%d?%d?%d?%d?%d?)%]()", rest)
  after = after or rest
  if tonumber(width .. ".0") + tonumber(precision .. ".0") > WIDEST then -- as integers, they could wrap
    diagnostic.past_limit(nil, nil, "a verb's width and precision may add up to %d.", WIDEST)
  end
  local verb = {
    letter = spec:sub(after, after),
    flags = {},
    width = tonumber("0" .. width),
    precision = dot ~= "" and tonumber("0" .. precision) or nil,
  }
  for flag in ("#0 +-"):gmatch(".") do
    verb.flags[flag] = flags:find(flag, 1, true) ~= nil
  end
  return verb, argument and math.tointeger(argument), after + 1
end

---@param scope hcl.Scope
---@param spec string
---@param arguments hcl.Value[]
---@return string?, string?
local function format(scope, spec, arguments)
  local parts, start, position, highest = {}, 1, 0, 0
  while true do
    local at = spec:find("%", start, true)
    parts[#parts + 1] = spec:sub(start, (at or 0) - 1)
    scopes.spend(scope, VERB_STEPS + value.size(parts[#parts]))
    if not at then
      break
    elseif spec:sub(at + 1, at + 1) == "%" then
      parts[#parts + 1], start = "%", at + 2
    else
      local verb, chosen, after = read_verb(spec, at)
      local shown = diagnostic.quote(spec:sub(at, after - 1))
      position, start = chosen or position + 1, after
      highest = math.max(highest, position)
      if not VERBS[verb.letter] then
        return nil, ("there is no such verb at offset %d"):format(at - 1)
      elseif position > #arguments then
        return nil, ("there is no argument for %s"):format(shown)
      end
      local text, why = write(verb, arguments[position])
      if not text then
        return nil, ("unsuitable value for %s: %s"):format(shown, why)
      end
      parts[#parts + 1] = text
      scopes.spend(scope, value.size(text) + value.size(arguments[position]))
    end
  end
  if highest < #arguments then
    return nil, ("there are %d arguments, and the format uses %d"):format(#arguments, highest)
  end
  return table.concat(parts)
end

---@param scope hcl.Scope
---@param spec string
---@param ... hcl.Value  lists are walked in step, and other values are repeated
---@return hcl.Value?, string?
local function formatlist(scope, spec, ...)
  local arguments, lines, count = { ... }, {}, nil
  for _, item in ipairs(arguments) do
    if value.is_sequence[value.kind(item)] then
      if #item ~= (count or #item) then
        return nil, "the lists differ in length"
      end
      count = #item
    end
  end
  for line = 1, count or 1 do
    local row = {}
    for i, item in ipairs(arguments) do
      row[i] = (value.is_sequence[value.kind(item)] and item or { [line] = item })[line]
    end
    scopes.spend(scope, #row)
    local text, why = format(scope, spec, row)
    if not text then
      return nil, why
    end
    lines[line] = value.normalize(text)
  end
  return value.list(lines, "string")
end

---@type table<string, hcl.Function>
return {
  format = {
    "string",
    rest = "nullable",
    scoped = true,
    run = function(scope, spec, ...)
      return format(scope, spec, { ... })
    end,
  },
  formatlist = { "string", rest = "nullable", scoped = true, run = formatlist },
}
