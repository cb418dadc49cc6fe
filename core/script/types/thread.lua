---@meta core.thread

---@class core.thread
---@field parent core.Thread? on a started thread, the link to its starter
local thread = {}

--- One end of the link between two Lua states. Messages arrive in order, and wait for a listener.
---@class core.Thread
---@field send fun(self: core.Thread, message: string, session: core.TlsSession?) the session goes with it
---@field listen fun(self: core.Thread, callback: fun(message: string?, session: core.TlsSession?)) nil: the child has ended
---@field join fun(self: core.Thread) blocks until the child has ended, and closes this end

--- Runs `require(module)(argument)` in a new state on a new thread.
---@param module string
---@param argument string
---@return core.Thread?, string?
function thread.start(module, argument) end

return thread
