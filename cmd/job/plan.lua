local file = require("cmd.job.file")
local format = require("cmd.lib.format")
local shell = require("cmd.lib.shell")
local tables = require("util.tables")

local ERROR = 255
local CHANGES = { "Stop", "Place", "Migrate", "DestructiveUpdate", "Canary" }

---@param plan table
---@param spec table
---@return string
local function dry_run(plan, spec)
  if not next(plan.FailedTGAllocs or {}) then
    return format.paint("green", "- All tasks successfully allocated.")
  end
  local failures = {}
  for group, metric in tables.sorted(plan.FailedTGAllocs) do
    failures[#failures + 1] = "  " .. require("cmd.lib.views.eval").failure(group, metric, "    ")
  end
  local what = spec.Type == "system" and "allocations on all nodes" or "all allocations"
  return format.paint(
    "yellow",
    ("- WARNING: Failed to place %s.\n%s"):format(what, table.concat(failures, "\n\n"))
  )
end

---@param plan table
---@param spec table
---@return string
local function next_launch(plan, spec)
  if plan.NextPeriodicLaunch <= 0 or spec.ParameterizedJob then
    return ""
  end
  local launch = require("cmd.lib.views.job").launch(spec.Periodic, plan.NextPeriodicLaunch)
  return format.paint("green", ("\n- If submitted now, next periodic launch would be at %s."):format(launch))
end

---@param options table
---@param index integer
---@param path string
---@return string
local function run_command(options, index, path)
  local words = { "drover job run -check-index", index, options.json and "-json" or nil }
  for _, name in ipairs({ "var", "var-file", "namespace" }) do
    local given = options[name:gsub("-", "_")]
    for _, value in ipairs(type(given) == "table" and given or { given }) do
      words[#words + 1] = shell.flag(name, value)
    end
  end
  return table.concat(words, " ") .. " " .. shell.quote(path)
end

---@param updates table<string, table>?
---@return boolean
local function changes_allocations(updates)
  for _, counts in pairs(updates or {}) do
    for _, change in ipairs(CHANGES) do
      if counts[change] > 0 then
        return true
      end
    end
  end
  return false
end

return {
  summary = "Show what running a job file would change",
  usage = "<path>",
  help = [[
Compares the job in a file, or in standard input if the path is "-", with the one that is registered, and
tries to place it. Nothing is changed.

The exit status is 1 if the change would create or stop allocations, 0 if not, and 255 for an error.]],
  flags = file.flags({
    { "diff", "bool", "With =false, leave out the comparison.", default = true },
    { "verbose", "bool", "Also spell out the groups and tasks that are added or removed." },
    {
      "policy-override",
      "bool",
      "Ask the servers to override soft-mandatory Sentinel policies, if they have any.",
    },
  }),
  failure_status = ERROR,
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(options, args, cli)
    local spec = file.load(cli, args[1])
    if (spec.ID or "") == "" then
      cli:fail("Error during plan: the job has no ID")
    end
    file.aim(cli, spec)
    local request = { JobID = spec.ID, Job = spec, Diff = true, PolicyOverride = options.policy_override }
    local plan = cli:must("Error during plan", cli.client.Job.Plan(request))
    local annotations = plan.Annotations or {}
    if options.diff then
      cli:say(require("cmd.lib.views.diff")(plan.Diff, options.verbose) .. "\n")
    end
    cli:say("%s\n%s\n", format.bold("Scheduler dry-run:"), dry_run(plan, spec) .. next_launch(plan, spec))
    require("cmd.lib.views.job").warnings(cli, plan.Warnings)
    if (annotations.PreemptedAllocs or {})[1] then
      local columns = { { "Alloc ID", "ID" }, { "Job ID", "JobID" }, { "Task Group", "TaskGroup" } }
      cli:say(
        "%s\n\n%s\n",
        format.paint("yellow", "Preemptions:"),
        format.table(annotations.PreemptedAllocs, columns)
      )
    end
    cli:say(format.bold("Job Modify Index: " .. plan.JobModifyIndex))
    cli:say(
      "To submit the job with version verification run:\n\n%s\n",
      run_command(options, plan.JobModifyIndex, args[1])
    )
    cli:say("That is refused if the job has changed since this plan was made.")
    local changed = plan.Diff.Type ~= "None"
    return changed and changes_allocations(annotations.DesiredTGUpdates) and 1 or 0
  end,
}
