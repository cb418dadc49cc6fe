--- The topics of events. A topic names a table of the store, and every change to a row of that table is
--- then an event: no handler has to emit one.
local codec = require("core.codec")
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")

--- Reads any row of a table with a topic, or of one in `KEPT`, as it was at the event.
---@alias events.Past fun(key: string): string?

---@class events.Topic
---@field name string
---@field rows fun(): string its table; each row is a packed record
---@field key string the field of a row that is the event's Key
---@field filter_keys string[]? further fields that a subscription can name
---@field namespaced boolean? a row has a Namespace
---@field allow "management"|acl.Rule who may subscribe
---@field changed string|fun(old: string?, new: string): string|false the Type, or none, when a row is added or changed
---@field removed string? the Type when a row is deleted. Without one that is no event, and rows must have a ModifyIndex.
---@field causes table<string, string|false>? the Type, or none, when a certain method makes the change
---@field record string that the payload is shown as; its secret fields are left out
---@field module string that declares the record, and any that `show` uses
---@field field string? the payload's one field, if that is not the topic's name
---@field show (fun(packed: string, past: events.Past): any)? makes the record from a row that is not quite one
---@field marks_removal boolean? the payload of a deletion also has `Deleted`

local READ_JOB = { namespace = "read-job" }
local HOLD_TYPES = { dependencies = "JobWaiting", queued = "JobQueued", released = "JobReleased" }

---@param old string?
---@param new string
---@param field string
---@return boolean
local function differs(old, new, field)
  return (old and codec.field(old, field)) ~= codec.field(new, field)
end

--- In Nomad, whatever a write changes takes its Type from that write.
---@param more table<string, string|false>
---@return table<string, string|false>
local function scheduling_causes(more)
  return setmetatable(more, {
    __index = {
      ["Alloc.Stop"] = "AllocationUpdateDesiredStatus",
      ["Deployment.Fail"] = "DeploymentStatusUpdate",
      ["Deployment.Pause"] = "DeploymentStatusUpdate",
      ["Deployment.Promote"] = "DeploymentPromotion",
      ["Deployment.SetAllocHealth"] = "DeploymentAllocHealth",
      ["Leader.ApplyPlan"] = "PlanResult",
      ["Node.UpdateAlloc"] = "AllocationUpdated",
    },
  })
end

