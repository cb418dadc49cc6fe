--- What `job why` says of dependencies and queues.
local holds = require("server.state.holds")
local queues = require("server.state.queues")
local quote = require("drover.location").quote

local OUTLOOKS = { waiting = "It waits for a dependency: %s.", failed = "A dependency has failed: %s." }

---@param queue table?
---@return string
local function describe(queue)
  if not queue then
    return "The queue no longer exists; `drover queue apply` makes it again."
  end
  return queue.Paused and "The queue is paused."
    or ("The queue runs at most %d at once, and has %d running."):format(queue.MaxRunning, queue.Running)
end

---@param db server.Db
---@param case server.WhyCase
---@param say fun(reason: table)
return function(db, case, say)
  local hold = holds.get(db, case.job.Namespace, case.job.ID)
  for _, status in ipairs(hold and hold.Dependencies or {}) do
    if OUTLOOKS[status.State] then
      say({ Kind = "dependency", Message = OUTLOOKS[status.State]:format(status.Reason) })
    end
  end
  if hold and hold.State == "queued" then
    local queue, position = queues.get(db, hold.Namespace, hold.Queue), holds.position(db, hold)
    local message = "It waits in queue %s, at position %d of %d, with priority %d."
    say({
      Kind = "queue",
      Message = message:format(
        quote(hold.Queue),
        position,
        queue and queue.Waiting or position,
        hold.Priority
      ),
      Details = { describe(queue) },
    })
  end
end
