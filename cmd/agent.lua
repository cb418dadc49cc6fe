--- drover agent
local async = require("async")
local configuration = require("config")
local flags = require("config.flags")
local loop = require("core.loop")
local sys = require("core.sys")
local logger = require("log").named("agent")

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

---@param config table
---@param warnings string[]
---@return true?, string?
local function start_logging(config, warnings)
  local ok, problem = require("agent.logging")(config)
  for _, warning in ipairs(warnings) do
    logger:warn(warning)
  end
  return ok, problem
end

---@param agent agent.Agent
---@param options table
local function reload(agent, options)
  logger:info("reloading the configuration")
  local config, warnings = load(options)
  local problem = warnings
  if config then
    problem = select(2, start_logging(config, warnings))
  end
  if not config or problem then
    return logger:error("the configuration stays as it was", "error", problem)
  end
  agent:reload(config)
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

SIGHUP reads the configuration again, and applies the log's settings, num_schedulers, and the tls and telemetry blocks.
It also looks again for plugins that provide secrets.]],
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
    cli:must("Error in the configuration", start_logging(config, warnings))
    sys.raise_file_limit()
    local function give_up(problem)
      logger:error("the agent cannot go on", "error", problem)
      signals:push("none")
    end
    local agent = cli:must("Error starting the agent", require("agent").start(config, give_up))
    announce(agent)

    local signal = signals:pop()
    while signal == "SIGHUP" do
      reload(agent, options)
      signal = signals:pop()
    end
    logger:info("shutting down", "signal", signal)
    local leaves = signal == "SIGINT" and config.LeaveOnInt or signal == "SIGTERM" and config.LeaveOnTerm
    if leaves and agent.server then
      agent.server.membership:leave()
    end
    if leaves and agent.client and config.Client.Drain then
      async.race(function()
        require("client.leaving").drain(agent.client, config.Client.Drain)
      end, function()
        repeat
          signal = signals:pop()
        until signal ~= "SIGHUP"
        logger:warn("not waiting for the drain", "signal", signal)
      end)
    end
    agent:stop()
    return leaves and 0 or 1
  end,
}
