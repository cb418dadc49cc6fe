---@meta core.listener
local listener = {}

---@class core.Listener
local Listener = {}

---@param ip string
---@param port integer
---@return core.Listener?, string?
function listener.tcp(ip, port) end

--- Listens on a Unix socket, which takes the place of a directory's entry. Closing leaves the entry.
---@param directory integer its descriptor
---@param name string
---@param mode integer
---@param owner integer?
---@return core.Listener?, string?
function listener.within(directory, name, mode, owner) end

--- Calls back for as long as a connection waits.
---@param callback function? nil stops it
function Listener:watch(callback) end

---@return integer? fd nil, and no problem, if no connection waits
---@return string? problem
function Listener:accept() end

---@return integer port 0 for a Unix socket
function Listener:port() end

function Listener:close() end

return listener
