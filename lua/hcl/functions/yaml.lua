--- `yamldecode` and `yamlencode`.
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local number = require("hcl.number")
local scopes = require("hcl.scope")
local value = require("hcl.value")
local yaml = require("core.yaml")

local NODE_STEPS = 6

--- The plain scalars that are not what they look like.
---@type table<string, hcl.Value>
local WORDS = { [""] = value.null }
for words, meaning in pairs({
  ["y Y yes Yes YES on On ON true True TRUE"] = true,
  ["n N no No NO off Off OFF false False FALSE"] = false,
  ["~ null Null NULL"] = value.null,
  [".inf .Inf .INF +.inf +.Inf +.INF"] = math.huge,
  ["-.inf -.Inf -.INF"] = -math.huge,
}) do
  for word in words:gmatch("%S+") do
    WORDS[word] = meaning
  end
end

---@param format string
---@param ... any
local function fail(format, ...)
  diagnostic.raise(nil, nil, "Error in function call: yamldecode: " .. format .. ".", ...)
end

---@param text string
---@return hcl.Number?
local function read_number(text)
  local hex, octal = text:match("^0x(%x+)$"), text:match("^0o([0-7]+)$")
  if hex or octal then
    return require("hcl.functions.numeric").parseint.run(hex or octal, hex and 16 or 8)
  end
  return text:find("^[+-]?%.?%d[%d.eE+-]*$") and number.parse(text) or nil
end

---@param text string
---@return string? timestamp  in RFC 3339
local function read_timestamp(text)
  local year, month, day, rest = text:match("^(%d%d%d%d)%-(%d%d?)%-(%d%d?)(.*)$")
  if not year then
    return nil
  end
  local separator, hour, minute, second, zone = rest:match("^([Tt ])(%d%d?):(%d%d?):(%d%d?)%.?%d*(.*)$")
  if rest ~= "" and not (separator and (separator == " ") == (zone == "")) then
    return nil
  end
  local written = ("%s-%02d-%02dT%02d:%02d:%02d"):format(
    year,
    month,
    day,
    hour or 0,
    minute or 0,
    second or 0
  )
  local timestamps = require("hcl.timestamp")
  local parsed = timestamps.parse(written .. ((zone or "") == "" and "Z" or zone))
  return parsed and timestamps.format(parsed)
end

local TAGGED = { bool = "bool", int = "number", float = "number", null = "null", timestamp = "string" }

---@param text string
---@param tag? string
---@param plain boolean
---@return hcl.Value
local function read_scalar(text, tag, plain)
  local name = tag and tag:match("^tag:yaml.org,2002:(.*)")
  if tag and not (TAGGED[name] or name == "str" or name == "binary") then
    fail("the tag %s is not supported", diagnostic.quote(tag))
  elseif name == "binary" and not require("core.crypto").from_base64(text) then
    fail("a value tagged !!binary is not base64")
  elseif not plain or name == "str" or name == "binary" then
    return value.normalize(text)
  elseif text == ".nan" or text == ".NaN" or text == ".NAN" then
    fail("%s is not a number", text)
  end
  local item = WORDS[text]
  if item == nil then
    item = read_timestamp(text) or read_number(text) or value.normalize(text)
  end
  if name and value.kind(item) ~= TAGGED[name] then
    fail("%s cannot be tagged !!%s", diagnostic.quote(text), name)
  end
  return item
end

---@class hcl.YamlReader
---@field parser core.YamlParser
---@field scope hcl.Scope
---@field anchors table<string, hcl.Value>

---@param fields table<string, hcl.Value>
---@param item hcl.Value  a mapping, or a sequence of them in which the first wins
local function merge_into(fields, item)
  local mappings = value.kind(item) == "tuple" and item or { item }
  for i = #mappings, 1, -1 do
    if value.kind(mappings[i]) ~= "object" then
      fail("only a mapping can be merged")
    end
    for name, member in pairs(mappings[i].fields) do
      fields[name] = member
    end
  end
end

local read_node

---@param reader hcl.YamlReader
---@param depth integer
---@return hcl.Value
local function read_mapping(reader, depth)
  local fields = {}
  while true do
    local key = read_node(reader, depth)
    if key == nil then
      return value.object(fields)
    end
    local name, member = convert(key, "string"), read_node(reader, depth)
    if type(name) ~= "string" then
      fail("a key must be a string")
    elseif name ~= "<<" then
      fields[name] = member
    else
      scopes.spend(reader.scope, value.size(member))
      merge_into(fields, member)
    end
  end
end

---@param reader hcl.YamlReader
---@param depth integer
---@return hcl.Value? item  nil at the end of a collection, or of the text
function read_node(reader, depth)
  local kind, anchor, tag, text, plain = reader.parser:next()
  scopes.spend(reader.scope, NODE_STEPS)
  value.check_depth(depth)
  local item
  if not kind then
    fail("%s", anchor)
  elseif kind == "alias" then
    if reader.anchors[anchor] == nil then
      fail("the anchor %s is not defined before its use", diagnostic.quote(anchor or ""))
    end
    return reader.anchors[anchor]
  elseif kind == "scalar" then
    item = read_scalar(text, tag, plain)
    scopes.spend(reader.scope, value.size(item))
  elseif tag and tag ~= "tag:yaml.org,2002:" .. kind:sub(1, 3) then
    fail("the tag %s is not supported here", diagnostic.quote(tag))
  elseif kind == "mapping" then
    item = read_mapping(reader, depth + 1)
  elseif kind == "sequence" then
    local elements = {}
    repeat
      local element = read_node(reader, depth + 1)
      elements[#elements + 1] = element
    until element == nil
    item = value.tuple(elements)
  end
  if anchor then
    reader.anchors[anchor] = item
  end
  return item
end

---@param item hcl.Value
---@param events string[]
---@return string[] events
local function add_events(item, events)
  local kind = value.kind(item)
  if kind == "string" then
    events[#events + 1] = (item:find("\n", 1, true) and "|" or '"') .. item
  elseif kind == "number" then
    events[#events + 1] = "=" .. number.format(item)
  elseif kind == "bool" or kind == "null" then
    events[#events + 1] = "=" .. (kind == "null" and kind or tostring(item))
  else
    events[#events + 1] = item.fields and "{" or "["
    for key, member in value.each(item) do
      if item.fields then
        add_events(key, events)
      end
      add_events(member, events)
    end
    events[#events + 1] = item.fields and "}" or "]"
  end
  return events
end

---@type table<string, hcl.Function>
local functions = {}

functions.yamldecode = {
  "string",
  scoped = true,
  run = function(scope, text)
    local reader = { parser = yaml.parser(text), scope = scope, anchors = {} }
    local item = read_node(reader, 0)
    if item ~= nil and read_node(reader, 0) ~= nil then
      return nil, "there is more than one document"
    end
    return item, "there is no document"
  end,
}

functions.yamlencode = {
  "nullable",
  cost = 3,
  run = function(item)
    local events = add_events(item, {})
    local text, why = yaml.emit(events)
    -- Nomad marks the end of a document that is one plain scalar.
    return text and events[1]:find("^=") and text:match("^[^\n]*\n") .. "...\n" or text, why
  end,
}

return functions
