--- Allocations. Every change goes through here, which keeps in step the job's summary, the node's
--- usage and index, and the deployment's counts.
local codec = require("core.codec")
local collection = require("server.state.collection")
local keys = require("server.state.keys")
local place = require("core.place")
local resources = require("server.resources")
local schema = require("schema")
local state = require("server.state")
local summaries = require("server.state.summaries")
local tables = require("util.tables")
require("schema.allocation")

---@class state.allocs
local allocs = { rows = collection.new(keys.allocs, keys.alloc_ages, keys.job_allocs) }

schema.record("VolumeUse", { { "Type", "string" }, { "Handle", "string" } })

schema.record("AllocBookkeeping", {
  { "JobType", "string" },
  { "JobVersion", "uint" },
  { "JobIndex", "uint", doc = "The JobModifyIndex of its version of the job." },
  { "JobCreateIndex", "uint" },
  { "Holding", "bool", doc = "Its resources count against its node." },
  { "JobPriority", "int" },
  { "Score", "float", doc = "Of its node, when it was placed." },
  { "RunningSince", "int", doc = "When the last of its tasks to start did so." },
  { "EndTime", "int", doc = "When its tasks had all ended." },
  { "RetryAt", "int", doc = "The time for which FollowupEvalID was made." },
  { "ExpiresAt", "int", doc = "When an unknown one is to be lost." },
  { "UnknownSince", "int", doc = "Set until the scheduler has seen that it is back." },
  { "VolumeUses", "[]VolumeUse", doc = "What server.volumes releases when it ends." },
})

schema.record("ScoreTerms", {
  doc = "What a node's score was made of, by Nomad's names.",
  { "binpack", "float" },
  { "job-anti-affinity", "float" },
  { "node-reschedule-penalty", "float" },
  { "node-affinity", "float" },
  { "allocation-spread", "?float" },
  { "script", "?float" },
})

schema.record("StoredAllocation", {
  { embed = "Allocation" },
  { embed = "AllocBookkeeping" },
  { "Granted", "?AllocatedResources", doc = "Under this name, a list leaves it out at no cost." },
  { "Terms", "?ScoreTerms", doc = "With Score, this is shown as the ScoreMetaData of Metrics." },
})

