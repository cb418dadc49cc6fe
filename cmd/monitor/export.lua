local agent_log = require("cmd.lib.agent_log")

---@type cmd.Command
return {
  summary = "Print what an agent has logged",
  help = "Prints an agent's log file, or with -service-name its entries in systemd's journal.",
  flags = agent_log.flags({
    { "on-disk", "bool", "Print the log file." },
    { "service-name", "string", 'The unit, whose name must have "drover" or "nomad" in it.', value = "unit" },
    { "logs-since", "string", "How far back to go in the journal. The default is 72h.", value = "duration" },
    { "follow", "bool", "Wait for more from the journal." },
  }),
  run = function(options, _, cli)
    agent_log.print(cli, "MonitorExport", {
      OnDisk = options.on_disk,
      ServiceName = options.service_name,
      LogsSince = options.logs_since,
      Follow = options.follow,
    })
  end,
}
