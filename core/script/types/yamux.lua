---@meta core.yamux
local yamux = {}

--- See core/net/yamux.h. After any call there may be `output` to send.
---@class core.Yamux
---@field open fun(self: core.Yamux): integer?
---@field send fun(self: core.Yamux, id: integer, bytes: string, used: integer): integer
---@field consumed fun(self: core.Yamux, id: integer, length: integer)
---@field finish fun(self: core.Yamux, id: integer)
---@field ping fun(self: core.Yamux)
---@field output fun(self: core.Yamux): string?
local Session = {}

---@param dialled boolean whether this side made the connection
---@return core.Yamux
function yamux.session(dialled) end

---@param bytes string
---@param used integer how much of it has been read already
---@return "more"|"opened"|"data"|"writable"|"finished"|"reset"|"invalid" event
---@return integer used
---@return integer id
---@return string detail the data, or what is invalid
function Session:next(bytes, used) end

return yamux
