-- The routes that dashboards use: totals, pages and recent events.
local async = require("async")
local cluster = require("tests.lib.cluster")
local tables = require("util.tables")
local test = require("tests.lib.test")

local NO_RETRY = cluster.block("restart", "attempts = 0")
  .. cluster.block("reschedule", "attempts = 0", "unlimited = false")

local function column(list, field)
  return tables.map(list, function(item)
    return item[field]
  end)
end

--- All of a list, two at a time.
local function walk(call, request)
  local all, token = {}, ""
  repeat
    local page, meta = assert(call(tables.merge(request, { PerPage = 2, NextToken = token })))
    assert(#page <= 2, "a page is too long")
    tables.extend(all, page)
    token = meta.NextToken
  until (token or "") == ""
  return all
end

test.case("totals, pages and events tell what there is, to those who may see it", function()
  cluster.only_drover("Nomad lacks these routes")
  local agent = cluster.single({ acl = true })
  local client = agent.client
  agent:put("/v1/namespace/team", { Name = "team" })
  agent:run(cluster.job("web", cluster.group("g", "count = 3", cluster.task("t"))))
  local node = agent:wait_allocs("web", "running", 3)[1].NodeID
  agent:run(
    cluster.job("broken", 'type = "batch"', cluster.group("g", NO_RETRY, cluster.task("t", "exit 7")))
  )
  agent:wait_allocs("broken", "failed", 1)
  local huge = cluster.task("t", nil, cluster.block("resources", "memory = 999999"))
  agent:run(cluster.job("huge", 'namespace = "team"', cluster.group("g", "count = 2", huge)))

  local jobs = test.wait_for("the blocked job", function()
    local totals = agent:get("/v1/totals/jobs?namespace=*")
    return tables.find(totals.Problems, "Kind", "blocked") and totals
  end)
  test.equal({ jobs.Total, jobs.Blocked, jobs.ByType }, { 3, 1, { service = 2, batch = 1 } })
  test.equal({ jobs.Allocations.Running, jobs.Allocations.Failed, jobs.Allocations.Queued }, { 3, 1, 2 })
  local blocked, failed =
    tables.find(jobs.Problems, "Name", "huge"), tables.find(jobs.Problems, "Name", "broken")
  test.equal({ blocked.Count, blocked.FailedTGAllocs.g.DimensionExhausted }, { 2, { memory = 1 } })
  test.equal({ failed.Kind, failed.Count, failed.Message }, { "failed", 1, "t: Exit Code: 7" })
  test.equal(agent:get("/v1/totals/jobs").Total, 2)

  local nodes, meta = assert(client.Totals.Nodes({}))
  test.equal({ nodes.ByStatus, nodes.Capacity.MemoryMB }, { { ready = 1 }, 4096 })
  test.equal(nodes.Used, { CPU = 60, MemoryMB = 96, DiskMB = 900 })
  local outline = agent:get("/v1/browse/nodes?allocs=true")[1]
  test.equal({ outline.Used, outline.Allocations }, { nodes.Used, 3 })
  test.equal(column(outline.Allocs, "JobID"), { "web", "web", "web" })
  test.equal(#agent:get("/v1/browse/nodes?search=" .. agent.name:upper()), 1)
  test.equal(#agent:get("/v1/browse/nodes?status=ineligible"), 0)

  local everything = column(walk(client.Browse.Allocations, { Namespace = "*" }), "ID")
  test.equal(everything, column(agent:get("/v1/allocations?reverse=true"), "ID"))
  test.equal(column(walk(client.Browse.Allocations, { NodeID = node }), "ID"), everything)
  test.equal(
    column(walk(client.Browse.Allocations, { JobID = "web" }), "ID"),
    { table.unpack(everything, 2) }
  )
  test.equal(column(agent:get("/v1/browse/allocations?status=failed"), "ID"), { failed.ID })
  test.equal(column(agent:get("/v1/browse/allocations?search=WEB.g%5B1"), "Name"), { "web.g[1]" })
  test.equal(column(walk(client.Browse.Jobs, { Namespace = "*" }), "ID"), { "broken", "web", "huge" })
  test.equal(column(agent:get("/v1/browse/jobs?type=service&search=E"), "ID"), { "web" })
  test.equal(column(agent:get("/v1/browse/evaluations?namespace=*&status=blocked"), "ID"), { blocked.ID })
  test.equal(column(agent:get("/v1/browse/deployments?job=web"), "JobID"), { "web" })
  test.equal(select(3, client.Browse.Jobs({ PerPage = 1001 })), 400)

  local events = agent:get("/v1/browse/events?namespace=*")
  test.equal(tables.find(events, "Key", failed.ID).Message, "t: Exit Code: 7")
  test.equal(tables.find(events, "Key", node).Status, "ready")

  local token = agent:grant('namespace "team" { policy = "read" }')
  local limited = { Namespace = "*", AuthToken = token }
  test.equal(column(assert(client.Totals.Jobs(limited)).Problems, "Name"), { "huge" })
  test.equal(assert(client.Totals.Jobs(limited)).Total, 1)
  test.equal(#assert(client.Browse.Allocations(tables.merge(limited, { NodeID = node }))), 0)
  test.equal(tables.set(column(assert(client.Browse.Events(limited)), "Namespace")), { team = true })
  local of_nodes = { Allocs = true, AuthToken = agent:grant('node { policy = "read" }') }
  test.equal(#(assert(client.Browse.Nodes(of_nodes))[1].Allocs or {}), 0)

  async.spawn(client.Node.UpdateEligibility, { NodeID = node, Eligibility = "ineligible" })
  while nodes.Ineligible == 0 do
    nodes, meta = assert(client.Totals.Nodes({ MinQueryIndex = meta.Index }))
  end
  test.equal(#agent:get("/v1/browse/nodes?status=ineligible"), 1)

  local names = { "a-9", "A-10", "a 11", "b" }
  local fleet <close> = require("tests.bench.fleet").register(#names, function(number)
    return { name = names[#names + 1 - number], cores = 1, memory_mb = 1024 }
  end, agent.ip)
  table.insert(names, 4, agent.name)
  test.equal(column(walk(client.Browse.Nodes, {}), "Name"), names)
  test.equal(assert(client.Totals.Nodes({})).Capacity.MemoryMB, 4096 + #fleet.members * 1024)
end)

return test.run()
