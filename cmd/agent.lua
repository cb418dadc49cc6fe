--- drover agent
local async = require("async")
local configuration = require("config")
local flags = require("config.flags")
local loop = require("core.loop")
local supervisor = require("agent.supervisor")
local sys = require("core.sys")
local logger = require("log").named("agent")

--- Beside the drain.
local LEAVING_TIME = require("util.duration").MINUTE

---@param options table
---@return table? config, any warnings_or_problem
local function load(options)
  local config, problem = flags.to_config(options)
  if config then
    config, problem = configuration.load(options.config or {}, config)
  end
  if not config then
    return nil, problem
  end
  local errors, warnings = configuration.check_supported(config)
  return not errors[1] and config or nil, errors[1] and table.concat(errors, "\n") or warnings
end

---@param warnings string[]
local function warn_of(warnings)
  for _, warning in ipairs(warnings) do
    logger:warn(warning)
  end
end

---@param agent agent.Agent
---@param options table
---@return string outcome
local function reload(agent, options)
  logger:info("reloading the configuration")
  local config, warnings = load(options)
  local left, problem = nil, warnings
  if config then
    left, problem = require("agent.reload")(agent, config)
  end
  require("util.metrics").gauge("drover.config.reload_succeeded", left and 1 or 0)
  if not left then
    logger:error("the configuration stays as it was", "error", problem)
    return "the last reload failed: " .. problem
  end
  warn_of(warnings)
  for _, path in ipairs(left) do
    logger:warn("a changed setting needs a restart", "setting", path)
  end
  logger:info("reloaded the configuration")
  return left[1] and "a restart is needed for " .. table.concat(left, ", ") or "running"
end

--- Leaves the cluster, unless another signal comes first.
---@param agent agent.Agent
---@param signals async.Queue
---@return boolean left
local function leave(agent, signals)
  return async.race(function()
    agent:leave()
  end, function()
    local signal
    repeat
      signal = signals:pop()
    until signal ~= "SIGHUP"
    logger:warn("not waiting to leave", "signal", signal)
  end) == 1
end

---@param agent agent.Agent
local function announce(agent)
  local config = agent.config
  -- stylua: ignore
  logger:info("drover agent started", "version", sys.version, "name", config.NodeName, "region", config.Region,
    "datacenter", config.Datacenter, "server", config.Server.Enabled, "client", config.Client.Enabled,
    "http", config.AdvertiseAddrs.HTTP)
end

return {
  summary = "Run an agent",
  usage = "",
  help = [[
Runs a server, a client or both, until it is interrupted. Tasks outlive it, and the next agent with the
same data directory takes them over; with -dev they end with it.

SIGHUP reads the configuration again. It applies all that can change while the agent runs, or after an error
nothing, and logs the changed settings that need a restart.]],
  flags = flags.list,
  offline = true,
  run = function(options, _, cli)
    local signals = async.queue()
    for _, name in ipairs({ "SIGINT", "SIGTERM", "SIGHUP" }) do
      assert(loop.signal(sys.signals[name], function()
        signals:push(name)
      end))
    end
    local config, warnings = cli:must("Error in the configuration", load(options))
    cli:must("Error in the configuration", require("agent.logging").apply(config))
    warn_of(warnings)
    sys.raise_file_limit()
    local function give_up(problem)
      logger:error("the agent cannot go on", "error", problem)
      signals:push("none")
    end
    local agent = cli:must("Error starting the agent", require("agent").start(config, give_up))
    announce(agent)
    supervisor.ready("running")

    local signal = signals:pop()
    while signal == "SIGHUP" do
      supervisor.reloading()
      supervisor.ready(reload(agent, options))
      signal = signals:pop()
    end
    logger:info("shutting down", "signal", signal)
    local leaves = signal == "SIGINT" and config.LeaveOnInt or signal == "SIGTERM" and config.LeaveOnTerm
    local drain = leaves and agent.client and config.Client.Drain
    supervisor.stopping(
      drain and require("client.leaving").patience(agent.client, drain) + LEAVING_TIME or nil
    )
    leaves = leaves and leave(agent, signals)
    agent:stop()
    return leaves and 0 or 1
  end,
}
