--- The functions of consul-template that need nothing but their arguments.
local crypto = require("core.crypto")
local json = require("json")
local sprig = require("template.sprig")
local strings = require("util.strings")
local tables = require("util.tables")
local values = require("template.values")

local text, must = values.text, values.must

---@type table<string, fun(...: any): any>
local helpers = {
  base64Encode = sprig.b64enc,
  base64Decode = sprig.b64dec,
  sha256Hex = sprig.sha256sum,
  toLower = sprig.lower,
  toUpper = sprig.upper,
  toTitle = sprig.title,
  toUnescapedJSON = sprig.toJson,
  toUnescapedJSONPretty = sprig.toPrettyJson,
  trimSpace = sprig.trim,
  trimPrefix = sprig.trimPrefix,
  trimSuffix = sprig.trimSuffix,
  replaceAll = sprig.replace,
  regexMatch = sprig.regexMatch,
  join = sprig.join,
  mergeMap = sprig.merge,
  mergeMapWithOverride = sprig.mergeOverwrite,
}

helpers.trim = sprig.trim

---@param shown string
---@return string
local function safe_for_html(shown)
  return (shown:gsub("[<>&]", { ["<"] = "\\u003c", [">"] = "\\u003e", ["&"] = "\\u0026" }))
end

function helpers.toJSON(value)
  return safe_for_html(sprig.toJson(value))
end

function helpers.toJSONPretty(value)
  return safe_for_html(sprig.toPrettyJson(value))
end

function helpers.toYAML(value)
  return require("template.documents").to_yaml(values.bounded(value))
end

function helpers.toTOML(value)
  return require("template.documents").to_toml(values.bounded(value))
end

function helpers.parseYAML(subject)
  return text(subject) == "" and {} or require("template.documents").from_yaml(subject)
end

function helpers.parseJSON(subject)
  return text(subject) == "" and {} or sprig.mustFromJson(subject)
end

local BOOLEANS =
  { [""] = false, ["1"] = true, t = true, ["true"] = true, ["0"] = false, f = false, ["false"] = false }

function helpers.parseBool(subject)
  return must(BOOLEANS[text(subject):lower()], ("%q is not true or false"):format(subject))
end

for name, pattern in pairs({ parseInt = "^[+-]?%d+$", parseUint = "^%d+$" }) do
  helpers[name] = function(subject)
    local number = text(subject) == "" and 0 or math.tointeger(tonumber(subject:match(pattern) or ""))
    return must(number, ("%q is not a whole number of that kind"):format(subject))
  end
end

function helpers.parseFloat(subject)
  return must(text(subject) == "" and 0 or tonumber(subject), ("%q is not a number"):format(subject)) + 0.0
end

function helpers.base64URLEncode(subject)
  return (sprig.b64enc(subject):gsub("[+/]", { ["+"] = "-", ["/"] = "_" }))
end

function helpers.base64URLDecode(subject)
  return sprig.b64dec((text(subject):gsub("[-_]", { ["-"] = "+", ["_"] = "/" })))
end

function helpers.md5sum(subject)
  return crypto.hex(crypto.digest("md5", text(subject)))
end

function helpers.hmacSHA256Hex(message, key)
  return crypto.hex(crypto.hmac_sha256(text(key), text(message)))
end

--- Empty lines stay empty.
function helpers.indent(width, subject)
  return values.replace(text(subject), "[^\n]+", sprig["repeat"](width, " ") .. "%0")
end

function helpers.regexReplaceAll(pattern, replacement, subject)
  return sprig.regexReplaceAll(pattern, subject, replacement)
end

function helpers.split(separator, subject)
  return sprig.trim(subject) == "" and json.array() or sprig.splitList(separator, sprig.trim(subject))
end

function helpers.splitToMap(between_pairs, within, subject)
  local map = {}
  for _, pair in ipairs(helpers.split(between_pairs, subject)) do
    local parts = sprig.splitList(within, pair)
    map[parts[1]] = #parts == 2 and parts[2] or nil
  end
  return map
