local async = require("async")
local duration = require("util.duration")
local monitor = require("cmd.lib.monitor")
local restarting = require("cmd.job.restarting")
local tables = require("util.tables")

local SETTLED = { successful = true, failed = true, cancelled = true }

---@param cli cmd.Session
---@return integer size, boolean is_percentage
local function check_options(cli)
  local options, interactive = cli.options, require("core.sys").isatty(0)
  local digits, percent = options.batch_size:match("^(%d%d?%d?%d?%d?%d?%d?%d?)(%%?)$")
  local wait = options.batch_wait
  if not digits or tonumber(digits) == 0 then
    cli:misuse(
      'Invalid -batch-size value "%s": it must be a number or a percentage, greater than zero',
      options.batch_size
    )
  elseif wait ~= "ask" and (duration.parse(wait) or -1) < 0 then
    cli:misuse('Invalid -batch-wait value "%s": it must be a duration or "ask"', wait)
  elseif options.on_error ~= "ask" and options.on_error ~= "fail" then
    cli:misuse('Invalid -on-error value "%s": it must be "ask" or "fail"', options.on_error)
  elseif options.task[1] and (options.all_tasks or options.reschedule) then
    cli:misuse("The -%s option cannot be used with -task", options.all_tasks and "all-tasks" or "reschedule")
  elseif not interactive and not options.yes and (wait == "ask" or options.on_error == "ask") then
    local flag = wait == "ask" and "batch-wait" or "on-error"
    cli:misuse('Invalid -%s value "ask": "ask" cannot be used when terminal is not interactive', flag)
  end
  return digits + 0, percent ~= ""
end

--- The groups to restart, each with those of the named tasks that it has.
---@param cli cmd.Session
---@param job table
---@return table<string, string[]>
local function targets_of(cli, job)
  local options, targets, seen = cli.options, {}, {}
  for _, name in ipairs(options.group) do
    if not tables.find(job.TaskGroups, "Name", name) then
      cli:fail('Group "%s" not found in job "%s"', name, job.ID)
    end
  end
  for _, group in ipairs(job.TaskGroups) do
    if not options.group[1] or tables.set(options.group)[group.Name] then
      local tasks = tables.filter(tables.keys(tables.set(options.task)), function(name)
        return tables.find(group.Tasks, "Name", name)
      end)
      targets[group.Name] = (tasks[1] or not options.task[1]) and tasks or nil
      tables.extend(seen, tasks)
    end
  end
  for _, name in ipairs(options.task) do
    if not tables.set(seen)[name] then
      cli:fail('Task "%s" not found in %s', name, options.group[1] and "those groups" or "any group")
    end
  end
  return targets
end

--- Waits, or asks, between two batches. An answer that is a duration holds for all the rest.
---@param cli cmd.Session
---@param troubled boolean
---@return boolean go_on
local function pause(cli, troubled)
  local options = cli.options
  while not options.yes and (troubled or options.batch_wait == "ask") do
    local answer = cli
      :ask(
        troubled and "Ignore the errors above and proceed with the next batch? [y/N/<wait duration>]"
          or "Proceed with the next batch? [Y/n/<wait duration>]"
      )
      :lower()
    if answer == "n" or answer == "no" or answer == "" and troubled then
      return false
    elseif duration.parse(answer) then
      options.batch_wait = answer
      break
    elseif answer == "y" or answer == "yes" or answer == "" then
      break
    end
  end
  local wait = duration.parse(options.batch_wait) or 0
  if wait > 0 then
    monitor.note(cli, "==>", "Waiting %s before restarting the next batch", duration.format(wait))
    async.sleep(wait)
  end
  return true
end

--- A deployment is itself replacing allocations, and would count a restart against their health.
---@param cli cmd.Session
---@param job table
local function refuse_during_deployment(cli, job)
  local latest = cli:must("Error retrieving deployments", cli.client.Job.LatestDeployment({ JobID = job.ID }))
  if latest and not SETTLED[latest.Status] then
    cli:fail('Cannot restart the job: Deployment "%s" is "%s"', cli:id(latest.ID), latest.Status)
  end
