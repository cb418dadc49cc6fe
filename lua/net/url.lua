--- Percent-encoding, and query strings.
local tables = require("util.tables")

local url = {}

---@param text string
---@return string
function url.escape(text)
  return (text:gsub("[^%w%-._~]", function(byte)
    return ("%%%02X"):format(byte:byte())
  end))
end

---@param hex string
---@return string
local function byte_of(hex)
  return string.char(tonumber(hex, 16))
end

---@param text string
---@return string?, string?
function url.unescape(text)
  if not text:find("%", 1, true) then
    return text
  elseif text:gsub("%%%x%x", ""):find("%", 1, true) then
    return nil, ("invalid URL escape in %q"):format(text)
  end
  return (text:gsub("%%(%x%x)", byte_of))
end

--- The first value of each name.
---@param text string
---@return table<string, string>?, string?
function url.parse_query(text)
  local query, repeated = {}, nil
  for pair in text:gmatch("[^&]+") do
    local sent_name, sent_value = pair:gsub("%+", " "):match("^([^=]*)=?(.*)$")
    local name, value = url.unescape(sent_name), url.unescape(sent_value)
    if not name or not value then
      return nil, ("invalid URL escape in %q"):format(pair)
    end
    if query[name] then
      repeated = repeated or {}
      repeated[name] = repeated[name] or { query[name] }
      table.insert(repeated[name], value)
    end
    query[name] = query[name] or value
  end
  return repeated and setmetatable(query, { repeated = repeated }) or query
end

--- All the values of a name.
---@param query table<string, string> from `parse_query`
---@param name string
---@return string[]
function url.values(query, name)
  local more = getmetatable(query)
  return more and more.repeated[name] or { query[name] }
end

--- With its leading "?", or empty.
---@param query table<string, string|number|boolean|string[]>?
---@return string
function url.format_query(query)
  local parts = {}
  for name, value in tables.sorted(query) do
    for _, each in ipairs(type(value) == "table" and value or { value }) do
      parts[#parts + 1] = url.escape(name) .. "=" .. url.escape(tostring(each))
    end
  end
  return parts[1] and "?" .. table.concat(parts, "&") or ""
end

--- A request's target as a log may show it.
---@param target string
---@return string
function url.without_secrets(target)
  return (
    target:gsub("([?&][^=&?]*)=[^&]*", function(name)
      local lower = name:lower()
      local secret = lower:find("token") or lower:find("secret") or lower:find("%%") or lower:find("^.ott$")
      return (secret or lower:find("^.code$")) and name .. "=hidden" or nil
    end)
  )
end

return url