end

function helpers.contains(item, within)
  return type(within) == "string" and sprig.contains(item, within)
    or values.kind(within) == "list" and sprig.has(item, within)
end

helpers["in"] = function(within, item)
  return helpers.contains(item, within)
end

--- Whether any of the items is, or is not, there; and the opposite of that.
for name, rule in pairs({
  containsAny = { true, true },
  containsNone = { true, false },
  containsNotAll = { false, true },
  containsAll = { false, false },
}) do
  helpers[name] = function(items, within)
    for _, item in ipairs(values.expect("list", items)) do
      if helpers.contains(item, within) == rule[1] then
        return rule[2]
      end
    end
    return not rule[2]
  end
end

function helpers.loop(first, limit)
  local function number(value)
    return type(value) == "string" and helpers.parseInt(value) or value
  end
  return sprig.untilStep(limit and number(first) or 0, number(limit or first), 1)
end

function helpers.explodeMap(flat)
  local tree = {}
  for path, item in tables.sorted(values.expect("map", flat)) do
    local holder = tree
    for folder in (path:match("^.*/") or ""):gmatch("([^/]*)/") do
      holder[folder] = holder[folder] or {}
      holder = values.expect("map", holder[folder])
    end
    holder[strings.after_last(path, "/")] = item
  end
  return tree
end

function helpers.byTag(services)
  local groups = {}
  for _, service in ipairs(values.expect("list", services)) do
    for _, tag in ipairs(service.Tags or {}) do
      groups[tag] = tables.extend(groups[tag] or json.array(), { service })
    end
  end
  return groups
end

function helpers.timestamp(layout)
  return layout == "unix" and sprig.unixEpoch()
    or sprig.dateInZone(layout or "2006-01-02T15:04:05Z07:00", nil, "UTC")
end

function helpers.sockaddr(...)
  return must(require("config.sockaddr").expand("{{ " .. table.concat({ ... }, " ") .. " }}"))
end

--- The piped value comes last, and is the left operand.
---@param combine fun(a: number, b: number): number
---@return fun(b: any, a: any): number
local function arithmetic(combine)
  return function(b, a)
    return combine(
      must(math.type(a) and a or nil, values.show(a) .. " is not a number"),
      must(math.type(b) and b or nil, values.show(b) .. " is not a number")
    )
  end
end

-- stylua: ignore start
helpers.add = arithmetic(function(a, b) return a + b end)
helpers.subtract = arithmetic(function(a, b) return a - b end)
helpers.multiply = arithmetic(function(a, b) return a * b end)
helpers.divide = arithmetic(function(a, b) return math.type(a + b) == "integer" and sprig.div(a, b) or a / b end)
helpers.modulo = arithmetic(function(a, b) return sprig.mod(values.int(a), values.int(b)) end)
-- stylua: ignore end
helpers.minimum, helpers.maximum = arithmetic(math.min), arithmetic(math.max)

--- A place where one part of a template leaves values for another.
---@return table
function helpers.new_scratch()
  local held, scratch = {}, setmetatable({}, { __name = "Scratch" })
  local function setter(replace)
    return function(key, value)
      held[key] = (replace or held[key] == nil) and value or held[key]
      return ""
    end
  end
  local function map_setter(replace)
    return function(name, key, value)
      held[name] = held[name] or {}
      values.expect("map", held[name])[key] = (replace or held[name][key] == nil) and value or held[name][key]
      return ""
    end
  end
  scratch.Set, scratch.SetX, scratch.MapSet, scratch.MapSetX =
    setter(true), setter(false), map_setter(true), map_setter(false)
  function scratch.Key(key)
    return held[key] ~= nil
  end
  function scratch.Get(key)
    return held[key]
  end
  function scratch.MapValues(name)
    return sprig.values(held[name] or {})
  end
  return scratch
end

return helpers
