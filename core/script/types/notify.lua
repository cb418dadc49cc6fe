---@meta core.notify
local notify = {}

--- Removes NOTIFY_SOCKET from the environment, so that no child speaks for this process. Call it before
--- starting threads.
---@return string?
function notify.take_address() end

--- Sends one datagram.
---@param address string a path, or @ and an abstract name
---@param message string
---@return true?, string?
function notify.send(address, message) end

return notify
