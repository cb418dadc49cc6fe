--- Writes a value as JSON, byte for byte as Nomad's `jsonencode` does.
local diagnostic = require("hcl.diagnostic")
local number = require("hcl.number")
local value = require("hcl.value")

local ESCAPES = {
  ['"'] = '\\"',
  ["\\"] = "\\\\",
  ["\b"] = "\\b",
  ["\f"] = "\\f",
  ["\n"] = "\\n",
  ["\r"] = "\\r",
  ["\t"] = "\\t",
}
for code = 0, 127 do
  ESCAPES[string.char(code)] = ESCAPES[string.char(code)] or ("\\u%04x"):format(code)
end
ESCAPES["\u{2028}"], ESCAPES["\u{2029}"] = "\\u2028", "\\u2029"

---@param item hcl.Value
---@param out string[]
local function write(item, out)
  local kind = value.kind(item)
  if kind == "string" then
    out[#out + 1] = '"' .. item:gsub('[%z\1-\31"\\<>&]', ESCAPES):gsub("\226\128[\168\169]", ESCAPES) .. '"'
  elseif kind == "number" then
    if number.is_infinite(item) then
      diagnostic.raise(nil, nil, "Unsuitable value: JSON has no infinity.")
    end
    out[#out + 1] = number.format(item)
  elseif kind == "bool" or kind == "null" then
    out[#out + 1] = kind == "null" and kind or tostring(item)
  else
    local first = #out + 1
    out[first] = item.fields and "{" or "["
    for key, member in value.each(item) do
      out[#out + 1] = #out > first and "," or nil
      if item.fields then
        write(key, out)
        out[#out + 1] = ":"
      end
      write(member, out)
    end
    out[#out + 1] = item.fields and "}" or "]"
  end
end

---@param item hcl.Value
---@return string
return function(item)
  local out = {}
  write(item, out)
  return table.concat(out)
end
