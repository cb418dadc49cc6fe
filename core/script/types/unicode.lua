---@meta core.unicode

--- Each function raises on text that is not UTF-8.
local unicode = {}

---@param text string
---@return string composed in normal form C; unchanged if it has over 30 combining marks in a row
function unicode.compose(text) end

---@param text string
---@return string
function unicode.upper(text) end

---@param text string
---@return string
function unicode.lower(text) end

--- Gives every character its title case.
---@param text string
---@return string
function unicode.title(text) end

--- Steps over grapheme clusters, which are what a reader sees as single characters.
---@param text string
---@param start integer
---@param count integer
---@return integer after offset of the next cluster
---@return integer skipped fewer than `count` if the text ended
function unicode.skip_clusters(text, start, count) end

---@param code integer
---@return string category such as "Lu"
function unicode.category(code) end

---@param text string
---@return integer columns that it takes on a terminal
function unicode.width(text) end

return unicode
