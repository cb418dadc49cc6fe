local agent_log = require("cmd.lib.agent_log")

---@type cmd.Command
return {
  summary = "Follow an agent's log",
  help = [[
Prints what an agent logs from now on, at a level that need not be the agent's own. `monitor export` prints
what it has logged before.]],
  flags = agent_log.flags({
    { "log-level", "string", "trace, debug, info, warn or error. The default is info.", value = "level" },
    { "json", "bool", "Print each entry as JSON." },
    "log-include-location",
  }),
  run = function(options, _, cli)
    agent_log.print(cli, "Monitor", { LogLevel = options.log_level, LogJSON = options.json })
  end,
}
