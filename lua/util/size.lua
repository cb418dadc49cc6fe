--- Sizes in bytes, written as in "1M", "100 GB" or "512KiB".
local size = {}

local POWERS = { [""] = 0, k = 1, m = 2, g = 3, t = 4, p = 5, e = 6 }

---@param text string
---@return integer?, string?
function size.parse(text)
  local digits, prefix, binary = text:sub(1, 64):lower():match("^([%d.,]+)%s*([kmgtpe]?)(i?)b?%s*$")
  local count = digits and (prefix ~= "" or binary == "") and tonumber((digits:gsub(",", "")))
  local bytes = count
    and math.tointeger(math.floor(count * (binary == "i" and 1024 or 1000) ^ POWERS[prefix]))
  if not bytes then
    return nil, ('%q is not a size such as "100MB"'):format(text)
  end
  return bytes
end

return size
