--- Keeps a script's secret settings out of what it says, which submitters, logs and events are shown.
local config = require("scripting.config")

local secrets = {}

--- Hiding a shorter one would garble every message.
local LEAST_LENGTH = 4

--- Patterns for the texts among a script's secret settings, longest first, since one may hold another.
---@param script table a Script
---@return string[]
function secrets.of(script)
  local patterns = {}
  for name, value in pairs(script.Exact or {}) do
    local texts = script.Config[name] ~= config.REDACTED and {}
      or type(value) == "table" and value
      or { value }
    for _, text in pairs(texts) do
      if type(text) == "string" and #text >= LEAST_LENGTH then
        patterns[#patterns + 1] = text:gsub("%p", "%%%0")
      end
    end
  end
  table.sort(patterns, function(one, other)
    return #one > #other
  end)
  return patterns
end

---@param patterns string[]
---@param text any
---@return any
function secrets.hide(patterns, text)
  for _, pattern in ipairs(patterns) do
    text = type(text) == "string" and text:gsub(pattern, config.REDACTED) or text
  end
  return text
end

--- Hides them in the values of a list or a map, in place.
---@param patterns string[]
---@param texts table
function secrets.hide_all(patterns, texts)
  for key, text in pairs(texts) do
    texts[key] = secrets.hide(patterns, text)
  end
end

return secrets
