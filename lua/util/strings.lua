--- The ends of a text, in linear time. The obvious patterns, such as `%s+$`, `^%s*(.-)%s*$` and `[^/]*$`, try every
--- start anew, and so take minutes on a megabyte. A `set` is what stands between the brackets of a pattern.
local strings = {}

---@param text string
---@param set string? white space if absent
---@return string
function strings.trim(text, set)
  local kept = set and "[^" .. set .. "]" or "%S"
  local first = text:find(kept)
  return first and text:match("^.*" .. kept, first) or ""
end

---@param text string
---@param set string? white space if absent
---@return string
function strings.trim_end(text, set)
  return text:match(set and "^.*[^" .. set .. "]" or "^.*%S") or ""
end

--- What follows the last character that is in the set, or all of a text that has none.
---@param text string
---@param set string
---@return string
function strings.after_last(text, set)
  return text:match("^.*[" .. set .. "](.*)") or text
end

return strings
