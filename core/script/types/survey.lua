---@meta core.survey
local survey = {}

--- The first limit that text in HCL or JSON is past. It builds nothing, and checks no syntax.
---@param text string
---@param json boolean
---@param limits { tokens: integer, nesting: integer, elements: integer }
---@return ("tokens"|"nesting"|"elements")? limit
---@return integer position
function survey.exceeded(text, json, limits) end

return survey
