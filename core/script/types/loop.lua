---@meta core.loop
local loop = {}

--- Something being waited for. It stays active until it is closed, also as a `<close>` variable.
---@class core.Waiter
---@field close fun(self: core.Waiter)

--- Calls back once, never early.
---@param delay integer nanoseconds
---@param callback fun()
---@return core.Waiter
function loop.timer(delay, callback) end

--- Calls back each time the process gets the signal.
---@param number integer
---@param callback fun()
---@return core.Waiter?, string?
function loop.signal(number, callback) end

--- Calls back once, when the source is ready; never, if it is closed first. It makes it non-blocking.
---@param source core.File|core.Process
---@param direction "read"|"write"
---@param callback fun()
---@return core.Waiter?, string?
function loop.ready(source, direction, callback) end

--- Runs the callbacks that are due. Only `async.main` calls this.
---@param block boolean wait for at least one event
---@return boolean alive whether anything is still being waited for
function loop.step(block) end

--- Keeps the current step from blocking.
function loop.interrupt() end

return loop
