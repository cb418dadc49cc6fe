--- What `job restart` does to one allocation.
local monitor = require("cmd.lib.monitor")
local tables = require("util.tables")

local restarting = {}

local ENDED = { complete = true, failed = true, lost = true }
local RECHECK = 5 * require("util.duration").SECOND

--- Reads an allocation at each change, until `judge` returns something.
---@param cli cmd.Session
---@param id string
---@param judge fun(alloc: table): any, string?
---@return any result, string? problem
local function follow(cli, id, judge)
  local request = { AllocID = id, MaxQueryTime = RECHECK }
  while true do
    local alloc, meta = cli.client.Alloc.GetAlloc(request)
    if not alloc then
      return nil, meta
    end
    local result, problem = judge(alloc)
    if result or problem then
      return result, problem
    end
    request.MinQueryIndex = math.max(meta.Index, 1)
  end
end

--- Restarts tasks, and waits until each that was running runs again, or has finished.
---@param cli cmd.Session
---@param alloc table
---@param tasks string[] none for those that run
---@return string? problem
function restarting.in_place(cli, alloc, tasks)
  local options, awaited = cli.options, {}
  for _, name in ipairs(tasks[1] and tasks or { "" }) do
    local what = name ~= "" and ('task "%s"'):format(name)
      or options.all_tasks and "all tasks"
      or "running tasks"
    monitor.note(
      cli,
      "   ",
      'Restarting %s in allocation "%s" for group "%s"',
      what,
      cli:id(alloc.ID),
      alloc.TaskGroup
    )
    local before, problem = cli.client.Alloc.GetAlloc({ AllocID = alloc.ID })
    if not before then
      return problem
    end
    for task, state in pairs(before.TaskStates or {}) do
      if state.State == "running" and (name == "" or name == task) then
        awaited[task] = state.Restarts
      end
    end
    local request = {
      AllocID = alloc.ID,
      TaskName = name,
      AllTasks = options.all_tasks,
      NoShutdownDelay = options.no_shutdown_delay,
    }
    local ok, failure = cli.client.Allocations.Restart(request)
    if not ok then
      return failure
    end
  end
  local _, problem = follow(cli, alloc.ID, function(now)
    for task, restarts in tables.sorted(awaited) do
      local state = now.TaskStates[task]
      if state.Failed or now.ClientStatus == "lost" or now.ClientStatus == "unknown" then
        return nil, ('task "%s" did not start again'):format(task)
      elseif state.State == "pending" or state.State == "running" and state.Restarts <= restarts then
        return nil
      end
    end
    return true
  end)
  return problem
end

--- Why nothing can be placed in an allocation's stead, if that is so.
---@param cli cmd.Session
---@param eval_id string
---@param group string
---@return string? problem
local function placement_failure(cli, eval_id, group)
  local request = { EvalID = eval_id }
  while true do
    local eval, meta = cli.client.Eval.GetEval(request)
    if not eval then
      return meta
    elseif eval.Status ~= "pending" then
      local metric = (eval.FailedTGAllocs or {})[group]
      return metric and "Failed to place allocation:\n" .. require("cmd.lib.views.eval").causes(metric, "  ")
    end
    request.MinQueryIndex = math.max(meta.Index, 1)
  end
end

--- Stops an allocation, and waits until its replacement runs.
---@param cli cmd.Session
---@param alloc table
---@return string? problem
function restarting.by_replacement(cli, alloc)
  local id = alloc.ID
  monitor.note(cli, "   ", 'Rescheduling allocation "%s" for group "%s"', cli:id(id), alloc.TaskGroup)
  local request = { AllocID = id, NoShutdownDelay = cli.options.no_shutdown_delay }
  local stopped, problem = cli.client.Alloc.Stop(request)
  if not stopped then
    return problem
  end
  problem = placement_failure(cli, stopped.EvalID, alloc.TaskGroup)
  while not problem do
    local found
    found, problem = follow(cli, id, function(now)
      local runs = now.ID ~= alloc.ID and (now.ClientStatus == "running" or now.ClientStatus == "complete")
      if now.NextAllocation ~= "" or runs then
        return now
      elseif ENDED[now.ClientStatus] and now.ID ~= alloc.ID and now.FollowupEvalID == "" then
        return nil, ('its replacement "%s" is %s'):format(cli:id(now.ID), now.ClientStatus)
      elseif ENDED[now.ClientStatus] and alloc.JobType == "system" then
        -- A system job's allocation is replaced only at the next evaluation.
        local ok, failure = cli.client.Job.Evaluate({ JobID = alloc.JobID })
        return nil, not ok and failure or nil
      end
    end)
    if found and found.NextAllocation == "" then
      return monitor.note(cli, "   ", 'Allocation "%s" is "%s"', cli:id(id), found.ClientStatus)
    elseif found then
      local short = cli:id(found.NextAllocation)
      monitor.note(
        cli,
        "   ",
        'Allocation "%s" replaced by "%s", waiting for "%s" to start running',
        cli:id(id),
        short,
        short
      )
      id = found.NextAllocation
    end
  end
  return problem
end

return restarting
