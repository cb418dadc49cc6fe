--- Hands a write to the writer, from any thread, and waits until it is committed or refused.
local api = require("api")
local async = require("async")
local errors = require("api.errors")
local metrics = require("core.metrics")
local schema = require("schema")
local sys = require("core.sys")

local writes = {}

---@param replica core.Replica
---@param name string
---@param request table
---@return string? packed the reply
---@return any index_or_problem
---@return integer? status
function writes.submit(replica, name, request)
  local message = name .. "\0" .. schema.type(assert(api.find(name)).request_record):pack(request)
  local began = sys.steady()
  local outcome, reply, index = async.await(function(wake)
    replica:submit(message, wake)
  end)
  if outcome == "not_leader" then
    return nil, errors.NO_LEADER
  elseif outcome == "unknown" then
    return nil, "the write may or may not take effect: " .. reply
  elseif outcome == "failed" then
    return nil, "the write failed: " .. reply
  elseif reply:sub(1, 1) ~= "+" then
    return errors.decode(reply:sub(2))
  end
  metrics.count("nomad.raft.apply")
  metrics.since("nomad.raft.commitTime", began)
  return reply:sub(2), index
end

--- As `submit`, with the reply decoded and given its Index.
---@param replica core.Replica
---@param name string
---@param request table
---@return table? reply, string? problem, integer? status
function writes.submit_and_read(replica, name, request)
  local packed, index, status = writes.submit(replica, name, request)
  if not packed then
    return nil, index, status
  end
  local reply = assert(schema.type(assert(api.find(name)).reply_type):unpack(packed))
  reply.Index = index
  return reply
end

return writes
