--- What `job status` says about a job.
local allocs_view = require("cmd.lib.views.alloc")
local eval_view = require("cmd.lib.views.eval")
local format = require("cmd.lib.format")
local tables = require("util.tables")
local view = require("cmd.lib.views.job")

local report = {}

local MAX_FAILURES_SHOWN = 5

---@param cli cmd.Session
---@param job table
---@return table
local function gather(cli, job)
  local jobs, request = cli.client.Job, { JobID = job.ID, Namespace = job.Namespace }
  local allocs = cli:must(
    "Error querying job allocations",
    jobs.Allocations(tables.merge(request, { All = cli.options.all_allocs }))
  )
  return {
    Summary = job.JobSummary or cli:must("Error querying job summary", jobs.Summary(request)),
    Allocations = allocs_view.newest_first(allocs),
    LatestDeployment = cli:must("Error querying latest job deployment", jobs.LatestDeployment(request))
      or nil,
    Evaluations = allocs_view.newest_first(
      (cli:must("Error querying job evaluations", jobs.Evaluations(request)))
    ),
  }
end

--- Prints jobs as `-json` or `-t` asks.
---@param cli cmd.Session
---@param stubs table[]
function report.data(cli, stubs)
  require("schema").record("JobReport", {
    { "Summary", "?JobSummary" },
    { "Allocations", "[]AllocListStub" },
    { "LatestDeployment", "?Deployment" },
    { "Evaluations", "[]Evaluation" },
  })
  local reports = tables.map(stubs, function(stub)
    return gather(cli, stub)
  end)
  cli:formatted("[]JobReport", reports)
end

