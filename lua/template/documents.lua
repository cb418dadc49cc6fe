--- A template's values as YAML and as TOML, and YAML as its values.
local json = require("json")
local tables = require("util.tables")
local values = require("template.values")

local documents = {}

local NOT_TEXT = tables.set({ "", "~", "null", "true", "false", "yes", "no", "on", "off", "y", "n" })

---@param value any
---@param events string[]
---@return string[]
local function add_events(value, events)
  local kind = values.kind(value)
  if kind == "list" then
    events[#events + 1] = "["
    for _, item in ipairs(value) do
      add_events(item, events)
    end
    events[#events + 1] = "]"
  elseif type(value) == "table" then
    events[#events + 1] = "{"
    for key, item in tables.sorted(value) do
      add_events(item, add_events(key, events))
    end
    events[#events + 1] = "}"
  elseif kind == "string" then
    events[#events + 1] = (
      value:find("\n") and "|"
      or (NOT_TEXT[value:lower()] or tonumber(value)) and '"'
      or "="
    ) .. value
  else
    events[#events + 1] = "=" .. (kind == "nil" and "null" or values.show(value))
  end
  return events
end

---@param value any
---@return string
function documents.to_yaml(value)
  return (values.must(require("core.yaml").emit(add_events(value, {}))):gsub("\n$", ""))
end

---@param text string
---@return any
function documents.from_yaml(text)
  local found, problem = require("client.interpolate").with({ text = text }, {})(
    "${jsonencode(yamldecode(text))}"
  )
  return values.from_json((json.decode(values.must(found, problem))))
end

---@param key string
---@return string
local function toml_key(key)
  return key:find("^[%w_-]+$") and key or json.encode(key)
end

---@param value any
---@return string
local function toml_value(value)
  return values.kind(value) == "list" and "[" .. table.concat(tables.map(value, toml_value), ", ") .. "]"
    or json.encode(value)
end

---@param entries table
---@param path string
---@param margin string
---@param lines string[]
---@return string[]
local function add_toml(entries, path, margin, lines)
  local sections = {}
  for key, item in tables.sorted(entries) do
    if values.kind(item) == "map" or values.kind(item) == "list" and values.kind(item[1]) == "map" then
      sections[key] = item
    elseif values.kind(item) ~= "nil" then
      lines[#lines + 1] = ("%s%s = %s"):format(margin, toml_key(key), toml_value(item))
    end
  end
  for key, item in tables.sorted(sections) do
    local several = values.kind(item) == "list"
    for _, section in ipairs(several and item or { item }) do
      lines[#lines + 1] = (path == "" or several) and lines[1] and "" or nil
      lines[#lines + 1] = (several and "%s[[%s%s]]" or "%s[%s%s]"):format(margin, path, toml_key(key))
      add_toml(section, path .. toml_key(key) .. ".", margin .. "  ", lines)
    end
  end
  return lines
end

---@param value any
---@return string
function documents.to_toml(value)
  return table.concat(add_toml(values.expect("map", value), "", "", {}), "\n")
end

return documents
