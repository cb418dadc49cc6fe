--- Patterns in which `*` stands for any text, and nothing else is special.
local glob = {}

--- Never backtracks, so no pattern makes it slow.
---@param pattern string
---@param text string
---@return boolean
function glob.matches(pattern, text)
  local head, middle = pattern:match("^([^*]*)%*(.*)$")
  if not head then
    return pattern == text
  end
  local tail = middle:reverse():match("^[^*]*"):reverse()
  local at = #head
  for part in middle:sub(1, #middle - #tail):gmatch("[^*]+") do
    at = select(2, text:find(part, at + 1, true)) or math.maxinteger - 1
  end
  return at <= #text - #tail and text:sub(1, #head) == head and text:sub(#text - #tail + 1) == tail
end

return glob
