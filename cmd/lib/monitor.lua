--- Follows an evaluation, and then its deployment, until they end. Blocking queries make it prompt.
local allocs_view = require("cmd.lib.views.alloc")
local async = require("async")
local deployment_view = require("cmd.lib.views.deployment")
local eval_view = require("cmd.lib.views.eval")
local format = require("cmd.lib.format")
local screen = require("cmd.lib.screen")
local sys = require("core.sys")
local tables = require("util.tables")

local monitor = {}

local PLACEMENT_FAILED = 2
local SECOND = require("util.duration").SECOND
local ROLLBACK_WAIT, REDRAW_PAUSE = 5 * SECOND, SECOND // 10
local EVAL_ENDS = { complete = true, failed = true, canceled = true }
local DEPLOYMENT_ENDS = { successful = true, failed = true, cancelled = true, blocked = true }

---@param cli cmd.Session
---@param margin "==>"|"   "
---@param text string
---@param ... any
local function note(cli, margin, text, ...)
  cli:say("%s %s: %s", margin, format.time(sys.now()), text:format(...))
end
monitor.note = note

---@param cli cmd.Session
---@param eval table
---@param seen table<string, string> each allocation's client status at the last look
local function report_allocs(cli, eval, seen)
  for _, alloc in
    ipairs(cli:must("Error reading allocations", cli.client.Eval.Allocations({ EvalID = eval.ID })))
  do
    local id, before, status = cli:id(alloc.ID), seen[alloc.ID], alloc.ClientStatus
    local older = alloc.CreateIndex < eval.CreateIndex
    if not before and (older or alloc.DesiredStatus == "run") then
      local verb = older and "modified" or "created"
      note(
        cli,
        "   ",
        'Allocation "%s" %s: node "%s", group "%s"',
        id,
        verb,
        cli:id(alloc.NodeID),
        alloc.TaskGroup
      )
    elseif before and before ~= status then
      local detail = alloc.ClientDescription ~= "" and (" (%s)"):format(alloc.ClientDescription) or ""
      note(cli, "   ", 'Allocation "%s" status changed: "%s" -> "%s"%s', id, before, status, detail)
    end
    seen[alloc.ID] = status
  end
end

---@param cli cmd.Session
---@param id string
---@return table eval at its end
local function follow_eval(cli, id)
  note(cli, "==>", 'Monitoring evaluation "%s"', cli:id(id))
  local last, seen, index = { Status = "pending", DeploymentID = "" }, {}, nil
  repeat
    local eval, meta =
      cli:must("Error reading evaluation", cli.client.Eval.GetEval({ EvalID = id, MinQueryIndex = index }))
    if not index and eval.NodeID ~= "" then
      note(cli, "   ", 'Evaluation triggered by node "%s"', cli:id(eval.NodeID))
    end
    if not index then
      note(cli, "   ", 'Evaluation triggered by job "%s"', eval.JobID)
    end
    if eval.DeploymentID ~= last.DeploymentID then
      note(cli, "   ", 'Evaluation within deployment: "%s"', cli:id(eval.DeploymentID))
    end
    report_allocs(cli, eval, seen)
    if eval.Status ~= last.Status then
      note(cli, "   ", 'Evaluation status changed: "%s" -> "%s"', last.Status, eval.Status)
    end
    last, index = eval, math.max(meta.Index, 1)
  until EVAL_ENDS[eval.Status]
  return last
end

---@param cli cmd.Session
---@param eval table
---@return boolean placed_all
local function report_end(cli, eval)
  local failed = next(eval.FailedTGAllocs or {}) ~= nil
  local remark = failed and " but failed to place all allocations:" or ""
  note(cli, "==>", 'Evaluation "%s" finished with status "%s"%s', cli:id(eval.ID), eval.Status, remark)
  if eval.StatusDescription:find("^waiting ") then
    note(cli, "   ", "The job is %s", eval.StatusDescription)
  end
  for group, metric in tables.sorted(eval.FailedTGAllocs) do
    note(cli, "   ", "%s", eval_view.failure(group, metric, "      "))
  end
  if failed and eval.BlockedEval ~= "" then
    note(cli, "   ", "%s", eval_view.waiting(cli, eval))
  end
  return not failed
end

