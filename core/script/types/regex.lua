---@meta core.regex

--- Regular expressions in Go's syntax. A search fails if the text is not UTF-8, or if it takes too many steps.
local regex = {}

---@class core.Regex
local Regex = {}

---@param pattern string
---@return core.Regex?, string?
function regex.compile(pattern) end

--- Finds the first match.
---@param text string
---@return table<integer, string>|false|nil groups from 0, which is the whole match; false if there is none
---@return string? problem
function Regex:match(text) end

--- Replaces every match.
---@param text string
---@param template string in which $1, ${1} and ${name} stand for groups, and $$ for $
---@return string?, string?
function Regex:replace(text, template) end

---@return integer steps that the last search took
function Regex:steps() end

return regex
