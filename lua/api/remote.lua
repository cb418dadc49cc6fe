--- Calls a declared method over an RPC session.
local api = require("api")
local errors = require("api.errors")
local schema = require("schema")

local remote = {}

---@param name string
---@return api.Method
local function declared(name)
  return api.find(name) or error(name .. " is not a method", 3)
end

--- As `call`, but the reply is left packed.
---@param session rpc.Session
---@param name string
---@param request table
---@return string? reply, string? problem, integer? status, boolean? unanswered
function remote.call_packed(session, name, request)
  local packed = schema.type(declared(name).request_record):pack(request)
  local reply, problem, unanswered = session:call(name, packed)
  if reply then
    return reply
  end
  local _, message, status = errors.decode(tostring(problem))
  return nil, message, status, unanswered
end

---@param session rpc.Session
---@param name string
---@param request table
---@return any reply
---@return string? problem
---@return integer? status
---@return boolean? unanswered the connection failed, so the call may or may not have been made
function remote.call(session, name, request)
  local reply, problem, status, unanswered = remote.call_packed(session, name, request)
  if not reply then
    return nil, problem, status, unanswered
  end
  return schema.type(declared(name).reply_type):unpack(reply)
end

--- Makes a streaming call, and gives each piece of the reply to `send` until that fails.
---@param session rpc.Session
---@param name string
---@param request table
---@param send fun(bytes: string): true?, string?
---@return true?, string? problem, integer? status
function remote.stream(session, name, request, send)
  local packed = schema.type(declared(name).request_record):pack(request)
  local channel <close>, failure = session:open(name, packed)
  if not channel then
    return errors.decode(tostring(failure))
  end
  while true do
    local payload, problem, status = channel:receive_frame()
    if not payload then
      return not problem or nil, problem, status
    elseif not send(payload) then
      return true
    end
  end
end

return remote
