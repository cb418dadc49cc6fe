--- Proposed sizes for tasks. A task has at most one for each resource.
local attachments = require("server.state.attachments")
local keys = require("server.state.keys")
local state = require("server.state")
local tables = require("util.tables")

---@class state.recommendations
local recommendations =
  { rows = attachments("Recommendation", keys.recommendations, keys.job_recommendations) }

--- The resources of the task that a recommendation is for.
---@param job table
---@param recommendation table
---@return table?
function recommendations.resources(job, recommendation)
  local group = tables.find(job.TaskGroups, "Name", recommendation.Group)
  local task = group and tables.find(group.Tasks, "Name", recommendation.Task)
  return task and task.Resources
end

--- Brings a job's recommendations up to its new version. One goes if it was for the old version alone, if
--- its task is gone, or if the job now does as it says.
---@param db server.Db
---@param head table
function recommendations.follow(db, head)
  local found = recommendations.rows:of_job(db, head)
  local job = found[1] and state.jobs.decode(db, head)
  for _, each in ipairs(found) do
    local resources = recommendations.resources(job, each)
    if each.EnforceVersion or not resources or resources[each.Resource] == each.Value then
      recommendations.rows:remove(db, head, each.ID)
    else
      each.JobVersion, each.Current = head.Version, resources[each.Resource]
      recommendations.rows:save(db, head, each)
    end
  end
end

---@param db server.Db
---@param recommendation table
function recommendations.remove(db, recommendation)
  recommendations.rows:remove(
    db,
    { Namespace = recommendation.Namespace, ID = recommendation.JobID },
    recommendation.ID
  )
end

return recommendations
