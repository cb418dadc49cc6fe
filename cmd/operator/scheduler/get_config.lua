local format = require("cmd.lib.format")
local settings = require("cmd.operator.scheduler.settings")

---@type cmd.Command
return {
  summary = "Show the scheduler's settings",
  help = "They hold for the whole region. `operator scheduler set-config` changes them.",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local reply =
      cli:must("Error querying scheduler configuration", cli.client.Operator.SchedulerGetConfiguration({}))
    if cli:formatted("Operator.SchedulerGetConfigurationReply", reply) then
      return
    end
    local config, rows = reply.SchedulerConfig, {}
    for position, setting in ipairs(settings) do
      local holder = setting.preemption and config.PreemptionConfig or config
      rows[position] = { setting.label, tostring(holder[setting.field]) }
    end
    rows[#rows + 1] = { "Modify Index", config.ModifyIndex }
    cli:say(format.pairs(rows))
  end,
}
