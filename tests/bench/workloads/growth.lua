--- The server's processor time for seven kinds of work, in one cluster and in another in which everything
--- is ten times as large: 10,000 nodes, 100,000 allocations, and a job of 10,000 copies beside them.
local Servers = require("tests.bench.servers")
local copies = require("tests.bench.copies")
local json = require("json")
local measure = require("tests.bench.measure")
local tables = require("util.tables")
local usage = require("tests.bench.usage")

local NODES, COPIES = 1000, 100
local TIMED_JOBS, UPDATES, PAGES, DRAINS, ROUNDS = 50, 1000, 100, 5, 4

--- With no deployment, a change is done once it is planned.
local AT_ONCE = { Update = { MaxParallel = 0 } }

local function allocs_of(cluster, id)
  return assert(cluster.client.Job.Allocations({ JobID = id }))
end

local function live_allocs_of(cluster, id)
  return tables.filter(allocs_of(cluster, id), function(alloc)
    return alloc.DesiredStatus == "run"
  end)
end

local function await_evaluation(cluster, id)
  local index = 0
  repeat
    local eval, meta = assert(cluster.client.Eval.GetEval({ EvalID = id, MinQueryIndex = index }))
    assert(eval.Status == "pending" or eval.Status == "complete", "an evaluation is " .. eval.Status)
    index = meta.Index
  until eval.Status == "complete"
end

local function report_all(cluster, allocs, status)
  local by_node = {}
  for _, alloc in ipairs(allocs) do
    by_node[alloc.NodeID] = tables.extend(by_node[alloc.NodeID] or {}, { alloc.ID })
  end
  local nodes = tables.keys(by_node)
  measure.in_parallel(128, #nodes, function(number)
    cluster.nodes:report(nodes[number], by_node[nodes[number]], status)
  end)
end

local function drain(cluster, id)
  assert(cluster.client.Node.UpdateDrain({ NodeID = id, DrainSpec = { Deadline = -1 } }))
  cluster.agent:poll("the drain ended", function()
    return not assert(cluster.client.Node.GetNode({ NodeID = id })).Drain
  end)
  Servers.drain(cluster.agent)
end

