--- Placing many copies on many nodes; then the server's memory, a list, and a restart after kill -9.
local fleet = require("tests.bench.fleet")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local NODES, JOBS, COPIES, SUBMITTERS, TIERS = 1000, 100, 100, 4, 4
local CPU, MEMORY_MB = 100, 256

local function tier_of(number)
  return "tier-" .. number % TIERS
end

local function job_body(number)
  local task = {
    Name = "t",
    Driver = "raw_exec",
    Config = { command = "/bin/true" },
    Resources = { CPU = CPU, MemoryMB = MEMORY_MB },
  }
  local group =
    { Name = "g", Count = COPIES, Networks = { { DynamicPorts = { { Label = "http" } } } }, Tasks = { task } }
  local constraint = { LTarget = "${meta.tier}", Operand = "!=", RTarget = tier_of(number) }
  return json.encode({ Job = { ID = "job-" .. number, Constraints = { constraint }, TaskGroups = { group } } })
end

local function wait_until_placed(agent, id)
  local index = 0
  repeat
    local summary, meta = assert(agent.client.Job.Summary({ JobID = id, MinQueryIndex = index }))
    assert(meta.Index > index, id .. " is not being placed")
    index = meta.Index
  until summary.Summary.g.Starting == COPIES
end

--- Returns the allocations by name.
local function verify(agent, nodes, jobs)
  local allocs, by_name = assert(agent.client.Alloc.List({ Fields = { Resources = true } })), {}
  assert(#allocs == jobs * COPIES, ("there are %d allocations"):format(#allocs))
  nodes:verify(allocs)
  for _, alloc in ipairs(allocs) do
    local got = alloc.AllocatedResources
    assert(not by_name[alloc.Name], alloc.Name .. " is placed twice")
    assert(
      alloc.DesiredStatus == "run" and alloc.ClientStatus == "pending",
      alloc.Name .. " is not waiting to run"
    )
    assert(got.Tasks.t.Cpu.CpuShares == CPU and got.Tasks.t.Memory.MemoryMB == MEMORY_MB, "wrong resources")
    assert(#got.Shared.Ports == 1, alloc.Name .. " has no port")
    local forbidden = tier_of(tonumber(alloc.JobID:match("%d+")))
    assert(nodes.nodes[alloc.NodeID].Meta.tier ~= forbidden, alloc.Name .. " breaks its constraint")
    by_name[alloc.Name] = alloc
  end
  return by_name
end

local function time_list(agent)
  local began = sys.steady()
  local response = assert(agent.client:open("GET", "/v1/allocations"))
  repeat
    local piece, problem = response:read()
    assert(not problem, problem)
  until not piece
  return measure.ms_since(began)
end

local function time_restart(agent, allocs)
  local newest
  for _, alloc in pairs(allocs) do
    newest = newest and newest.CreateIndex >= alloc.CreateIndex and newest or alloc
  end
  local began = sys.steady()
  agent:kill()
  agent:start():poll("the newest allocation was back", function()
    return agent.client.Alloc.GetAlloc({ AllocID = newest.ID })
  end)
  return measure.ms_since(began)
end

return {
  figures = {
    { key = "rate", label = "Place: placements", unit = "1/s", higher = true, target = 25 },
    { key = "anonymous", label = "Place: the server afterwards, anonymous", unit = "MiB", target = 10 },
    { key = "pss", label = "Place: the server afterwards, PSS", unit = "MiB", target = 5 },
    { key = "list", label = "Place: list all allocations", unit = "ms", target = 1 },
    { key = "restart", label = "Place: kill -9 to a consistent read", unit = "ms", target = 10 },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local nodes <close> = fleet.register(math.ceil(NODES * scale), function(number)
      return { cores = 8, memory_mb = 32 * 1024, meta = { tier = tier_of(number) } }
    end)
    local jobs, bodies = math.ceil(JOBS * scale), {}
    for number = 1, jobs do
      bodies[number] = job_body(number)
    end

    local began = sys.steady()
    measure.in_parallel(SUBMITTERS, jobs, function(number)
      assert(agent:submit(bodies[number]))
    end)
    for number = 1, jobs do
      wait_until_placed(agent, "job-" .. number)
    end
    local rate = jobs * COPIES / measure.ms_since(began) * 1000

    local memory = measure.idle_memory(agent)
    local list = measure.median(5, function()
      return time_list(agent)
    end)
    local placed = verify(agent, nodes, jobs)
    nodes:close()
    local restart = time_restart(agent, placed)
    for name, alloc in pairs(verify(agent, nodes, jobs)) do
      assert(placed[name].ID == alloc.ID, name .. " did not outlast the kill")
    end
    return { rate = rate, anonymous = memory.anonymous, pss = memory.pss, list = list, restart = restart }
  end,
}
