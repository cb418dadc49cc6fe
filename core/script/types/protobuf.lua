---@meta core.protobuf
local protobuf = {}

--- "int" serves for int32, int64 and enumerations, and "string" for bytes too.
---@class core.MessageField
---@field name string
---@field number integer
---@field type "int"|"bool"|"string"|core.Message
---@field repeated boolean?

---@class core.Message
local Message = {}

---@param fields core.MessageField[] by rising number; they must not change afterwards
---@return core.Message?
---@return string? problem the library is missing
function protobuf.message(fields) end

--- Raises if a value does not fit.
---@param value table
---@return string
function Message:pack(value) end

--- Absent fields get their zeros, except messages. Unknown ones are dropped.
---@param bytes string
---@return table? value nil if they are malformed
function Message:unpack(bytes) end

return protobuf
