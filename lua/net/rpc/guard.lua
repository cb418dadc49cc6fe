--- Keeps the callers of an agent from holding its memory: by sending much, sending slowly, or not reading.
local Budget = require("net.budget")
local complain = require("net.complain")
local limits = require("net.limits")
local loop = require("core.loop")
local logger = require("log").named("rpc")

local guard = {}

--- Most replies are shorter, and a stream can hold only one of them, so they are spared a timer.
local SHORT_REPLY = 16 * 1024

---@param stream net.Stream
---@param problem string
local function refuse(stream, problem)
  complain(logger, "refused a call", "error", problem)
  stream:refuse(problem)
end

---@param stream net.Stream
---@param problem string
local function cut_off(stream, problem)
  complain(logger, "dropped a reply", "error", problem)
  stream:close(problem)
end

guard.input = Budget.new(limits.rpc_input, function(stream)
  refuse(stream, "the agent is overloaded with large calls: try again later")
end)

local output = Budget.new(limits.rpc_output, function(stream)
  cut_off(stream, "too many replies wait for their callers to read them")
end)

--- Refuses the stream, unless what this returns is closed in time.
---@param stream net.Stream
---@return core.Waiter
function guard.receiving(stream)
  return loop.timer(limits.rpc_transfer, function()
    refuse(stream, "the message did not arrive in time")
  end)
end

--- The same, for a connection that waits for a call.
---@param stream net.Stream
---@return core.Waiter
function guard.idling(stream)
  return loop.timer(limits.rpc_idle, function()
    stream:refuse("the connection was idle for too long")
  end)
end

local Sending = {}

function Sending:__close()
  self.timer:close()
  output:release(self.stream)
end

--- Watches over a reply, until what this returns is closed.
---@param stream net.Stream
---@param size integer
---@param multiplexed boolean
---@return table?
function guard.sending(stream, size, multiplexed)
  if multiplexed and size <= SHORT_REPLY then
    return nil
  end
  local timer = loop.timer(limits.rpc_transfer, function()
    cut_off(stream, "the caller has stopped reading")
  end)
  output:hold(stream, size)
  return setmetatable({ stream = stream, timer = timer }, Sending)
end

return guard
