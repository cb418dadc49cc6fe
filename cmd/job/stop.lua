local resolve = require("cmd.lib.resolve")

--- Asks before stopping a job that was named only by a prefix.
---@param cli cmd.Session
---@param job table
---@return boolean
local function confirm(cli, job)
  local question = ('Are you sure you want to stop job "%s"?'):format(job.ID)
  return require("cmd.lib.input").confirm(cli, question, "Cancelling job stop")
end

return {
  summary = "Stop jobs",
  usage = "<job> [<job>...]",
  help = [[
Stops the allocations of each job, and follows the evaluation. A stopped job stays listed, and `job start`
runs it again. Nothing is stopped unless every argument names one job.]],
  -- stylua: ignore
  flags = {
    "detach", "verbose",
    { "purge", "bool", "Also remove the job and its history." },
    { "yes", "bool", "Do not ask about a job that is named only by a prefix." },
    { "no-shutdown-delay", "bool", "Skip the shutdown_delay of its groups and tasks." },
    { "eval-priority", "int", "Give the evaluation this priority, and not the job's.", value = "priority" },
    { "global", "bool", "Stop a multi-region job in all its regions." },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(options, args, cli)
    local client, jobs, stops, status = cli.client, {}, {}, 0
    local namespace = client.namespace
    for _, prefix in ipairs(args) do
      client.namespace = namespace
      local job = resolve.job(cli, prefix)
      jobs[#jobs + 1] = (job.ID == prefix or options.yes or confirm(cli, job)) and job or nil
    end
    for position, job in ipairs(jobs) do
      stops[position] = cli:must(
        ('Error deregistering job "%s"'):format(job.ID),
        client.Job.Deregister({
          JobID = job.ID,
          Namespace = job.Namespace,
          Purge = options.purge,
          Global = options.global,
          EvalPriority = options.eval_priority,
          NoShutdownDelay = options.no_shutdown_delay,
        })
      )
    end
    for position, stop in ipairs(stops) do
      client.namespace = jobs[position].Namespace
      if stop.EvalID ~= "" and options.detach then
        cli:say(stop.EvalID)
      elseif stop.EvalID ~= "" then
        status = math.max(status, require("cmd.lib.monitor").eval(cli, stop.EvalID))
      end
    end
    return status
  end,
}
