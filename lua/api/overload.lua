--- Bounds the work that one loop takes on for users. The calls of nodes and servers never come here.
local async = require("async")
local metrics = require("core.metrics")

local overload = {}

overload.REFUSAL = "the agent is overloaded: try again later"

--- A connection that has been refused is not heard for this long, or callers that try again at once would have the
--- loop spend its time on refusing them.
overload.RESPITE = 500 * require("util.duration").MILLISECOND

--- Past the first, requests are refused. Past the second, long reads wait, since each holds all that it has found.
local MOST_UNDER_WAY, MOST_LONG = 1024, 4

local under_way, long, long_ended = 0, 0, async.signal()

--- A request's place among the others. Keep it in a `<close>` variable.
---@class api.Turn
---@field package counted boolean
---@field package long boolean
local Turn = {}
Turn.__index = Turn

--- Streams last as long as their callers like, and operators need an agent's own methods most when it is overloaded.
---@param method api.Method
---@return api.Turn? turn nil if the request is refused
function overload.enter(method)
  local counted = not (method.streams or method.kind == "agent" or method.kind == "server")
  if counted and under_way >= MOST_UNDER_WAY then
    metrics.count("drover.api.refused")
    return nil
  elseif counted then
    under_way = under_way + 1
  end
  return setmetatable({ counted = counted, long = false }, Turn)
end

--- For a blocking query, which mostly waits.
function Turn:excuse()
  if self.counted then
    self.counted, under_way = false, under_way - 1
  end
end

---@return boolean allowed whether it may go on as a long read
function Turn:try_long()
  if not self.long and long < MOST_LONG then
    self.long, long = true, long + 1
  end
  return self.long
end

function Turn:await_long()
  while not self:try_long() do
    long_ended:wait()
  end
end

function Turn:end_long()
  if self.long then
    self.long, long = false, long - 1
    long_ended:notify()
  end
end

function Turn:__close()
  if self.counted then
    under_way = under_way - 1
  end
  if self.long then
    self:end_long()
  end
end

return overload