---@param record table its declaration so far
---@param names string of fields of a stored allocation
---@return table
local function with_fields(record, names)
  for name in names:gmatch("%S+") do
    record[#record + 1] = schema.get("StoredAllocation").by_name[name]
  end
  return record
end

--- The part of an allocation that decisions are made from.
local BRIEF = [[ID Namespace EvalID Name NodeID JobID TaskGroup DesiredStatus DesiredTransition ClientStatus
  NextAllocation DeploymentID DeploymentStatus RescheduleTracker FollowupEvalID CreateIndex ModifyIndex
  AllocModifyIndex ModifyTime PreviousAllocation]]
schema.record("AllocBrief", with_fields({ { embed = "AllocBookkeeping" } }, BRIEF))

--- What a new allocation does not share with the copies that are placed with it.
local OWN = [[ID Name NodeID NodeName PreviousAllocation DeploymentStatus RescheduleTracker
  PreemptedAllocations Score VolumeUses Granted Terms]]
schema.record("AllocOwn", with_fields({}, OWN))
schema.record("AllocScores", with_fields({}, "NodeID Score Terms"))

local Stored, Brief, Own = schema.type("StoredAllocation"), schema.type("AllocBrief"), schema.type("AllocOwn")

local ENDED = { complete = true, failed = true, lost = true }

---@param alloc table
---@return boolean
function allocs.has_ended(alloc)
  return ENDED[alloc.ClientStatus] or false
end

---@param alloc table
---@return boolean
function allocs.is_live(alloc)
  return alloc.DesiredStatus == "run" and not ENDED[alloc.ClientStatus]
end

--- The brief of a stored allocation. It keeps the whole in `packed`.
---@param packed string
---@return table
function allocs.brief(packed)
  local alloc = assert(Brief:unpack(packed))
  alloc.packed = packed
  return alloc
end

---@param db server.Db
---@param id string
---@return table? brief
function allocs.get(db, id)
  local packed = allocs.rows:get(db, id)
  return packed and allocs.brief(packed)
end

---@param db server.Db
---@param namespace string
---@param job string
---@return table[] briefs
function allocs.of_job(db, namespace, job)
  local found = allocs.rows:of_job(db, namespace, job) --[[@as any[] ]]
  for position, packed in ipairs(found) do
    found[position] = allocs.brief(packed)
  end
  return found
end

--- The allocation that a stored one replaces.
---@param db server.Db
---@param packed string
---@return table? brief
function allocs.previous(db, packed)
  local id = schema.text_of(packed, "PreviousAllocation")
  return id ~= "" and allocs.get(db, id) or nil
end

--- What a node must know to keep up: the AllocModifyIndex of each of its allocations.
---@param db server.Db
---@param node string
---@return table<string, integer> indexes, integer last_change
function allocs.indexes_of_node(db, node)
  local prefix = keys.node_allocs(node)
  local found, values = db:scan(prefix)
  local indexes, last = {}, 1
  for position, key in ipairs(found) do
    local index = tonumber(values[position], 16)
    last = math.max(last, index)
    if key ~= prefix then
      indexes[key:sub(#prefix + 1, -2)] = index
    end
  end
  return indexes, last
end

---@param db server.Db
---@param node string
---@return table[] briefs
function allocs.of_node(db, node)
  local found = {}
  for id in tables.sorted((allocs.indexes_of_node(db, node))) do
    found[#found + 1] = allocs.get(db, id)
  end
  return found
end

---@param packed string
---@return table AllocatedResources
function allocs.granted(packed)
  return assert(schema.type("AllocatedResources"):unpack(assert(codec.field(packed, "Granted"))))
end

--- Adds an allocation whose resources the placer has claimed. The caller counts it in the summary.
---@param db server.Db
---@param template { packed: string, Namespace: string, JobID: string } what the group's copies share
---@param fields table of an AllocOwn, none of which the template has
function allocs.insert(db, template, fields)
  local packed = codec.join(template.packed, Own:pack(fields))
  allocs.rows:insert(db, fields.ID, template.Namespace, template.JobID, packed)
  db:put(keys.node_allocs(fields.NodeID, fields.ID), keys.number(db.index))
end

---@param alloc table
---@return core.PlaceUse
function allocs.use(alloc)
  return resources.use(allocs.granted(alloc.packed), alloc.JobPriority)
end

--- Changes an allocation, and its brief with it.
---@param db server.Db
---@param alloc table a brief
---@param changes table
---@param for_node boolean? the node must fetch it again
function allocs.update(db, alloc, changes, for_node)
  local was_live, status = allocs.is_live(alloc), alloc.ClientStatus
  changes.ModifyIndex, changes.ModifyTime = db.index, db.now
  if for_node then
    changes.AllocModifyIndex = db.index
    db:put(keys.node_allocs(alloc.NodeID, alloc.ID), keys.number(db.index))
  end
  if alloc.Holding and (ENDED[changes.ClientStatus] or changes.Holding == false) then
    changes.Holding = false
    place.release(db.store, alloc.NodeID, allocs.use(alloc))
    state.evals.unblock(db)
  elseif alloc.Holding and changes.JobPriority and changes.JobPriority ~= alloc.JobPriority then
    local use = allocs.use(alloc)
    place.release(db.store, alloc.NodeID, use)
    use.priority = changes.JobPriority
    place.claim(db.store, alloc.NodeID, use, true)
    state.evals.unblock(db) -- it may be low enough to evict now
  end
  alloc.packed = Stored:pack(codec.raw(alloc.packed, changes))
  allocs.rows:replace(db, alloc, alloc.packed)
  for field, value in pairs(changes) do
    if value == codec.null then
      alloc[field] = nil
    else
      alloc[field] = value
    end
  end
  local live = (allocs.is_live(alloc) and 1 or 0) - (was_live and 1 or 0)
  if status ~= alloc.ClientStatus and (ENDED[alloc.ClientStatus] or alloc.ClientStatus == "unknown") then
    state.services.withdraw(db, alloc)
  end
  if alloc.VolumeUses and ENDED[alloc.ClientStatus] and not ENDED[status] then
    require("server.volumes").release(db, alloc)
  end
  if live ~= 0 then
    state.quotas.count(db, alloc, live)
  end
  if live ~= 0 or status ~= alloc.ClientStatus or changes.DeploymentStatus then
    state.drains.notice(db, alloc)
  end
  if live ~= 0 or status ~= alloc.ClientStatus then
    summaries.count(db, alloc, status, alloc.ClientStatus, live)
  end
end

--- The job to evaluate on an allocation's behalf, even if it has been purged.
---@param db server.Db
---@param alloc table
---@return table
function allocs.job_of(db, alloc)
  return state.jobs.head(db, alloc.Namespace, alloc.JobID)
    or { Namespace = alloc.Namespace, ID = alloc.JobID, Type = alloc.JobType, Priority = 50 }
end

--- The version of the job that an allocation runs.
---@param db server.Db
---@param alloc table
---@return table Job
function allocs.job_version(db, alloc)
  return assert(
    schema.type("Job"):unpack(assert(state.jobs.version(db, alloc.Namespace, alloc.JobID, alloc.JobIndex)))
  )
end

--- Asks the scheduler to move, reschedule or hurry an allocation.
---@param db server.Db
---@param alloc table
---@param transition table fields of a DesiredTransition
function allocs.request(db, alloc, transition)
  local wanted = tables.merge(alloc.DesiredTransition, transition)
  allocs.update(db, alloc, { DesiredTransition = wanted }, true)
end

---@param db server.Db
---@param alloc table one that has ended
function allocs.remove(db, alloc)
  allocs.rows:remove(db, alloc)
  db:delete(keys.node_allocs(alloc.NodeID, alloc.ID))
  if db:get(keys.nodes(alloc.NodeID)) then
    db:put(keys.node_allocs(alloc.NodeID), keys.number(db.index))
  end
end

--- An allocation as lists show it.
---@param packed string
---@param fields { Resources: boolean?, TaskStates: boolean? }?
---@return any
function allocs.stub(packed, fields)
  if not fields or not fields.Resources and fields.TaskStates ~= false then
    return codec.raw(packed)
  end
  return codec.raw(packed, {
    AllocatedResources = fields.Resources and codec.raw(assert(codec.field(packed, "Granted"))) or nil,
    TaskStates = fields.TaskStates == false and codec.null or nil,
  })
end

--- The allocations of an evaluation or a deployment, as lists show them.
---@param db server.Db
---@param owner { ID: string, Namespace: string, JobID: string }
---@param field string of an allocation, which holds the owner's ID
---@return any[]
function allocs.stubs_with(db, owner, field)
  local id, found = schema.type("string"):pack(owner.ID), {}
  for _, packed in ipairs(allocs.rows:of_job(db, owner.Namespace, owner.JobID)) do
    found[#found + 1] = codec.field(packed, field) == id and codec.raw(packed) or nil
  end
  return found
end

--- The fields that are shown otherwise than they are stored: its resources, in both their forms, and its scores.
---@param packed string
---@return table
function allocs.shown_fields(packed)
  local alloc, granted =
    assert(schema.type("AllocScores"):unpack(packed)), assert(codec.field(packed, "Granted"))
  local fields = resources.older_form(granted)
  fields.AllocatedResources = codec.raw(granted)
  fields.Metrics = alloc.Terms
    and codec.raw(
      assert(codec.field(packed, "Metrics")),
      { ScoreMetaData = { { NodeID = alloc.NodeID, NormScore = alloc.Score, Scores = alloc.Terms } } }
    )
  return fields
end

--- An allocation with its job and with both forms of its resources.
---@param db server.Db
---@param alloc table
---@param identities table<string, string>? for its node
---@return any
function allocs.whole(db, alloc, identities)
  local fields = allocs.shown_fields(alloc.packed)
  fields.SignedIdentities = identities
  fields.Job = codec.raw(assert(state.jobs.version(db, alloc.Namespace, alloc.JobID, alloc.JobIndex)))
  return codec.raw(alloc.packed, fields)
end

return allocs
