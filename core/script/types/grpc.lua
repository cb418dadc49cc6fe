---@meta core.grpc
local grpc = {}

--- See core/net/grpc.h. As a `<close>` variable, it is freed at once.
---@class core.GrpcCall
local Call = {}

---@param path string such as "/package.Service/Method"
---@param request string a packed message
---@param timeout integer nanoseconds; the peer is told, and the caller enforces it
---@return core.GrpcCall?, string?
function grpc.call(path, request, timeout) end

--- What is to be sent now, which may be nothing.
---@return string?, string?
function Call:output() end

--- Returns nothing until the call has ended.
---@param bytes string
---@return integer? status nil for a fault of the protocol
---@return string? detail the packed reply for status 0; else the percent-encoded message, or the fault
function Call:feed(bytes) end

return grpc