---@type events.Topic[]
local DECLARED = {
  {
    name = "Job",
    rows = keys.jobs,
    key = "ID",
    namespaced = true,
    allow = READ_JOB,
    changed = function(old, new)
      return differs(old, new, "JobModifyIndex") and "JobRegistered" or "EvaluationUpdated"
    end,
    removed = "JobDeregistered",
    causes = scheduling_causes({
      ["Job.Deregister"] = "JobDeregistered",
      ["Job.Stable"] = false,
      ["Job.TagVersion"] = false,
      ["Leader.Collect"] = "JobBatchDeregistered",
    }),
    record = "Job",
    module = "server.state.jobs",
    marks_removal = true,
    show = function(packed, past)
      local head = assert(schema.type("JobHead"):unpack(packed))
      local version = past(keys.job_versions(head.Namespace, head.ID, keys.number(head.JobModifyIndex)))
      return codec.raw(assert(version), { Status = head.Status, ModifyIndex = head.ModifyIndex })
    end,
  },
  {
    name = "Allocation",
    rows = keys.allocs,
    key = "ID",
    filter_keys = { "JobID", "DeploymentID" },
    namespaced = true,
    allow = READ_JOB,
    changed = "AllocationUpdateDesiredStatus",
    causes = scheduling_causes({}),
    record = "Allocation",
    module = "schema.allocation",
    show = function(packed)
      return codec.raw(packed, state.allocs.shown_fields(packed))
    end,
  },
  {
    name = "Evaluation",
    rows = keys.evals,
    key = "ID",
    filter_keys = { "JobID", "DeploymentID" },
    namespaced = true,
    allow = READ_JOB,
    changed = "EvaluationUpdated",
    causes = scheduling_causes({
      ["Job.Deregister"] = "JobDeregistered",
      ["Job.Revert"] = "JobRegistered",
      ["Job.Store"] = "JobRegistered",
      -- One write holds a plan and the end of its evaluation, and it is the end that readers wait for.
      ["Leader.ApplyPlan"] = "EvaluationUpdated",
      ["Node.UpdateAlloc"] = "EvaluationUpdated",
    }),
    record = "Evaluation",
    module = "schema.evaluation",
  },
  {
    name = "Deployment",
    rows = keys.deployments,
    key = "ID",
    filter_keys = { "JobID" },
    namespaced = true,
    allow = READ_JOB,
    changed = "DeploymentStatusUpdate",
    causes = scheduling_causes({}),
    record = "Deployment",
    module = "schema.deployment",
  },
  {
    name = "JobHold",
    rows = keys.holds,
    key = "JobID",
    filter_keys = { "Queue" },
    namespaced = true,
    allow = READ_JOB,
    changed = function(_, new)
      local hold = assert(schema.type("JobHold"):unpack(new))
      return require("policies.order.dependency").cause(hold) and "JobDependencyFailed"
        or HOLD_TYPES[hold.State]
    end,
    record = "JobHold",
    module = "schema.queue",
  },
  {
    name = "Queue",
    rows = keys.queues,
    key = "Name",
    namespaced = true,
    allow = READ_JOB,
    changed = "QueueUpdated",
    removed = "QueueDeleted",
    record = "Queue",
    module = "schema.queue",
  },
  {
    name = "Move",
    rows = keys.moves,
    key = "AllocID",
    filter_keys = { "JobID", "FromNodeID" },
    namespaced = true,
    allow = READ_JOB,
    changed = "MoveUpdated",
    record = "Move",
    module = "schema.move",
  },
  {
    name = "RestartTurn",
    rows = keys.restart_turns,
    key = "AllocID",
    filter_keys = { "JobID" },
    namespaced = true,
    allow = READ_JOB,
    changed = "RestartTurnUpdated",
    removed = "RestartTurnEnded",
    record = "RestartTurn",
    module = "schema.move",
  },
  {
    name = "Service",
    rows = keys.services,
    key = "ID",
    filter_keys = { "JobID", "ServiceName" },
    namespaced = true,
    allow = READ_JOB,
    changed = "ServiceRegistration",
    removed = "ServiceDeregistration",
    record = "ServiceRegistration",
    module = "schema.service",
  },
  {
    name = "ServiceHealth",
    rows = keys.service_health,
    key = "ID",
    filter_keys = { "JobID", "ServiceName" },
    namespaced = true,
    allow = READ_JOB,
    changed = function(old, new)
      local Health = schema.type("ServiceHealth")
      local was, is = old and assert(Health:unpack(old)).Health, assert(Health:unpack(new)).Health
      return was == "success" and "ServiceUnhealthy"
        or was == "failure" and is == "success" and "ServiceHealthy"
    end,
    record = "ServiceHealth",
    module = "schema.service",
  },
  {
    name = "Snapshot",
    rows = keys.snapshot_schedule,
    key = "Server",
    allow = { operator = "read" },
    changed = function(old, new)
      return differs(old, new, "LastAttempt")
        and (codec.field(new, "LastError") and "SnapshotFailed" or "SnapshotSaved")
    end,
    record = "SnapshotSchedule",
    module = "schema.backup",
    field = "Schedule",
  },
  {
    name = "Node",
    rows = keys.nodes,
    key = "ID",
    allow = { node = "read" },
    changed = function(old, new)
      return differs(old, new, "DrainStrategy") and "NodeDrain" or "NodeStreamEvent"
    end,
    removed = "NodeDeregistration",
    causes = {
      ["Node.SetSigningKey"] = false,
      ["Node.Store"] = "NodeRegistration",
      ["Node.UpdateDrain"] = "NodeDrain",
      ["Node.UpdateEligibility"] = "NodeDrain",
    },
    record = "Node",
    module = "schema.node",
  },
  {
    name = "NodePool",
    rows = keys.node_pools,
    key = "Name",
    allow = "management",
    changed = "NodePoolUpserted",
    removed = "NodePoolDeleted",
    causes = { ["Leader.Establish"] = false },
    record = "NodePool",
    module = "schema.namespace",
  },
  {
    name = "Quota",
    rows = keys.quotas,
    key = "Name",
    allow = { quota = "read" },
    changed = "QuotaSpecUpserted",
    removed = "QuotaSpecDeleted",
    record = "QuotaSpec",
    module = "schema.quota",
  },
  {
    name = "HostVolume",
    rows = keys.host_volumes,
    key = "ID",
    filter_keys = { "Name", "PluginID" },
    namespaced = true,
    allow = { namespace = "host-volume-read" },
    changed = "HostVolumeRegistered",
    removed = "HostVolumeDeleted",
    record = "HostVolume",
    module = "schema.host_volume",
    field = "Volume",
  },
  {
    name = "CSIVolume",
    rows = keys.csi_volumes,
    key = "ID",
    filter_keys = { "Name", "PluginID" },
    namespaced = true,
    allow = { namespace = "csi-read-volume" },
    changed = function(old, new)
      return old and differs(old, new, "LastClaim") and "CSIVolumeClaim" or "CSIVolumeRegistered"
    end,
    removed = "CSIVolumeDeregistered",
    causes = { ["CSIVolume.MarkDeleting"] = false, ["CSIVolume.Surrender"] = "CSIVolumeClaim" },
    record = "CSIVolumeEvent",
    module = "server.state.csi_volumes",
    field = "Volume",
    show = function(packed)
      return require("server.state.csi_volumes").redact(schema.type("CSIVolumeEvent"):unpack(packed))
    end,
  },
  {
    name = "CSIPlugin",
    rows = keys.csi_plugins,
    key = "ID",
    allow = { plugin = "read" },
    changed = "NodeRegistration",
    removed = "CSIPluginDeleted",
    causes = { ["Job.Deregister"] = "JobDeregistered", ["Job.Store"] = "JobRegistered" },
    record = "CSIPlugin",
    module = "schema.csi",
    field = "Plugin",
  },
  {
    name = "ACLToken",
    rows = keys.acl_tokens,
    key = "AccessorID",
    allow = "management",
    changed = "ACLTokenUpserted",
    removed = "ACLTokenDeleted",
    record = "ACLToken",
    module = "schema.acl",
  },
  {
    name = "ACLPolicy",
    rows = keys.acl_policies,
    key = "Name",
    allow = "management",
    changed = "ACLPolicyUpserted",
    removed = "ACLPolicyDeleted",
    record = "ExplainedACLPolicy",
    module = "schema.acl",
  },
  {
    name = "ACLRole",
    rows = keys.acl_roles,
    key = "ID",
    filter_keys = { "Name" },
    allow = "management",
    changed = "ACLRoleUpserted",
    removed = "ACLRoleDeleted",
    record = "ACLRole",
    module = "schema.acl",
  },
  {
    name = "ACLAuthMethod",
    rows = keys.auth_methods,
    key = "Name",
    allow = "management",
    changed = "ACLAuthMethodUpserted",
    removed = "ACLAuthMethodDeleted",
    record = "ACLAuthMethod",
    module = "schema.login",
    field = "AuthMethod",
    show = function(packed)
      return require("acl.login.settings").redact(schema.type("ACLAuthMethod"):unpack(packed))
    end,
  },
  {
    name = "ACLBindingRule",
    rows = keys.binding_rules,
    key = "ID",
    filter_keys = { "AuthMethod" },
    allow = "management",
    changed = "ACLBindingRuleUpserted",
    removed = "ACLBindingRuleDeleted",
    record = "ACLBindingRule",
    module = "schema.login",
  },
  {
    name = "Sink",
    rows = keys.sinks,
    key = "Name",
    allow = "management",
    changed = "SinkRegistered",
    removed = "SinkDeregistered",
    record = "SinkStub",
    module = "schema.sink",
  },
  {
    name = "Script",
    rows = keys.scripts,
    key = "Name",
    allow = { operator = "read" },
    changed = "ScriptApplied",
    removed = "ScriptDeleted",
    record = "ScriptStub",
    module = "schema.script",
  },
  {
    name = "Script",
    rows = keys.script_failures,
    key = "Name",
    allow = { operator = "read" },
    changed = "ScriptFailed",
    record = "ScriptHealth",
    module = "schema.script",
    field = "Health",
  },
}

--- Tables whose changes are no events, but which a topic's `show` reads.
local KEPT = { keys.job_versions }

---@class events.topics
---@field by_name table<string, events.Topic>
---@field by_table table<integer, events.Topic|true> true for a table in `KEPT`
local topics = { by_name = {}, by_table = {} }

for _, topic in ipairs(DECLARED) do
  topics.by_name[topic.name], topics.by_table[topic.rows():byte()] = topic, topic
end
for _, rows in ipairs(KEPT) do
  topics.by_table[rows():byte()] = true
end

return topics
