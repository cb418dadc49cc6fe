--- Sprig's functions of strings, paths and regular expressions.
local basic = require("template.sprig.basic")
local json = require("json")
local strings = require("util.strings")
local sys = require("core.sys")
local tables = require("util.tables")
local unicode = require("core.unicode")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = { uuidv4 = sys.uuid, toRawJson = basic.toJson }

local text, int, must = values.text, values.int, values.must

---@param each fun(shown: string): string
---@return fun(...: any): string
local function joining(each)
  return function(...)
    local parts = {}
    for position = 1, select("#", ...) do
      local item = select(position, ...)
      parts[#parts + 1] = item ~= nil and each(values.show(item)) or nil
    end
    return table.concat(parts, " ")
  end
end

sprig.cat, sprig.quote = joining(tostring), joining(basic.quote)
sprig.squote = joining(function(shown)
  return "'" .. shown .. "'"
end)

function sprig.title(subject)
  return (text(subject):gsub("%f[%w_\128-\255][%w\194-\244][\128-\191]*", unicode.title))
end

function sprig.untitle(subject)
  return (text(subject):gsub("%f[^%s\0][^\128-\191][\128-\191]*", unicode.lower))
end

function sprig.trimAll(characters, subject)
  local set = text(characters):gsub("%W", "%%%0")
  return set == "" and subject or strings.trim(text(subject), set)
end

sprig["repeat"] = function(count, subject)
  values.check_size(int(count) * 1.0 * math.max(#text(subject), 1))
  return subject:rep(count)
end

function sprig.substr(from, to, subject)
  return text(subject):sub(math.max(int(from), 0) + 1, int(to) < 0 and -1 or to)
end

function sprig.nospace(subject)
  return (text(subject):gsub("%s", ""))
end

function sprig.abbrev(width, subject)
  return int(width) >= 4 and #text(subject) > width and subject:sub(1, width - 3) .. "..." or subject
end

function sprig.initials(subject)
  return (text(subject):gsub("%s*(%S[\128-\191]*)%S*%s*", "%1"))
end

function sprig.indent(width, subject)
  local pad = sprig["repeat"](width, " ")
  return pad .. values.replace(text(subject), "\n", "\n" .. pad)
end

function sprig.nindent(width, subject)
  return "\n" .. sprig.indent(width, subject)
end

function sprig.plural(one, many, count)
  return int(count) == 1 and one or many
end

---@param separator string
---@return fun(subject: string): string
local function lower_words(separator)
  return function(subject)
    local spaced = text(subject):gsub("(%u)(%u%l)", "%1 %2"):gsub("([%l%d])(%u)", "%1 %2")
    return (spaced:gsub("[ _-]", separator):lower())
  end
end

sprig.snakecase, sprig.kebabcase = lower_words("_"), lower_words("-")

function sprig.camelcase(subject)
  return (text(subject):gsub("^%l", string.upper):gsub("[ _-](%a)", string.upper))
end

function sprig.swapcase(subject)
  return (
    text(subject):gsub("%a", function(letter)
      return letter:find("%l") and letter:upper() or letter:lower()
    end)
  )
end

function sprig.splitn(separator, most, subject)
  local parts, map = basic.splitList(separator, subject), {}
  for position = 1, int(most) >= 0 and math.min(most, #parts) or #parts do
    map["_" .. position - 1] = position == most and table.concat(parts, separator, position)
      or parts[position]
  end
  return map
end

function sprig.split(separator, subject)
  return sprig.splitn(separator, -1, subject)
end

for name, alphabet in pairs({ randAlpha = "%a", randAlphaNum = "%w", randNumeric = "%d", randAscii = "[ -~]" }) do
  sprig[name] = function(length)
    values.check_size(int(length) * 256.0)
    local made = {}
    while #made < length do
      for character in sys.random(256):gmatch(alphabet) do
        made[#made + 1] = character
      end
    end
    return table.concat(made, "", 1, math.max(length, 0))
  end
end

function sprig.shuffle(subject)
  local characters = basic.splitList("", subject)
  for position = #characters, 2, -1 do
    local other = math.random(position)
    characters[position], characters[other] = characters[other], characters[position]
  end
  return table.concat(characters)
end

function sprig.abbrevboth(left, width, subject)
  if int(width) < (int(left) > 0 and 7 or 4) or #text(subject) <= width then
    return subject
  end
  left = math.min(left, #subject - (width - 3))
  return left <= 4 and sprig.abbrev(width, subject) or "..." .. sprig.abbrev(width - 3, subject:sub(left + 1))
end

--- Breaks a text at its spaces.
---@param width integer
---@param separator string
---@param subject string
---@param cuts_words boolean
---@return string
local function wrap(width, separator, subject, cuts_words)
  local lines, at = {}, 1
  width = math.max(int(width), 1)
  while #text(subject) - at >= width do
    local space = subject:sub(at, at + width):match("^.*() ")
    local ends = space and at + space - 1 or not cuts_words and (subject:find(" ", at, true) or #subject + 1)
    if subject:sub(at, at) == " " then
      at = at + 1
    elseif ends and ends > #subject then
      break
    else
      lines[#lines + 1] = subject:sub(at, (ends or at + width) - 1)
      at = ends and ends + 1 or at + width
      values.check_size(#lines * #separator)
    end
  end
  lines[#lines + 1] = subject:sub(at)
  return table.concat(lines, separator)
end

function sprig.wrap(width, subject)
  return wrap(width, "\n", subject, false)
end

function sprig.wrapWith(width, separator, subject)
  return wrap(width, text(separator) ~= "" and separator or "\n", subject, true)
end

function sprig.hello()
  return "Hello!"
end

-- Paths

function sprig.isAbs(path)
  return text(path):sub(1, 1) == "/"
end

function sprig.clean(path)
  local parts, rooted = {}, sprig.isAbs(path)
  for part in path:gmatch("[^/]+") do
    if part == ".." and (rooted or parts[1] and parts[#parts] ~= "..") then
      table.remove(parts)
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  return rooted and "/" .. table.concat(parts, "/") or parts[1] and table.concat(parts, "/") or "."
end

function sprig.base(path)
  local name = strings.after_last(strings.trim_end(text(path), "/"), "/")
  return name ~= "" and name or path == "" and "." or "/"
end

function sprig.dir(path)
  return sprig.clean(text(path):match("^.*/") or "")
end

function sprig.ext(path)
  return (text(path):reverse():match("^[^./]*%.") or ""):reverse()
end

-- Regular expressions

---@param pattern string
---@return core.Regex
local function regex(pattern)
  return must(require("core.regex").compile(text(pattern)))
end

--- The text between the matches, and the matches, in turn.
---@param pattern string
---@param subject string
---@return string[]
local function pieces(pattern, subject)
  local mark = sys.uuid()
  return basic.splitList(mark, must(regex(pattern):replace(text(subject), mark .. "${0}" .. mark)))
end

function sprig.regexMatch(pattern, subject)
  return must(regex(pattern):match(text(subject))) ~= false
end

function sprig.regexFind(pattern, subject)
  return (must(regex(pattern):match(text(subject))) or {})[0] or ""
end

function sprig.regexFindAll(pattern, subject, most)
  local all, found = pieces(pattern, subject), json.array()
  for position = 2, int(most) < 0 and #all or math.min(#all, most * 2), 2 do
    found[#found + 1] = all[position]
  end
  return found
end

function sprig.regexSplit(pattern, subject, most)
  local all, parts = pieces(pattern, subject), json.array()
  for position = 1, int(most) < 0 and #all or math.min(#all, most * 2 - 1), 2 do
    parts[#parts + 1] = #parts + 1 == most and table.concat(all, "", position) or all[position]
  end
  return parts
end

function sprig.regexReplaceAll(pattern, subject, replacement)
  return must(regex(pattern):replace(text(subject), text(replacement)))
end

function sprig.regexReplaceAllLiteral(pattern, subject, replacement)
  return sprig.regexReplaceAll(pattern, subject, (text(replacement):gsub("%$", "$$")))
end

function sprig.regexQuoteMeta(subject)
  return (text(subject):gsub("[\\.+*?()|%[%]{}^$]", "\\%0"))
end

function sprig.toStrings(list)
  return json.array(tables.map(values.kind(list) == "list" and values.bounded(list) or { list }, values.show))
end

function sprig.sortAlpha(list)
  local sorted = sprig.toStrings(list)
  table.sort(sorted)
  return sorted
end

function sprig.fail(message)
  error(text(message), 0)
end

return sprig
