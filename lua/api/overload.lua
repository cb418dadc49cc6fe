--- Bounds the work that one loop takes on for users. The calls of nodes and servers never come here.
local async = require("async")
local duration = require("util.duration")
local metrics = require("core.metrics")
local sys = require("core.sys")

local overload = {}

overload.REFUSAL = "the agent is overloaded: try again later"

--- A connection that has been refused is not heard for this long, or callers that try again at once would have the
--- loop spend its time on refusing them.
overload.RESPITE = 500 * duration.MILLISECOND

--- Past the first, requests are refused. Past the second, long reads wait, since each holds all that it has found.
local MOST_UNDER_WAY, MOST_LONG = 1024, 4

--- A long reply that still waits for its caller after PROMPT is slow, and gives its place to a read that needs one.
--- Only so many are kept: past that, one whose latest piece has waited for STALLED is cut off.
local MOST_SLOW, PROMPT, STALLED = 8, duration.SECOND, 2 * duration.SECOND

local under_way, long, slow, long_ended = 0, 0, 0, async.signal()

--- The long and the slow replies that are being sent.
---@type table<api.Turn, { connection: net.Connection, began: integer }?>
local replies = {}

--- A request's place among the others. Keep it in a `<close>` variable.
---@class api.Turn
---@field package counted boolean
---@field package long boolean
---@field package slow boolean?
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

--- Says that all that is left is to send the reply, for which the caller sets the pace.
---@param connection net.Connection
function Turn:reply_to(connection)
  if self.long then
    replies[self] = { connection = connection, began = sys.steady() }
  end
end

--- Frees the place of one reply that is slow, if there is such a reply and it can be kept.
---@return boolean freed
local function make_room()
  local now, late, stuck, longest = sys.steady(), nil, nil, STALLED
  for turn, reply in pairs(replies) do
    local since = reply.connection.flushing_since
    if since and turn.long and now - reply.began > PROMPT then
      late = turn
    elseif since and turn.slow and now - since > longest then
      stuck, longest = turn, now - since
    end
  end
  if late and stuck and slow == MOST_SLOW then
    replies[stuck].connection:close("the peer has stopped reading")
    replies[stuck], stuck.slow, slow = nil, nil, slow - 1
  end
  if late and slow < MOST_SLOW then
    late.long, late.slow, long, slow = false, true, long - 1, slow + 1
  end
  return long < MOST_LONG
end

function Turn:await_long()
  while not self:try_long() do
    if not make_room() then
      long_ended:wait(PROMPT // 4)
    end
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
    replies[self] = nil
    self:end_long()
  elseif self.slow then
    replies[self], slow = nil, slow - 1
  end
end

return overload
