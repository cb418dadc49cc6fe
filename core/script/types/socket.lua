---@meta core.socket
local socket = {}

--- `detail` is the bytes for "data", and the reason for "error".
---@alias core.SocketCallback fun(event: "connected"|"data"|"end"|"drained"|"error", detail: string)

---@class core.Socket
local Socket = {}

---@param place string an IP address, or with no port the path of a Unix socket
---@param port integer?
---@param callback core.SocketCallback
---@return core.Socket?, string?
function socket.connect(place, port, callback) end

--- Takes over the descriptor of a connection, and closes it if that fails.
---@param fd integer
---@param callback core.SocketCallback
---@return core.Socket?, string?
function socket.adopt(fd, callback) end

--- A UDP socket, which has only `send_to` and `close`. Each "data" is one packet.
---@param ip string
---@param port integer
---@param callback fun(event: "data", bytes: string, sender: string, sender_port: integer)
---@return core.Socket?, string?
function socket.datagrams(ip, port, callback) end

---@class core.Lookup
local Lookup = {}

--- Cancels it, unless it has begun. The callback is called either way.
function Lookup:close() end

--- Returns a failure if the lookup could not start.
---@param name string
---@param callback fun(ips: string[]?, problem: string?)
---@return core.Lookup?, string?
function socket.resolve(name, callback) end

---@param text string
---@return boolean
function socket.is_ip(text) end

---@param on boolean
function Socket:reading(on) end

--- Never blocks: what the kernel does not take is queued, and "drained" follows.
---@param bytes string
---@param more string?
---@return integer? queued, string? problem
function Socket:write(bytes, more) end

--- Sends a packet now, or not at all.
---@param ip string
---@param port integer
---@param bytes string
---@return true?, string?
function Socket:send_to(ip, port, bytes) end

--- Ends the sending side, after what is queued.
function Socket:shutdown() end

---@param of_peer boolean?
---@return string? ip, integer? port
function Socket:address(of_peer) end

---@return integer
function Socket:fd() end

--- A second descriptor of the connection, for another thread to `adopt`.
---@return integer?, string?
function Socket:duplicate() end

--- What has arrived and was not reported yet, without waiting.
---@param most integer
---@return string
function Socket:salvage(most) end

--- Discards what is queued.
function Socket:close() end

return socket