---@param cli cmd.Session
---@param summary table
local function show_summary(cli, summary)
  local groups, columns = {}, { { "Task Group", "Name" } }
  for name, counts in tables.sorted(summary.Summary) do
    groups[#groups + 1] = tables.merge(counts, { Name = name })
  end
  for status in ("Queued Starting Running Failed Complete Lost Unknown"):gmatch("%a+") do
    columns[#columns + 1] = { status, status }
  end
  cli:section("Summary", format.table(groups, columns))
end

--- The latest failure to place something, for as long as an evaluation is waiting for room.
---@param cli cmd.Session
---@param evals table[] the newest first
local function show_failures(cli, evals)
  local latest = tables.find(evals, "Status", "blocked")
    and tables.filter(evals, function(eval)
      return next(eval.FailedTGAllocs or {})
    end)[1]
  local parts = {}
  for group, metric in tables.sorted(latest and latest.FailedTGAllocs or nil) do
    if #parts == MAX_FAILURES_SHOWN then
      parts[#parts + 1] = "Placement failures truncated. To see remainder run:\ndrover eval status "
        .. assert(latest).ID
      break
    end
    parts[#parts + 1] = ('Task Group "%s":\n%s'):format(group, eval_view.causes(metric, "  "))
  end
  if parts[1] then
    cli:section("Placement Failure", table.concat(parts, "\n\n"))
  end
end

--- What a job waits for, if its last evaluation found it held back by dependencies or a queue.
---@param cli cmd.Session
---@param job table
---@param evals table[] the newest first
local function show_hold(cli, job, evals)
  local held = job.Status == "pending" and (not evals[1] or evals[1].StatusDescription:find("^waiting "))
  local hold = held
    and (cli.client.Job.Dependencies({ JobID = job.ID, Namespace = job.Namespace }) or {}).Hold
  if hold and hold.State == "queued" then
    cli:section("Queue", format.pairs({ { "Name", hold.Queue }, { "Position", hold.Position } }))
  elseif hold and hold.State == "dependencies" then
    local columns = { { "Job", "Job" }, { "State", "State" }, { "Reason", "Reason" } }
    cli:section("Dependencies", format.table(hold.Dependencies, columns))
  end
end

---@param policy table?
---@return string
local function describe_reschedule(policy)
  if not policy then
    return ""
  end
  local span = require("util.duration").format
  local limit = policy.Unlimited and "unlimited"
    or ("%d in %s"):format(policy.Attempts, span(policy.Interval))
  return ("%s with %s delay, max_delay = %s"):format(limit, policy.DelayFunction, span(policy.MaxDelay))
end

---@param cli cmd.Session
---@param job table
---@param allocs table[]
---@param evals table[]
local function show_reschedules(cli, job, allocs, evals)
  local now, waiting, by_group = require("core.sys").now(), {}, {}
  for _, eval in ipairs(evals) do
    waiting[eval.ID] = eval.WaitUntil > now and eval or nil
  end
  for _, alloc in ipairs(allocs) do
    by_group[alloc.TaskGroup] = by_group[alloc.TaskGroup] or waiting[alloc.FollowupEvalID]
  end
  local rows = {}
  for name, eval in tables.sorted(by_group) do
    local policy = describe_reschedule((tables.find(job.TaskGroups, "Name", name) or {}).ReschedulePolicy)
    rows[#rows + 1] = { Name = name, Policy = policy, ID = eval.ID, When = format.ago(eval.WaitUntil, now) }
  end
  local columns = {
    { "Task Group", "Name" },
    cli.options.verbose == true and { "Reschedule Policy", "Policy" },
    cli:id_column("Eval ID", "ID"),
    { "Eval Time", "When" },
  }
  if rows[1] then
    cli:section("Future Rescheduling Attempts", format.table(rows, columns))
  end
end

---@param cli cmd.Session
---@param job table
local function show_progress(cli, job)
  local found = gather(cli, job)
  show_summary(cli, found.Summary)
  if cli.options.evals or cli.options.verbose then
    cli:section("Evaluations", eval_view.list(cli, found.Evaluations, true))
  end
  show_hold(cli, job, found.Evaluations)
  show_failures(cli, found.Evaluations)
  show_reschedules(cli, job, found.Allocations, found.Evaluations)
  if found.LatestDeployment then
    cli:section(
      "Latest Deployment",
      require("cmd.lib.views.deployment").details(cli, found.LatestDeployment, true)
    )
  end
  cli:section("Allocations", allocs_view.list(cli, found.Allocations))
end

local CHILD_WORDS = {
  periodic = { "Children Job Summary", "Previously Launched Jobs", "No instances of periodic job found" },
  dispatch = {
    "Parameterized Job Summary",
    "Dispatched Jobs",
    "No dispatched instances of parameterized job found",
  },
}

---@param cli cmd.Session
---@param job table
---@param kind "periodic"|"dispatch"
local function show_children(cli, job, kind)
  local words = CHILD_WORDS[kind]
  local counts = cli:must("Error querying job summary", cli.client.Job.Summary({ JobID = job.ID })).Children
  cli:section(
    words[1],
    format.columns({ { "Pending", "Running", "Dead" }, { counts.Pending, counts.Running, counts.Dead } })
  )
  local listed =
    cli:must("Error querying job", cli.client.Job.List({ Prefix = ("%s/%s-"):format(job.ID, kind) }))
  local children = tables.filter(listed, function(child)
    return child.ParentID == job.ID
  end)
  if children[1] then
    cli:section(words[2], format.table(children, { { "ID", "ID" }, { "Status", "Status" } }))
  else
    cli:say("\n" .. words[3])
  end
end

---@param cli cmd.Session
---@param job table a Job, or its stub
function report.text(cli, job)
  local parameters = not job.Dispatched and job.ParameterizedJob or nil
  local settings = {
    { "ID", job.ID },
    { "Name", job.Name },
    { "Submit Date", format.time(job.SubmitTime) },
    { "Type", job.Type },
    { "Priority", job.Priority },
    { "Datacenters", table.concat(job.Datacenters or {}, ",") },
    { "Namespace", job.Namespace },
    { "Node Pool", job.NodePool },
    { "Status", view.status(job) },
    { "Periodic", job.Periodic and true or false },
    { "Parameterized", parameters ~= nil },
  }
  if (job.DispatchIdempotencyToken or "") ~= "" then
    table.insert(settings, { "Idempotency Token", job.DispatchIdempotencyToken })
  end
  if job.Periodic and not parameters then
    local launch = job.Stop and "none (job stopped)" or view.launch(job.Periodic) or "none"
    table.insert(settings, { "Next Periodic Launch", launch })
  end
  cli:say(format.pairs(settings))
  if cli.options.short then
    return
  elseif parameters then
    local rows = {
      { "Payload", parameters.Payload },
      { "Required Metadata", table.concat(parameters.MetaRequired or {}, ", ") },
      { "Optional Metadata", table.concat(parameters.MetaOptional or {}, ", ") },
    }
    cli:section("Parameterized Job", format.pairs(rows))
    show_children(cli, job, "dispatch")
  elseif job.Periodic then
    show_children(cli, job, "periodic")
  else
    show_progress(cli, job)
  end
end

return report
