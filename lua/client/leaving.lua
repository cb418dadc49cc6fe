--- Giving up allocations: to a drain before the agent ends, or when the servers have been out of reach.
local async = require("async")
local duration = require("util.duration")
local sys = require("core.sys")
local logger = require("log").named("client")

local leaving = {}

local RETRY_DELAY, PATIENCE = duration.SECOND, 10 * duration.SECOND

--- Stops each allocation whose `stop_on_client_after` has passed since a heartbeat was due. The servers
--- count from later, when the grace has passed too, so it is told to stop before it is replaced.
---@param client client.Client
function leaving.watch_isolation(client)
  local presence, started = client.presence, sys.steady()
  while true do
    local due = presence.last_beat and presence.last_beat + presence.ttl or started + PATIENCE
    local overdue = sys.steady() - due
    local pause = overdue < 0 and -overdue or nil
    for _, runner in pairs(overdue >= 0 and client.allocs or {}) do
      local allowed = (runner.group.Disconnect or {}).StopOnClientAfter
      if allowed and allowed > overdue then
        pause = math.min(pause or math.maxinteger, allowed - overdue)
      elseif allowed and not runner:is_over() and not runner:is_unwanted() then
        logger:warn("stopping an allocation: no server can be reached", "alloc_id", runner.id)
        runner:cut_off()
      end
    end
    presence.changed:wait(pause)
  end
end

---@param client client.Client
local function wait_for_servers(client)
  local request = { NodeID = client.node_id }
  while true do
    local reply = client:call("Node.GetNode", request)
    if not reply then
      async.sleep(RETRY_DELAY)
    elseif reply.Node and reply.Node.DrainStrategy then
      request.MinQueryIndex = reply.Index
    else
      return
    end
  end
end

---@param config table a DrainOnShutdownConfig
---@return integer
local function deadline_of(config)
  return config.Deadline and duration.parse(config.Deadline) or duration.HOUR
end

--- The longest that `drain` waits for tasks.
---@param client client.Client
---@param config table a DrainOnShutdownConfig
---@return integer
function leaving.patience(client, config)
  local deadline = deadline_of(config)
  return deadline > 0 and deadline + client.settings.max_kill_timeout + PATIENCE or math.maxinteger // 2
end

--- Drains the node, and waits until its tasks have ended.
---@param client client.Client
---@param config table a DrainOnShutdownConfig
function leaving.drain(client, config)
  local in_time, reply, problem = async.timeout(PATIENCE, function()
    return client:call("Node.UpdateDrain", {
      NodeID = client.node_id,
      DrainStrategy = {
        Deadline = config.Force and -1 or deadline_of(config),
        IgnoreSystemJobs = config.IgnoreSystemJobs,
      },
      Meta = { message = "shutting down" },
    })
  end)
  if not reply then
    return logger:error("cannot drain the node", "error", in_time and problem or "no server answered")
  end
  logger:info("draining the node before shutting down; a second signal ends the wait")
  local drained = async.timeout(leaving.patience(client, config), function()
    wait_for_servers(client)
    for _, runner in pairs(require("util.tables").merge(client.allocs)) do
      if not (config.IgnoreSystemJobs and runner.alloc.Job.Type == "system") then
        runner:wait_until_dead()
      end
    end
  end)
  if not drained then
    logger:warn("the drain did not end by its deadline")
  end
end

return leaving
