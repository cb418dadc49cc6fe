--- Random jobs through random updates, failures, drains and disconnects. SEED=N runs one seed.
local World = require("tests.lib.world")
local duration = require("util.duration")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

local NODES, JOBS, STEPS = { "a", "b", "c", "d" }, { "web", "api", "sum", "logs" }, 60
local TYPES = { web = "service", api = "service", sum = "batch", logs = "system" }

local function pick(list)
  return list[math.random(math.max(#list, 1))]
end

local function random_job(id)
  local job =
    { type = TYPES[id], code = math.random(0, 2), tweak = math.random(0, 1), memory = pick({ 100, 150 }) }
  job.count = job.type == "system" and 1 or math.random(0, 5)
  if job.type ~= "batch" then
    job["update.max_parallel"] = math.random(0, 2)
    if job["update.max_parallel"] > 0 and job.count > 0 then
      job["update.canary"], job["update.auto_revert"] = pick({ 0, 0, 1, 2 }), pick({ "true", "false" })
    end
  end
  if job.type == "service" then
    job["overlap.enabled"] = ({ "true", "true", "false" })[math.random(6)]
  end
  if job.type ~= "system" then
    job["reschedule.unlimited"], job["reschedule.attempts"], job["reschedule.interval"] = "true", 0, "0s"
  end
  if math.random(2) == 1 then
    job["disconnect.lost_after"], job["disconnect.replace"] =
      pick({ "2m", "1h" }), pick({ "true", "true", "false" })
    job["disconnect.reconcile"] =
      pick({ "keep_original", "keep_replacement", "best_score", "longest_running" })
  elseif job.type ~= "system" and math.random(4) == 1 then
    job["disconnect.stop_on_client_after"] = "1m"
  end
  return job
end

local function all_allocs(world)
  local allocs = {}
  for _, id in ipairs(JOBS) do
    tables.extend(allocs, world:allocs(id))
  end
  return allocs
end

local function some_live(world)
  return pick(tables.filter(all_allocs(world), state.allocs.is_live))
end

local function obey_some(world)
  for _, alloc in ipairs(all_allocs(world)) do
    if math.random(4) > 1 then
      world:obey(alloc, math.random(4) > 1 or nil)
    end
  end
end

local function register_one(world)
  local id = pick(JOBS)
  assert(world:register(id, random_job(id)))
end

local function on_deployment(method, fields)
  return function(world)
    local deployment = world:deployment(pick(JOBS))
    return deployment and world:write(method, tables.merge(fields, { DeploymentID = deployment.ID }))
  end
end

local function on_node(method, fields)
  return function(world)
    return world:write(method, tables.merge(fields, { NodeID = World.node_id(pick(NODES)) }))
  end
end

local ACTIONS = {
  obey_some,
  obey_some,
  obey_some,
  obey_some,
  register_one,
  register_one,
  register_one,
  on_deployment("Deployment.Promote", { All = true }),
  on_deployment("Deployment.Pause", { Pause = true }),
  on_deployment("Deployment.Pause", { Pause = false }),
  on_node("Node.UpdateDrain", { DrainStrategy = { Deadline = 5 * duration.MINUTE } }),
  on_node("Node.UpdateDrain", { DrainStrategy = { Deadline = 20 * duration.MINUTE, Overlap = true } }),
  on_node("Node.UpdateDrain", { MarkEligible = true }),
  on_node("Node.UpdateDrain", { MarkEligible = true }),
  function(world)
    world:rebalance({ JobID = ({ "web", "api" })[math.random(3)] })
  end,
  function(world)
    world:write("Job.Deregister", { JobID = pick(JOBS), Purge = math.random(2) == 1 })
  end,
  function(world)
    local alloc = some_live(world)
    return alloc and world:report(alloc, "failed", false)
  end,
  function(world)
    local alloc = some_live(world)
    if alloc then
      world:write("Alloc.Stop", { AllocID = alloc.ID, Reschedule = alloc.JobType == "batch" })
    end
    return alloc and alloc.JobType == "system" and world:write("Job.Evaluate", { JobID = alloc.JobID })
  end,
  function(world)
    world:set_node(pick(NODES), "down")
  end,
  function(world)
    world:set_node(pick(NODES), "ready")
  end,
  function(world)
    world:set_node(pick(NODES), "ready")
  end,
  function(world)
    world:wait(pick({ 20, 90, 700 }) * duration.SECOND)
  end,
  function(world)
    world:write("Leader.Collect", { Phase = "jobs", Force = math.random(4) == 1 })
  end,
}

local function head_of(world, id)
  return world:look(state.jobs.head, "default", id)
end

local function check_capacity(world)
  local used = {}
  for _, alloc in ipairs(all_allocs(world)) do
    assert(alloc.Holding or not state.allocs.is_live(alloc), "a live allocation holds nothing")
    assert(not (alloc.Holding and state.allocs.has_ended(alloc)), "an ended allocation holds resources")
    used[alloc.NodeID] = (used[alloc.NodeID] or 0) + (alloc.Holding and state.allocs.use(alloc).memory or 0)
    assert(used[alloc.NodeID] <= World.MEMORY, "a node is over capacity")
  end
end

--- A quota that never binds, so that only its counting is tried.
local function give_quota(world)
  assert(world:write("Quota.UpsertQuotaSpecs", { Quotas = { { Name = "q" } } }))
  assert(world:write("Namespace.UpsertNamespaces", { Namespaces = { { Name = "default", Quota = "q" } } }))
end

local function check_ledger(world)
  local ledger = require("server.quotas.ledger")
  local kept = world:look(ledger.all, "q").default
  test.equal(
    kept and kept.Pools,
    kept and world:look(ledger.take_stock, "default").Pools,
    "the quota's ledger"
  )
end

local function check_counters(world, id)
  local head, want = head_of(world, id), { Starting = 0, Running = 0, Unknown = 0, Live = 0 }
  for _, alloc in ipairs(head and world:allocs(id) or {}) do
    local counter = ({ pending = "Starting", running = "Running", unknown = "Unknown" })[alloc.ClientStatus]
    if counter and alloc.JobCreateIndex == head.CreateIndex then
      want[counter], want.Live = want[counter] + 1, want.Live + (alloc.DesiredStatus == "run" and 1 or 0)
    end
  end
  if head then
    local summary =
      world:look(require("server.db").get_as, state.keys.summaries("default", id), "StoredSummary")
    local got = summary.Summary.g
    test.equal(
      { Starting = got.Starting, Running = got.Running, Unknown = got.Unknown, Live = summary.Live },
      want,
      id
    )
  end
end

--- Of those that a deployment has stopped to update, at most max_parallel lack a healthy successor.
local function check_max_parallel(world, id)
  local deployment, allocs, unproven = world:deployment(id), world:allocs(id), 0
  if not deployment or deployment.Status ~= "running" then
    return
  end
  for _, alloc in ipairs(allocs) do
    local successor = tables.find(allocs, "ID", alloc.NextAllocation)
    local updated = successor
      and successor.DeploymentID == deployment.ID
      and successor.CreateIndex >= deployment.CreateIndex
    if updated and alloc.packed:find("being updated", 1, true) and state.allocs.is_live(successor) then
      unproven = unproven + ((successor.DeploymentStatus or {}).Healthy and 0 or 1)
    end
  end
  local most = world:look(state.jobs.decode, head_of(world, id)).TaskGroups[1].Update.MaxParallel
  assert(unproven <= most, ("%s has %d updates in flight"):format(id, unproven))
end

--- An open move has its old copy, and at most one replacement, elsewhere. A group has one of those at a time.
local function check_moves(world, id)
  local allocs, starting = world:allocs(id), 0
  for _, move in ipairs(world:moves(id)) do
    local old, new = tables.find(allocs, "ID", move.AllocID), tables.find(allocs, "ID", move.ReplacementID)
    if move.Status == "starting" then
      starting = starting + 1
      assert(
        state.allocs.is_live(old) and state.allocs.is_live(new) and old.NodeID ~= new.NodeID,
        "a move is astray"
      )
    elseif move.Status == "waiting" then
      assert(state.allocs.is_live(old) and not new, "a waiting move is astray")
    end
  end
  assert(starting <= 1, ("%s has %d moves in flight"):format(id, starting))
end

local function check_second_reconcile(world, id)
  local planner = require("server.planner")
  local head = head_of(world, id)
  if not head or world:look(state.evals.blocked, "default", id) then
    return
  end
  local ticket =
    { ID = "again", Namespace = "default", JobID = id, Priority = 50, TriggeredBy = "deployment-watcher" }
  local _, annotations = assert(planner.carry_out(
    function()
      return world:look(planner.read, "default", id)
    end,
    ticket,
    function(method, request)
      return world:write(method, request)
    end,
    true
  ))
  for kind in pairs(annotations.DesiredTGUpdates.g or {}) do
    assert(kind == "Ignore", ("a second reconcile of %s has %s"):format(id, kind))
  end
end

--- Heals everything, gives each job a version that can succeed, and checks that exactly it runs.
local function check_convergence(world)
  for _, name in ipairs(NODES) do
    world:set_node(name, "ready")
    assert(world:write("Node.UpdateDrain", { NodeID = World.node_id(name), MarkEligible = true }))
  end
  local function settle(rounds)
    for _ = 1, rounds do
      for _, alloc in ipairs(all_allocs(world)) do
        world:obey(alloc, true)
      end
      world:schedule()
      for _, id in ipairs(JOBS) do
        local deployment = world:deployment(id)
        if deployment and state.deployments.is_active(deployment) then
          world:write("Deployment.Pause", { DeploymentID = deployment.ID })
          world:write("Deployment.Promote", { DeploymentID = deployment.ID, All = true })
        end
      end
      world:wait(4 * duration.MINUTE)
    end
  end
  local function check(id, exact)
    local head, names = head_of(world, id), {}
    local group = head and not head.Stop and world:look(state.jobs.decode, head).TaskGroups[1]
    local deployment = world:deployment(id)
    if not exact and group and (head.Type ~= "service" or deployment and deployment.Status == "failed") then
      return -- what has failed, finished or been drained is not meant to come back
    end
    for _, alloc in ipairs(tables.filter(world:allocs(id), state.allocs.is_live)) do
      test.equal({ alloc.ClientStatus, alloc.JobIndex }, { "running", head.JobModifyIndex }, alloc.Name)
      local name = head.Type == "system" and alloc.NodeID or alloc.Name
      assert(not names[name], name .. " runs twice")
      names[name] = true
    end
    test.equal(#tables.keys(names), not group and 0 or head.Type == "system" and #NODES or group.Count, id)
    assert(not world:look(require("server.db").has_any, state.keys.open_moves()), "a move is still open")
    assert(not deployment or not state.deployments.is_active(deployment), id .. " is still deploying")
  end
  settle(20)
  for _, id in ipairs(JOBS) do
    check(id, false)
    assert(world:register(id, tables.merge(random_job(id), { code = 9, memory = 100 })))
  end
  settle(10)
  for _, id in ipairs(JOBS) do
    check(id, true)
  end
end

local function describe(world)
  for _, id in ipairs(JOBS) do
    local head, deployment = head_of(world, id) or {}, world:deployment(id) or {}
    print(
      ("# %s v%s: deployment of v%s %s %s"):format(
        id,
        head.Version,
        deployment.JobVersion,
        deployment.Status,
        test.show(deployment.TaskGroups)
      )
    )
    for _, alloc in ipairs(world:allocs(id)) do
      local node = world:node(world.names[alloc.NodeID])
      local facts = {
        alloc.ID:sub(1, 8),
        alloc.Name,
        "v" .. alloc.JobVersion,
        node.Name,
        node.Status,
        alloc.DesiredStatus,
        alloc.ClientStatus,
      }
      print(
        ("#   %s %s next %s"):format(
          table.concat(facts, " "),
          test.show(alloc.DesiredTransition),
          alloc.NextAllocation:sub(1, 8)
        )
      )
    end
  end
end

local function run(seed)
  math.randomseed(seed)
  local world <close> = World.new()
  local _ <close> = setmetatable({}, {
    __close = function(_, failure)
      return failure and describe(world)
    end,
  })
  for _, name in ipairs(NODES) do
    world:add_node(name)
  end
  for step = 1, STEPS do
    if step == seed then
      give_quota(world)
    end
    pick(ACTIONS)(world)
    if math.random(5) > 1 then
      world:schedule()
      for _, id in ipairs(JOBS) do
        check_max_parallel(world, id)
        check_moves(world, id)
        check_second_reconcile(world, id)
      end
    end
    check_capacity(world)
    check_ledger(world)
    for _, id in ipairs(JOBS) do
      check_counters(world, id)
    end
  end
  check_convergence(world)
end

test.case("the invariants hold at each step, and the cluster converges", function()
  local only = math.tointeger(tonumber(os.getenv("SEED") or ""))
  for seed = only or 1, only or tonumber(os.getenv("SEEDS") or "") or 60 do
    local ok, problem = require("async").try(run, seed)
    assert(ok, ("seed %d: %s"):format(seed, ok or problem:match("[^\n]*")))
  end
end, 600)

return test.run()
