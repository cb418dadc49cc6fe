---@meta core.http
local http = {}

---@class core.HttpHead
---@field method string of a request
---@field target string of a request
---@field status integer of a response
---@field headers table<string, string> by lower-case name; the last of a name wins
---@field length integer? from Content-Length
---@field keep_alive boolean

---@class core.HttpReader
local Reader = {}

---@param kind "request"|"response"
---@return core.HttpReader
function http.reader(kind) end

---@param status integer
---@return string
function http.reason(status) end

---@param bytes string? nil when the stream has ended
---@param used integer? how much of it has been read already
---@return "more"|"head"|"body"|"end"|"invalid" event
---@return integer used
---@return any detail the head, a piece of the body, or what is invalid
function Reader:next(bytes, used) end

return http
