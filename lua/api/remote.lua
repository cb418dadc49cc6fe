--- Calls a declared method over an RPC session.
local api = require("api")
local async = require("async")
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
---@param alias string? the name to send
---@return string? reply, string? problem, integer? status, boolean? unanswered
function remote.call_packed(session, name, request, alias)
  local packed = schema.type(declared(name).request_record):pack(request)
  local reply, problem, unanswered = session:call(alias or name, packed)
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

--- Sends an upload as frames, of which an empty one is the last.
---@param channel rpc.Channel
---@param receive fun(): string?, string?
local function upload(channel, receive)
  repeat
    local piece, problem = receive()
  until not channel:send_frame(piece, problem) or not piece
end

---@param channel rpc.Channel
---@param record string
---@param receive fun(): any, string?
local function converse(channel, record, receive)
  repeat
    local input = receive()
  until not input or not channel.stream:write(schema.type(record):pack(input))
end

--- Makes a streaming call, and gives each piece of the reply to `send` until that fails. An upload
--- starts when a first frame asks for it, so a call that is refused before then can be made again.
---@param session rpc.Session
---@param name string
---@param request table
---@param send fun(bytes: string): true?, string?
---@param receive (fun(): any, string?)?
---@return true?, string? problem, integer? status
function remote.stream(session, name, request, send, receive)
  local method = declared(name)
  local packed = schema.type(method.request_record):pack(request)
  local channel <close>, failure = session:open(name, packed)
  if not channel then
    return errors.decode(tostring(failure))
  end
  local record = method.converses
  local uploader = record and async.spawn(converse, channel, record, receive)
  local _ <close> = async.defer(function()
    if uploader then
      uploader:cancel()
    end
  end)
  while true do
    local payload, problem, status = channel:receive_frame()
    if not payload then
      -- A lost connection reads as an end or as a failure, and here the outcome is neither.
      if not status and channel.stream.problem and (method.uploads or method.first_header) then
        problem = "the server was lost, and the request may or may not take effect"
      end
      return not problem or nil, problem, status
    elseif receive and not uploader then
      uploader = async.spawn(upload, channel, receive)
    elseif not send(payload) then
      return true
    end
  end
end

return remote