--- Each has its key, what the cost is for, and a function that gives `timed` its count of those and the work.
--- Of several rounds the cheapest counts, since the server has periodic work too.
local STEPS = {}
local function step(key, label, run)
  STEPS[#STEPS + 1] = { key = key, label = label, run = run }
end

step("place", "a placement", function(cluster, timed)
  local jobs, last = math.min(TIMED_JOBS, cluster.size // 20), cluster.size // 10
  copies.place(cluster.agent, 1, last - jobs, COPIES, AT_ONCE)
  timed(jobs * COPIES, function()
    copies.place(cluster.agent, last - jobs + 1, last, COPIES, AT_ONCE)
  end)
  copies.verify_each(cluster.agent, cluster.nodes, last * COPIES, function() end)
end)

step("page", "an allocation on a page of 100", function(cluster, timed)
  local middle = allocs_of(cluster, "job-" .. cluster.size // 20)[1]
  local request = { PerPage = 100, NextToken = middle.CreateIndex .. "." .. middle.ID }
  timed(PAGES * 100, function()
    for _ = 1, PAGES do
      assert(#assert(cluster.client.Alloc.List(request)) == 100, "a page is not full")
    end
  end)
end)

step("drain", "an allocation that a drain moves", function(cluster, timed)
  local drained, held = {}, {}
  for number = 1, DRAINS do
    drained[allocs_of(cluster, "job-" .. number)[number].NodeID] = true
  end
  for id in pairs(drained) do
    tables.extend(held, (assert(cluster.client.Node.GetAllocs({ NodeID = id }))))
  end
  timed(#held, function()
    for id in pairs(drained) do
      drain(cluster, id)
    end
  end)
  for _, alloc in ipairs(held) do
    local old = assert(cluster.client.Alloc.GetAlloc({ AllocID = alloc.ID }))
    assert(old.DesiredStatus == "stop" and old.NextAllocation ~= "", alloc.Name .. " was not moved")
  end
  report_all(cluster, held, "complete")
  -- This one waits for health that nobody reports, so the steps that follow have a drain under way.
  local slow = live_allocs_of(cluster, "job-1")[1].NodeID
  assert(cluster.client.Node.UpdateDrain({ NodeID = slow, DrainSpec = { Deadline = 0 } }))
end)

step("change", "a copy of the large job, when one is added", function(cluster, timed)
  copies.place(cluster.agent, 0, 0, cluster.size, AT_ONCE)
  timed(cluster.size, function()
    local request = { JobID = "job-0", Count = cluster.size + 1, Target = { Group = "g" } }
    await_evaluation(cluster, assert(cluster.client.Job.Scale(request)).EvalID)
  end)
  cluster.large = live_allocs_of(cluster, "job-0")
  assert(#cluster.large == cluster.size + 1, "the copy was not added")
end)

step("update", "a status update in the large job", function(cluster, timed)
  local count = math.min(UPDATES, cluster.size) // ROUNDS
  for round = 0, ROUNDS - 1 do
    timed(count, function()
      measure.in_parallel(16, count, function(number)
        local alloc = cluster.large[round * count + number]
        cluster.nodes:report(alloc.NodeID, { alloc.ID }, "running")
      end)
    end)
  end
  local summary = assert(cluster.client.Job.Summary({ JobID = "job-0" }))
  assert(summary.Summary.g.Running == ROUNDS * count, "an update is not counted")
end)

step("collect", "an allocation of the large job that is collected", function(cluster, timed)
  assert(cluster.client.System.GarbageCollect()) -- the first collection reads every job
  await_evaluation(cluster, assert(cluster.client.Job.Deregister({ JobID = "job-0" })).EvalID)
  report_all(cluster, cluster.large, "complete")
  timed(#cluster.large, function()
    assert(cluster.client.System.GarbageCollect())
  end)
  assert(not cluster.client.Alloc.GetAlloc({ AllocID = cluster.large[#cluster.large].ID }), "garbage is left")
  assert(not allocs_of(cluster, "job-0")[1] and allocs_of(cluster, "job-1")[1], "the wrong garbage went")
end)

step("system", "a node of a system job", function(cluster, timed)
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
  task.Resources = { CPU = 20, MemoryMB = 16 }
  local job = { ID = "all", Type = "system", TaskGroups = { { Name = "g", Tasks = { task } } } }
  timed(cluster.size, function()
    await_evaluation(cluster, json.decode(assert(cluster.agent:submit(json.encode({ Job = job })))).EvalID)
  end)
  local has = tables.set(tables.map(live_allocs_of(cluster, "all"), function(alloc)
    return alloc.NodeID
  end))
  for _, node in ipairs(assert(cluster.client.Node.List())) do
    assert(has[node.ID] or node.SchedulingEligibility == "ineligible", node.Name .. " lacks the system job")
  end
end)

local function costs_at(subject, size)
  local agent <close> = subject:agent("server"):start()
  agent:wait_until_ready()
  local nodes <close> = copies.plain_fleet(size)
  local cluster, costs = { agent = agent, client = agent.client, nodes = nodes, size = size }, {}
  for _, each in ipairs(STEPS) do
    each.run(cluster, function(count, work)
      local before = usage.cpu(agent)
      work()
      costs[each.key] = math.min(costs[each.key] or math.huge, (usage.cpu(agent) - before) / count)
    end)
  end
  return costs
end

local figures = {}
for _, each in ipairs(STEPS) do
  tables.extend(figures, {
    { key = each.key, label = "Growth: CPU for " .. each.label, unit = "us" },
    {
      key = each.key .. "_ratio",
      label = "Growth: that, over the same at a tenth of the size",
      unit = "",
      at_most = 2,
    },
  })
end

return {
  alone = true,
  figures = figures,
  run = function(subject, scale)
    local size = math.ceil(NODES * scale)
    local small, large = costs_at(subject, size), costs_at(subject, 10 * size)
    for key, cost in pairs(small) do
      large[key .. "_ratio"] = large[key] / cost
    end
    return large
  end,
}
