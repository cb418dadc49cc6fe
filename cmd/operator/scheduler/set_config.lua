local settings = require("cmd.operator.scheduler.settings")

local flags = {
  { "check-index", "uint", "Change nothing unless this is the settings' modify index.", value = "index" },
}
for _, setting in ipairs(settings) do
  flags[#flags + 1] = setting.flag
end

---@type cmd.Command
return {
  summary = "Change the scheduler's settings",
  help = "A setting that is not named stays as it is. Turn one off as in -pause-eval-broker=false.",
  flags = flags,
  run = function(options, _, cli)
    local operator, expected = cli.client.Operator, options.check_index or 0
    local config =
      cli:must("Error querying scheduler configuration", operator.SchedulerGetConfiguration({})).SchedulerConfig
    if expected > 0 and expected ~= config.ModifyIndex then
      cli:fail(
        "Error performing check index set: check-index %d does not match current state value %d",
        expected,
        config.ModifyIndex
      )
    end
    for _, setting in ipairs(settings) do
      local value = options[setting.flag[1]:gsub("-", "_")]
      if value ~= nil then
        (setting.preemption and config.PreemptionConfig or config)[setting.field] = value
      end
    end
    config.CheckIndex = config.ModifyIndex
    local reply =
      cli:must("Error setting scheduler configuration", operator.SchedulerSetConfiguration(config))
    if not reply.Updated then
      cli:fail("Error setting scheduler configuration: it has just been changed by someone else")
    end
    cli:say("Scheduler configuration updated!")
  end,
}
