--- The `spew_*` functions, which show a value with its Go type, for debugging. A list's capacity is given
--- as its length.
local printf = require("template.printf")
local tables = require("util.tables")
local values = require("template.values")

local spew = {}

local TYPES = { ["nil"] = "interface {}", list = "[]interface {}", map = "map[string]interface {}" }

---@param value any
---@param indent string
---@return string
local function dump(value, indent)
  local kind, lines = values.kind(value), {}
  local head = ("(%s) "):format(kind == "struct" and getmetatable(value).__name or TYPES[kind] or kind)
  if kind == "string" then
    return head .. (value ~= "" and ("(len=%d) "):format(#value) or "") .. printf("%q", value)
  elseif kind ~= "list" and kind ~= "map" and kind ~= "struct" then
    return head .. values.show(value)
  end
  for key, item in tables.sorted(value) do
    local name = kind == "map" and dump(key, "") .. ": " or kind == "struct" and key .. ": " or ""
    lines[#lines + 1] = indent .. " " .. name .. dump(item, indent .. " ")
  end
  local size = kind == "list" and ("(len=%d cap=%d) "):format(#lines, #lines) or ("(len=%d) "):format(#lines)
  local body = table.concat(lines, ",\n") .. (lines[1] and "\n" or "")
  values.check_size(#body)
  return ("%s%s{\n%s%s}"):format(head, lines[1] and kind ~= "struct" and size or "", body, indent)
end

---@param ... any
---@return string
function spew.spew_sdump(...)
  local dumps = {}
  for position = 1, select("#", ...) do
    dumps[position] = dump(values.bounded((select(position, ...))), "") .. "\n"
  end
  return table.concat(dumps)
end

spew.spew_sprintf = printf

--- Nomad prints these on the agent's standard output.
for name, show in pairs({ spew_dump = spew.spew_sdump, spew_printf = printf }) do
  spew[name] = function(...)
    require("log").named("client.template"):info(name, "text", show(...))
    return ""
  end
end

return spew
