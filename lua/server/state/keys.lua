--- The tables of the store. Each is a function from the parts of a key to the key, or from its
--- first parts to a prefix. This is a stored format: a number, once used, keeps its meaning.
--- Nothing is ever written to table 255.
local stored = require("core.replica").keys

--- An "age" is a record's CreateIndex and ID, so that keys sort from old to new.
---@class state.keys
local keys = {
  cluster = stored(1), -- name: settings, and rows that only serve to be watched
  namespaces = stored(2), -- name: Namespace
  node_pools = stored(3), -- name: NodePool
  nodes = stored(4), -- ID: StoredNode
  node_secrets = stored(5), -- secret: node ID
  PLACE = 6, -- and 7: the placer's node profiles and usage
  jobs = stored(8), -- namespace, ID: JobHead
  job_versions = stored(9), -- namespace, ID, JobModifyIndex: Job
  submissions = stored(10), -- namespace, ID, JobModifyIndex: JobSubmission
  summaries = stored(11), -- namespace, ID: StoredSummary
  scaling_events = stored(12), -- namespace, ID: events by group
  evals = stored(13), -- age: StoredEvaluation
  eval_ages = stored(14), -- ID: age
  job_evals = stored(15), -- namespace, job, age
  open_evals = stored(16), -- namespace, job, ID: those that are pending or blocked
  eval_queue = stored(17), -- index when queued, ID: EvalTicket
  blocked_evals = stored(18), -- namespace, job: EvalTicket
  allocs = stored(19), -- age: StoredAllocation
  alloc_ages = stored(20), -- ID: age
  job_allocs = stored(21), -- namespace, job, age
  node_allocs = stored(22), -- node, ID: AllocModifyIndex; node alone: the last removal
  deployments = stored(23), -- age: Deployment
  deployment_ages = stored(24), -- ID: age
  job_deployments = stored(25), -- namespace, job, age
  timers = stored(26), -- time, kind, ID
  system_jobs = stored(27), -- namespace, ID: those that are not stopped
  draining = stored(28), -- node: "overlap", if its drain does
  services = stored(29), -- namespace, name, ID: ServiceRegistration
  service_names = stored(30), -- namespace, ID: name
  next_launches = stored(40), -- namespace, job: a periodic job's next time
  open_children = stored(41), -- namespace, job: launched jobs that are not dead
  dispatch_tokens = stored(42), -- namespace, parent, digest of an idempotency token: the child's ID
  scaling_policies = stored(43), -- ID: ScalingPolicy
  job_policies = stored(44), -- namespace, job, ID
  recommendations = stored(45), -- ID: Recommendation
  job_recommendations = stored(46), -- namespace, job, ID
  version_tags = stored(47), -- namespace, job, JobModifyIndex: the tag's name
  acl_policies = stored(50), -- name: ACLPolicy
  workload_policies = stored(51), -- namespace, name: the name of a policy that is attached there
  acl_roles = stored(52), -- ID: ACLRole
  role_names = stored(53), -- name: ID
  acl_tokens = stored(54), -- accessor: ACLToken
  token_secrets = stored(55), -- digest of a secret: accessor
  token_ages = stored(56), -- CreateIndex, accessor: accessor
  one_time_tokens = stored(57), -- accessor: OneTimeToken
  one_time_secrets = stored(58), -- digest of a secret: accessor
  auth_methods = stored(60), -- name: ACLAuthMethod
  binding_rules = stored(61), -- ID: ACLBindingRule
  method_rules = stored(62), -- method, ID: ID
  root_keys = stored(65), -- ID: StoredRootKey
  active_root_key = stored(66), -- one row: the key's ID
  variables = stored(67), -- namespace, path: StoredVariable
  lock_deadlines = stored(68), -- namespace, path: when a variable's lock runs out
  events = stored(70), -- index: the rows that a write changed
  event_pasts = stored(71), -- a row's key, the index that replaced it: its old value
  event_marks = stored(72), -- "dropped": an index; "paused"; "hold", reader: the index that it has reached
  sinks = stored(73), -- name: Sink
  sink_states = stored(74), -- name: SinkState
  scripts = stored(75), -- name: Script
  script_versions = stored(76), -- name, version: Script
  script_failures = stored(77), -- name: ScriptHealth
  script_logs = stored(78), -- name, number: ScriptLine
  gated_deployments = stored(79), -- ID: the index at which its automatic promotion began to wait for scripts
  host_volumes = stored(80), -- namespace, ID: StoredHostVolume
  volume_offers = stored(81), -- name, node: what a job can have of that host volume
  volume_slots = stored(82), -- "node", node, name: HostVolumeSlot; "underway", namespace, ID; "contact", node
  volume_users = stored(83), -- name, kind of use, node, allocation
  volume_claims = stored(84), -- namespace, job, digest of group and name, node: StoredVolumeClaim
  csi_plugins = stored(85), -- ID: StoredCSIPlugin
  csi_instances = stored(86), -- plugin, "controller" or "node", node: CSIInfo; plugin, "load", node: its volumes
  csi_jobs = stored(87), -- namespace, job: CSIPluginRunner
  csi_volumes = stored(88), -- namespace, ID: StoredCSIVolume
  csi_plugin_volumes = stored(89), -- plugin, digest of external ID, namespace, volume
  csi_claims = stored(90), -- namespace, volume, allocation: StoredCSIClaim
  csi_node_claims = stored(91), -- node, plugin, namespace, volume, allocation
  csi_unfinished = stored(92), -- namespace, volume, allocation: being released; without that, being deleted
  utilization = stored(93), -- time: UtilizationSnapshot
  draining_jobs = stored(94), -- namespace, job: it may have allocations that wait to leave a draining node
  tidy_jobs = stored(95), -- namespace, job: how it stood when the collector last found nothing to wait for
  swept_jobs = stored(96), -- namespace, job: the collector visits it, as it does all but those that only wait
  holds = stored(105), -- namespace, job: JobHold
  awaited = stored(106), -- namespace, job: AwaitedJob
  dependents = stored(107), -- namespace, job, place: the ID of a job that waits for it
  queues = stored(108), -- namespace, name: Queue
  queue_lines = stored(109), -- namespace, queue, "r" if it runs or "w" if it waits with its place: a job's ID
  moves = stored(115), -- namespace, job, allocation: Move
  open_moves = stored(116), -- namespace, job, allocation
  restart_turns = stored(117), -- namespace, job, allocation: RestartTurn
  quotas = stored(120), -- name: QuotaSpec
  quota_ledgers = stored(121), -- quota, namespace: QuotaLedger
  snapshot_schedule = stored(122), -- "schedule": SnapshotSchedule
  service_health = stored(123), -- namespace, name, ID: ServiceHealth, of an instance that has checks
}

local last_number, last_text

--- A number as a key part that sorts. A write asks for its own index over and over.
---@param number integer
---@return string
function keys.number(number)
  if number ~= last_number then
    last_number, last_text = number, ("%016x"):format(number)
  end
  return last_text
end

---@param key string
---@return string
function keys.last_part(key)
  return key:match("\0([^\0]*)\0$") or key:sub(2, -2)
end

return keys
