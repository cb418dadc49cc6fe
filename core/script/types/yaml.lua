---@meta core.yaml
local yaml = {}

---@class core.YamlParser
local Parser = {}

---@param text string
---@return core.YamlParser
function yaml.parser(text) end

--- "end" closes a sequence, a mapping or the text. Nothing marks where a document starts or ends.
---@return "scalar"|"sequence"|"mapping"|"alias"|"end"|nil kind
---@return string? anchor or the problem
---@return string? tag
---@return string text of a scalar
---@return boolean plain it has no quotes, and is no block
function Parser:next() end

--- Writes one document in block style.
---@param events string[] each `[`, `]`, `{` or `}`, or a scalar after its style: `=` plain, `"` quoted, `|` literal
---@return string?, string?
function yaml.emit(events) end

return yaml
