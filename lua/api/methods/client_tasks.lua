--- Measuring, signalling, restarting and collecting allocations, answered by their node.
local api = require("api")
local with_allocation = require("client.handler")
require("schema.client_stats")
require("schema.service")

local ALLOC_ID, NODE_ID =
  { "AllocID", "string" }, { "NodeID", "string", doc = "Else the agent that is asked." }

---@param ok true?
---@param problem string?
---@param status integer?
---@return table?, string?, integer?
local function done(ok, problem, status)
  return ok and {}, problem, status
end

api.method("ClientStats.Stats", {
  doc = "Measures a node's CPU, memory and disks.",
  route = "GET /v1/client/stats",
  query = { node_id = "NodeID" },
  request = { NODE_ID },
  reply = { { "HostStats", "?HostStats" } },
  result = "HostStats",
  allow = { node = "read" },
  node = function(_, ctx)
    return { HostStats = require("client.stats").host(ctx.client, true) }
  end,
})

api.method("Allocations.Stats", {
  doc = "Measures the CPU and memory that an allocation's tasks use.",
  server_name = "ClientAllocations.Stats",
  route = "GET /v1/client/allocation/{AllocID}/stats",
  query = { task = "Task" },
  request = { ALLOC_ID, { "Task", "string", doc = "Only this one." } },
  reply = { { "Stats", "?AllocResourceUsage" } },
  result = "Stats",
  allow = { namespace = "read-job", of = "alloc" },
  node = with_allocation({}, function(runner, request)
    return { Stats = require("client.stats").allocation(runner, request.Task, true) }
  end),
})

api.method("Allocations.Checks", {
  doc = "The latest result of each of an allocation's checks.",
  server_name = "ClientAllocations.Checks",
  route = { "GET /v1/client/allocation/{AllocID}/checks", "GET /v1/allocation/{AllocID}/checks" },
  request = { ALLOC_ID },
  reply = { { "Results", "map[CheckResult]" } },
  result = "Results",
  allow = { namespace = "read-job", of = "alloc" },
  node = with_allocation({}, function(runner)
    return { Results = runner.checks and runner.checks.results or {} }
  end),
})

api.method("Allocations.Signal", {
  doc = "Sends a signal to a task, or to all of an allocation's that run.",
  server_name = "ClientAllocations.Signal",
  route = "PUT /v1/client/allocation/{AllocID}/signal",
  request = {
    ALLOC_ID,
    { "Task", "string" },
    { "Signal", "string", doc = "Such as SIGHUP; SIGKILL if empty." },
  },
  reply = {},
  allow = { namespace = "alloc-lifecycle", of = "alloc" },
  node = with_allocation({}, function(runner, request)
    return done(require("client.control").signal(runner, request.Task, request.Signal))
  end),
})

api.method("Allocations.Restart", {
  doc = "Restarts a task, or all of an allocation's that run. The restart policy does not count it.",
  server_name = "ClientAllocations.Restart",
  route = "PUT /v1/client/allocation/{AllocID}/restart",
  request = {
    ALLOC_ID,
    { "TaskName", "string" },
    { "AllTasks", "bool", doc = "Also those that have finished." },
    { "NoShutdownDelay", "bool", omitempty = true },
  },
  reply = {},
  allow = { namespace = "alloc-lifecycle", of = "alloc" },
  node = with_allocation({}, function(runner, request)
    return done(
      require("client.control").restart(runner, request.TaskName, request.AllTasks, request.NoShutdownDelay)
    )
  end),
})

api.method("Allocations.GarbageCollect", {
  doc = "Removes the files of an allocation that is over.",
  server_name = "ClientAllocations.GarbageCollect",
  route = { "GET /v1/client/allocation/{AllocID}/gc", "PUT /v1/client/allocation/{AllocID}/gc" },
  request = { ALLOC_ID },
  allow = { namespace = "submit-job gc-allocation", of = "alloc" },
  node = function(request, ctx)
    local runner = ctx.client.allocs[request.AllocID]
    if not runner or not runner:is_over() then
      return nil, "No such allocation on client, or allocation not eligible for GC"
    end
    ctx.client.collector:collect(runner, "an operator asked for it")
    return {}
  end,
})

api.method("Allocations.GarbageCollectAll", {
  doc = "Removes the files of all the allocations of a node that are over.",
  server_name = "ClientAllocations.GarbageCollectAll",
  route = { "GET /v1/client/gc", "PUT /v1/client/gc" },
  query = { node_id = "NodeID" },
  request = { NODE_ID },
  allow = { node = "write" },
  node = function(_, ctx)
    ctx.client.collector:collect_all("an operator asked for it")
    return {}
  end,
})
