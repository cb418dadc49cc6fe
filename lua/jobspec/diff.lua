--- Compares two versions of a stored job. It follows the schema, so no field can be missed.
local effect = require("jobspec.effect")
local tables = require("util.tables")
require("schema.job.diff")

local diff = {}

local EFFECT_NAMES =
  { [effect.NONE] = "none", [effect.IN_PLACE] = "in-place", [effect.DESTRUCTIVE] = "destructive" }

--- Whether registering `new` over `old` makes a new version.
---@param old table
---@param new table
---@return boolean
function diff.changed(old, new)
  return effect.of("Job", old, new) > effect.NONE
end

--- Where each group was last found in a list of groups, since callers ask about each in turn.
---@type table<table[], table<string, integer>>
local positions = setmetatable({}, { __mode = "k" })

---@param job table
---@param name string
---@return table?
local function group_of(job, name)
  local groups = job.TaskGroups or {}
  local group = positions[groups] and groups[positions[groups][name]]
  if group and group.Name == name then
    return group
  end
  local found = {}
  for position, each in ipairs(groups) do
    found[each.Name] = position
  end
  positions[groups] = found
  return groups[found[name]]
end

--- The job as one group sees it: without the other groups, and with the meta that each task ends up with.
---@param job table
---@param group table
---@return table
local function as_seen_by(job, group)
  local seen_group = tables.merge(group)
  seen_group.Tasks = tables.map(group.Tasks, function(task)
    return tables.merge(task, { Meta = tables.merge(job.Meta, group.Meta, task.Meta) })
  end)
  local seen = tables.merge(job, { TaskGroups = { seen_group } })
  seen.Meta, seen_group.Meta = nil, nil
  return seen
end

--- What going from one version to another does to the allocations of a group. Whether a node still fits
--- the new version's datacenters, pool and constraints is for the caller to check.
---@param old_job table
---@param new_job table
---@param group_name string
---@return "none"|"in-place"|"destructive"
function diff.group_effect(old_job, new_job, group_name)
  local old = group_of(old_job, group_name)
  local new = group_of(new_job, group_name)
  if not (old and new) then
    return (old or new) and "destructive" or "none"
  end
  local level = effect.of("Job", as_seen_by(old_job, old), as_seen_by(new_job, new))
  local meta_changed = level == effect.NONE
    and (
      effect.of("TaskGroup", old, new) > effect.NONE
      or not tables.deep_equal(old_job.Meta or {}, new_job.Meta or {})
    )
  return meta_changed and "in-place" or EFFECT_NAMES[level]
end

---@param old table? nil for a new job
---@param new table?
---@param contextual boolean? also list the unchanged fields of a changed block
---@return table JobDiff
function diff.jobs(old, new, contextual)
  return require("jobspec.differences")(old, new, contextual)
end

--- The names of a plan's counts in a diff.
local UPDATES = {
  Ignore = "ignore",
  Place = "create",
  Migrate = "migrate",
  Stop = "destroy",
  Canary = "canary",
  InPlaceUpdate = "in-place update",
  DestructiveUpdate = "create/destroy update",
}
local FORCES = { Added = "forces create", Deleted = "forces destroy" }

---@param group table a TaskGroupDiff
---@param old table?
---@param new table?
local function annotate_group(group, old, new)
  local count = tables.find(group.Fields, "Name", "Count")
  local before, after = old and old.Count or 0, new and new.Count or 0
  if count and before ~= after then
    count.Annotations = { before < after and FORCES.Added or FORCES.Deleted }
  end
  for _, task in ipairs(group.Tasks or {}) do
    if not (old and new) then
      task.Annotations = { FORCES[group.Type] }
    elseif task.Type ~= "None" then
      local level = effect.of(
        "Task",
        tables.find(old.Tasks, "Name", task.Name),
        tables.find(new.Tasks, "Name", task.Name)
      )
      task.Annotations =
        { level == effect.DESTRUCTIVE and "forces create/destroy update" or "forces in-place update" }
    end
  end
end

--- The diff of a plan: contextual, and saying what each change forces.
---@param old table?
---@param new table
---@param desired table<string, table>? the plan's DesiredTGUpdates
---@return table JobDiff
function diff.plan(old, new, desired)
  local result = diff.jobs(old, new, true)
  for _, group in ipairs(result.TaskGroups or {}) do
    annotate_group(group, old and group_of(old, group.Name), group_of(new, group.Name))
    for name, count in pairs(desired and desired[group.Name] or {}) do
      if UPDATES[name] and count > 0 then
        group.Updates = group.Updates or {}
        group.Updates[UPDATES[name]] = count
      end
    end
  end
  return result
end

return diff
