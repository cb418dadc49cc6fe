--- Deployments.
local format = require("cmd.lib.format")
local tables = require("util.tables")

local view = {}

---@param cli cmd.Session
---@param deployments table[]
---@return string
function view.list(cli, deployments)
  return not deployments[1] and "No deployments found"
    or format.table(deployments, {
      cli:id_column("ID", "ID"),
      { "Job ID", "JobID" },
      { "Job Version", "JobVersion" },
      { "Status", "Status" },
      { "Description", "StatusDescription" },
    })
end

---@param deployment table
---@return string
local function groups(deployment)
  local states, reverts, canaries, deadlines = {}, false, false, false
  for name, state in tables.sorted(deployment.TaskGroups) do
    states[#states + 1] = tables.merge(state, { Name = name })
    reverts, canaries = reverts or state.AutoRevert, canaries or state.DesiredCanaries > 0
    deadlines = deadlines or state.ProgressDeadline ~= 0
  end
  -- stylua: ignore
  return format.table(states, {
    { "Task Group", "Name" },
    reverts and { "Auto Revert", "AutoRevert" },
    canaries and { "Promoted", function(state) return state.DesiredCanaries == 0 and "N/A" or state.Promoted end },
    { "Desired", "DesiredTotal" },
    canaries and { "Canaries", "DesiredCanaries" },
    { "Placed", "PlacedAllocs" },
    { "Healthy", "HealthyAllocs" },
    { "Unhealthy", "UnhealthyAllocs" },
    deadlines and { "Progress Deadline", function(state)
      return state.RequireProgressBy == 0 and "N/A" or format.time(state.RequireProgressBy)
    end },
  })
end

---@param cli cmd.Session
---@param deployment table
---@param without_job boolean? the reader knows the job already
---@return string
function view.details(cli, deployment, without_job)
  local rows = { { "ID", cli:id(deployment.ID) } }
  if not without_job then
    tables.extend(rows, { { "Job ID", deployment.JobID }, { "Job Version", deployment.JobVersion } })
  end
  tables.extend(rows, { { "Status", deployment.Status }, { "Description", deployment.StatusDescription } })
  local progress = next(deployment.TaskGroups or {})
    and ("\n\n%s\n%s"):format(format.bold("Deployed"), groups(deployment))
  return format.pairs(rows) .. (progress or "")
end

return view