end

---@param cli cmd.Session
---@param batch table[]
---@param targets table<string, string[]>
---@return integer failures
local function restart_batch(cli, batch, targets)
  local failures = 0
  async.all(tables.map(batch, function(alloc)
    return function()
      local problem
      if cli.options.reschedule then
        problem = restarting.by_replacement(cli, alloc)
      else
        problem = restarting.in_place(cli, alloc, targets[alloc.TaskGroup])
      end
      if problem then
        failures = failures + 1
        cli:error('Error restarting allocation "%s": %s', cli:id(alloc.ID), problem)
      end
    end
  end))
  return failures
end

---@type cmd.Command
return {
  summary = "Restart or replace the allocations of a job",
  usage = "<job>",
  help = [[
Restarts the running tasks of a job where they are, a batch of allocations at a time. Each batch runs again
before the next begins; health checks are not waited for. The job gets no new version and no deployment.

The command does the work, so interrupting it leaves the later batches as they were.]],
  -- stylua: ignore
  flags = {
    "verbose",
    { "all-tasks", "bool", "Also run again the tasks that have finished, in their lifecycle order." },
    { "batch-size", "string", "Allocations at a time: a number, or a percentage, which is rounded up.", default = "1", value = "n|n%" },
    { "batch-wait", "string", "How long to wait between batches, or `ask`.", default = "0s", value = "duration|ask" },
    { "group", "list", "Only this group. May be repeated.", value = "name" },
    { "task", "list", "Only this task. May be repeated.", value = "name" },
    { "no-shutdown-delay", "bool", "Skip the shutdown_delay of groups and tasks." },
    { "on-error", "string", "After a batch with an error, `ask` whether to go on, or `fail`.", default = "ask", value = "ask|fail" },
    { "reschedule", "bool", "Stop the allocations, and have the scheduler replace them." },
    { "yes", "bool", "Answer every question with yes." },
  },
  run = function(options, args, cli)
    local size, is_percentage = check_options(cli)
    local request = { JobID = require("cmd.lib.resolve").job(cli, args[1]).ID }
    local job = cli:must("Error retrieving job", cli.client.Job.GetJob(request))
    if options.reschedule and job.Type == "sysbatch" then
      cli:fail('Jobs of type "sysbatch" are not allowed to be rescheduled.')
    end
    local targets = targets_of(cli, job)
    local allocs = tables.filter(
      cli:must("Error retrieving allocations", cli.client.Job.Allocations(request)),
      function(alloc)
        local active = alloc.ClientStatus == "running" or alloc.ClientStatus == "pending"
        return active and alloc.DesiredStatus == "run" and targets[alloc.TaskGroup]
      end
    )
    if not allocs[1] then
      return cli:say("No allocations to restart")
    end
    size = is_percentage and (size * #allocs + 99) // 100 or size
    monitor.note(cli, "==>", "Restarting %d allocation%s", #allocs, allocs[2] and "s" or "")
    local failures = 0
    for first = 1, #allocs, size do
      refuse_during_deployment(cli, job)
      local failed =
        restart_batch(cli, table.move(allocs, first, math.min(first + size - 1, #allocs), 1, {}), targets)
      failures = failures + failed
      if failed > 0 and options.on_error == "fail" then
        break
      elseif allocs[first + size] and not pause(cli, failed > 0) then
        cli:say("\nJob restart canceled.")
        return failures > 0 and 1 or 0
      end
    end
    monitor.note(cli, "==>", "Job restart finished%s", failures > 0 and " with errors" or "")
    if failures > 0 then
      cli:fail("\n%d of the allocations could not be restarted", failures)
    end
    cli:say("\nJob restarted successfully!")
  end,
}