--- The deployment that undoes a failed one, which is made a moment after the failure.
---@param cli cmd.Session
---@param failed table
---@return table?
local function rollback_of(cli, failed)
  if failed.Status ~= "failed" or not failed.StatusDescription:find("- rolling back to", 1, true) then
    return nil
  end
  local _, rollback = async.timeout(ROLLBACK_WAIT, function()
    local request = { JobID = failed.JobID }
    while true do
      local latest, meta = cli.client.Job.LatestDeployment(request)
      if not latest or latest.CreateIndex > failed.CreateIndex then
        return latest
      end
      request.MinQueryIndex = meta.Index
    end
  end)
  return rollback or nil
end

---@param cli cmd.Session
---@param deployment table
---@return string
local function describe(cli, deployment)
  local text = deployment_view.details(cli, deployment)
  if not cli.options.verbose then
    return text
  end
  local allocs = cli:must(
    "Error fetching allocations",
    cli.client.Deployment.Allocations({ DeploymentID = deployment.ID })
  )
  return ("%s\n\n%s\n%s"):format(
    text,
    format.bold("Allocations"),
    allocs_view.list(cli, allocs_view.newest_first(allocs))
  )
end

---@param cli cmd.Session
---@param deployment table
---@param text string
---@return string
local function framed(cli, deployment, text)
  local status, id = deployment.Status, cli:id(deployment.ID)
  local heading = not DEPLOYMENT_ENDS[status] and ('Deployment "%s" in progress...'):format(id)
    or format.paint(status == "successful" and "green" or "red", ('Deployment "%s" %s'):format(id, status))
  return ("  %s\n\n%s"):format(heading, format.indent(format.time(sys.now()) .. "\n" .. text, "    "))
end

--- Shows a deployment as it changes, and then the rollback of one that failed. On a terminal it is drawn in
--- place; elsewhere it is printed again, at most once a second.
---@param cli cmd.Session
---@param id string
---@param margin string of the line between two prints
---@param longest_wait integer? between two looks
---@return integer status 0 if it succeeded
function monitor.deployment(cli, id, margin, longest_wait)
  local request, quiet_until = { DeploymentID = id }, 0
  local deployment, meta, shown
  local draw = screen.is_available() and screen.region(cli)
  repeat
    deployment, meta = cli:must("Error fetching deployment", cli.client.Deployment.GetDeployment(request))
    local ended, now = DEPLOYMENT_ENDS[deployment.Status], sys.steady()
    local due = ended or now >= quiet_until
    local text = due and describe(cli, deployment)
    if text and text ~= shown and draw then
      draw(framed(cli, deployment, text))
      shown, quiet_until = text, now + REDRAW_PAUSE
    elseif text and text ~= shown then
      cli:say("%s\n%s\n%s", margin, format.time(sys.now()), text)
      shown, quiet_until = text, now + SECOND
    end
    request.MinQueryIndex, request.MaxQueryTime =
      math.max(meta.Index, 1), due and longest_wait or not due and quiet_until - now or nil
  until ended
  local rollback = rollback_of(cli, deployment)
  if rollback then
    monitor.deployment(cli, rollback.ID, margin, longest_wait)
  end
  return deployment.Status == "successful" and 0 or 1
end

---@param cli cmd.Session
---@param id string
---@return integer status 2 if something could not be placed, and 1 if the deployment did not succeed
function monitor.eval(cli, id)
  local eval, placed_all = { NextEval = id }, true
  while eval.NextEval ~= "" do
    eval = follow_eval(cli, eval.NextEval)
    placed_all = report_end(cli, eval) and placed_all
  end
  if eval.DeploymentID ~= "" then
    note(cli, "==>", 'Monitoring deployment "%s"', cli:id(eval.DeploymentID))
    if monitor.deployment(cli, eval.DeploymentID, "    ") ~= 0 then
      return 1
    end
  end
  return placed_all and 0 or PLACEMENT_FAILED
end

--- Ends a command that changed something: follows the evaluation or, with `-detach`, prints its ID.
---@param cli cmd.Session
---@param id string empty if the change needed no evaluation
---@param success string? printed when there is nothing to follow
---@return integer status
function monitor.unless_detached(cli, id, success)
  if id ~= "" and not cli.options.detach then
    return monitor.eval(cli, id)
  elseif success then
    cli:say(success)
  end
  if id ~= "" then
    cli:say("Evaluation ID: %s", id)
  end
  return 0
end

return monitor
