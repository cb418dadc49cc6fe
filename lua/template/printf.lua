--- Go's `fmt.Sprintf`.
local values = require("template.values")

local MAX_WIDTH = 1000000
local MAX_FLOAT_PRECISION = 99
local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

---@class template.Verb
---@field letter string
---@field flags string
---@field width integer
---@field spend fun(bytes: integer) counts padding, and raises if there is too much
---@field precision integer?

---@param number integer
---@param letter string
---@return string?
local function digits_of(number, letter)
  if letter == "b" then
    return (number >> 1 > 0 and digits_of(number >> 1, letter) or "") .. (number & 1)
  elseif letter == "d" or letter == "v" then
    return (tostring(number):gsub("^-", ""))
  end
  return letter:find("[oxX]") and ("%" .. letter):format(number) or nil
end

--- By kind of value: its text without a sign, or nil if the verb does not suit it.
---@type table<string, fun(value: any, verb: template.Verb): string?>
local writers = {}

function writers.int(number, verb)
  if verb.letter == "c" then
    return utf8.char(number >= 0 and number <= 0x10ffff and number or 0xfffd)
  end
  local digits = digits_of(math.abs(number), verb.letter)
  local prefix = verb.flags:find("#") and ({ x = "0x", X = "0X", o = "0", b = "0b" })[verb.letter] or ""
  return digits and prefix .. ("0"):rep((verb.precision or 0) - #digits) .. digits
end

function writers.float64(number, verb)
  local letter = verb.letter == "v" and "g" or verb.letter
  if letter == "g" and not verb.precision then
    return values.float(math.abs(number), verb.letter == "v" and 21 or 6)
  end
  local precision = math.min(verb.precision or 6, MAX_FLOAT_PRECISION)
  return letter:find("[eEfgG]") and ("%." .. precision .. letter):format(math.abs(number)) or nil
end

function writers.string(text, verb)
  if verb.precision then
    text = text:sub(1, (utf8.len(text) and utf8.offset(text, verb.precision + 1) or verb.precision + 1) - 1)
  end
  if verb.letter == "q" then
    return '"'
      .. text:gsub('[%c"\\]', function(character)
        return ESCAPES[character] or ("\\x%02x"):format(character:byte())
      end)
      .. '"'
  elseif verb.letter == "x" or verb.letter == "X" then
    return (
      text:gsub(".", function(character)
        return ("%02" .. verb.letter):format(character:byte())
      end)
    )
  end
  return verb.letter:find("[sv]") and text or nil
end

function writers.bool(value, verb)
  return verb.letter:find("[tv]") and tostring(value) or nil
end

---@param value any
---@param verb template.Verb
---@return string
local function write(value, verb)
  local kind = values.kind(value)
  if type(value) == "table" and verb.letter ~= "T" then
    return values.show_with(value, function(item)
      verb.spend(verb.width + (verb.precision or 0))
      return write(item, verb)
    end)
  end
  local text = verb.letter == "T" and kind or writers[kind] and writers[kind](value, verb)
  if not text and verb.letter ~= "v" then
    return ("%%!%s(%s%s)"):format(verb.letter, kind == "nil" and "" or kind .. "=", values.show(value))
  end
  text = text or values.show(value)
  local signed = type(value) == "number" and not verb.letter:find("[cT]")
  local sign = signed and (value < 0 and "-" or verb.letter ~= "v" and verb.flags:match("[+ ]")) or ""
  local missing = verb.width - #sign - (utf8.len(text) or #text)
  if verb.flags:find("-", 1, true) then
    return sign .. text .. (" "):rep(missing)
  end
  return verb.flags:find("0") and sign .. ("0"):rep(missing) .. text or (" "):rep(missing) .. sign .. text
end

---@param format string
---@param ... any
---@return string
return function(format, ...)
  local arguments, used = table.pack(...), 0
  local padding = 0
  local function spend(bytes)
    padding = padding + math.abs(bytes)
    values.check_size(padding)
  end
  ---@param text string
  ---@return integer?
  local function amount(text)
    used = used + (text == "*" and 1 or 0)
    local number = text == "*" and values.expect("int", arguments[used]) or tonumber(text)
    if number and math.abs(number) > MAX_WIDTH then
      error(("a width or precision is over %d"):format(MAX_WIDTH), 0)
    end
    return number
  end
  local pattern = "%%([-+# 0]*)([%d*]*)(%.?)([%d*]*)(.?)"
  local text = values.expect("string", format):gsub(pattern, function(flags, width, dot, precision, letter)
    if letter == "%" or letter == "" then
      return letter == "" and "%!(NOVERB)" or "%"
    end
    local verb = { letter = letter, flags = flags, width = amount(width) or 0, spend = spend }
    verb.precision = dot ~= "" and math.max(amount(precision) or 0, 0) or nil
    used = used + 1
    spend(verb.width + (verb.precision or 0))
    values.bounded(arguments[used])
    return used > arguments.n and ("%%!%s(MISSING)"):format(letter) or write(arguments[used], verb)
  end)
  local extra = {}
  for position = used + 1, arguments.n do
    extra[#extra + 1] = values.kind(arguments[position]) .. "=" .. values.show(arguments[position])
  end
  return extra[1] and ("%s%%!(EXTRA %s)"):format(text, table.concat(extra, ", ")) or text
end
