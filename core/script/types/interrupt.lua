---@meta core.interrupt
local interrupt = {}

--- From now on SIGINT does not end the process: it writes a byte to a descriptor, and raises an error in
--- the coroutines that are watched.
---@param fd integer of a pipe
---@param settings any[] the error, and then how the names start of the chunks in which it is not raised
function interrupt.catch(fd, settings) end

--- Watches the running coroutine, and those that it makes. Call `catch` first.
function interrupt.watch() end

--- Whether a SIGINT has come. It is then forgotten.
---@return boolean
function interrupt.take() end

return interrupt
