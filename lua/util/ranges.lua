--- Sets of numbers written as in "0-3,8": CPU lists, ports and user IDs.
local ranges = {}

---@alias Ranges { [1]: integer, [2]: integer }[]

---@param text string
---@return Ranges?, string?
function ranges.parse(text)
  local parsed = {}
  for part in text:gsub("%s", ""):gmatch("[^,]+") do
    local first, last = part:match("^(%d+)%-(%d+)$")
    first = math.tointeger(first or part:match("^%d+$"))
    last = last and math.tointeger(last) or first
    if not first or first > last then
      return nil, ("%q is not a number or a range such as 10-15"):format(part)
    end
    parsed[#parsed + 1] = { first, last }
  end
  return parsed
end

---@param set Ranges
---@param number integer
---@return boolean
function ranges.contain(set, number)
  for _, range in ipairs(set) do
    if number >= range[1] and number <= range[2] then
      return true
    end
  end
  return false
end

---@param set Ranges
---@return integer[]
function ranges.expand(set)
  local numbers = {}
  for _, range in ipairs(set) do
    for number = range[1], range[2] do
      numbers[#numbers + 1] = number
    end
  end
  return numbers
end

---@param numbers integer[]
---@return string
function ranges.format(numbers)
  local sorted, parts, first = table.move(numbers, 1, #numbers, 1, {}), {}, nil
  table.sort(sorted)
  for position, number in ipairs(sorted) do
    first = first or number
    if sorted[position + 1] ~= number + 1 then
      parts[#parts + 1] = first == number and tostring(number) or first .. "-" .. number
      first = nil
    end
  end
  return table.concat(parts, ",")
end

return ranges
