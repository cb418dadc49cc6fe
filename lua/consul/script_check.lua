--- Runs a script check inside its task, again and again, and tells Consul each result.
local async = require("async")
local duration = require("util.duration")
local entries = require("client.services.entries")
local metrics = require("util.metrics")
local tables = require("util.tables")
local logger = require("log").named("consul")

local MOST_OUTPUT = 4096
local STATUSES = { [0] = "passing", "warning" }

---@param task client.TaskRunner
---@param check table a ServiceCheck
---@return string status, string output
local function run(task, check)
  -- A group's service was interpolated without the task's variables.
  local args = tables.map(tables.extend({ check.Command }, check.Args), entries.expander(task.owner, task))
  local output = ""
  local in_time, code, problem = async.timeout(check.Timeout, function()
    if not (task.handle or {}).exec then
      return nil, task.handle and "the task's driver cannot run commands" or "the task is not running"
    end
    local session <close>, failure = task:exec(args, false)
    if not session then
      return nil, failure
    end
    session:close_input()
    return session:run(function(_, bytes)
      output = (output .. bytes):sub(-MOST_OUTPUT)
    end)
  end)
  if not in_time then
    metrics.count("nomad.client.consul.script_timeouts", 1)
    problem = "the script did not end in " .. duration.format(check.Timeout)
  end
  metrics.count("nomad.client.consul.script_runs", 1)
  return STATUSES[code] or "critical",
    problem or utf8.len(output) and output or (output:gsub("[\128-\255]", "?"))
end

---@param keeper consul.Keeper
---@param check consul.Check
return function(keeper, check)
  local runner, failures = keeper.runner, 0
  local task = tables.find(runner.tasks, "name", check.task)
  while task and keeper.checks[check.id] do
    local watched = keeper.checks[check.id]
    local cluster, service = watched.source.cluster, watched.service
    if not task.handle then
      runner.wakeup:wait()
    elseif not assert(cluster.registrar):holds(service.id) then
      keeper.fresh:wait()
    else
      local status, output = run(task, check.definition)
      local request = { namespace = service.namespace, body = { Status = status, Output = output } }
      local _, problem = (service.login or cluster):call("PUT", "agent/check/update/" .. check.id, request)
      failures = problem and failures + 1 or 0
      if failures == 1 then
        logger:warn(
          "cannot report a script check",
          "alloc_id",
          runner.id,
          "check",
          check.definition.Name,
          "error",
          problem
        )
      end
      keeper.fresh:wait(check.definition.Interval)
    end
  end
end
