--- How full a mixed fleet is when it first refuses a service. Every subject gets the same sequence.
local fleet = require("tests.bench.fleet")
local json = require("json")

local NODES, SEED = 200, 1

--- Shapes are cores and GiB. Services are MHz and MiB: heavy on CPU, heavy on memory, and small.
--- How much any method can gain depends on the fleet, so there are two. Most of the first is in nodes that
--- are lopsided, and its mix is set so that Nomad leaves about a third of the CPU unused.
local LOPSIDED = {
  shapes = { { 32, 64 }, { 16, 32 }, { 4, 16 }, { 8, 32 }, { 8, 64 }, { 16, 128 } },
  services = { { 3000, 2048 }, { 1000, 6144 }, { 250, 512 } },
  most_copies = 1,
}
local BALANCED = {
  shapes = { { 4, 8 }, { 8, 16 }, { 8, 32 }, { 16, 64 }, { 4, 32 }, { 8, 64 } },
  services = { { 3750, 1024 }, { 2500, 2048 }, { 625, 8192 }, { 1250, 6144 }, { 312, 512 }, { 125, 256 } },
  most_copies = 5,
}

--- Whether all its copies were placed.
local function place(agent, id, service, count)
  local task = {
    Name = "t",
    Driver = "raw_exec",
    Config = { command = "/bin/true" },
    Resources = { CPU = service[1], MemoryMB = service[2] },
  }
  local job = { ID = id, TaskGroups = { { Name = "g", Count = count, Tasks = { task } } } }
  local request = { EvalID = json.decode(assert(agent:submit(json.encode({ Job = job })))).EvalID }
  while true do
    local eval, meta = assert(agent.client.Eval.GetEval(request))
    if eval.Status ~= "pending" then
      assert(eval.Status == "complete", ("an evaluation is %s"):format(eval.Status))
      local failure = (eval.FailedTGAllocs or {}).g
      assert(not failure or failure.NodesExhausted > 0, "a service was refused, but not for lack of room")
      return not failure
    end
    request.MinQueryIndex = meta.Index
  end
end

--- The shares of CPU and of memory in use. `counts` has the copies of each job that was placed whole.
local function verify(agent, nodes, counts)
  local allocs, cpu, memory = assert(agent.client.Alloc.List({ Fields = { Resources = true } })), 0, 0
  nodes:verify(allocs)
  for _, alloc in ipairs(allocs) do
    local got = alloc.AllocatedResources.Tasks.t
    assert(alloc.DesiredStatus == "run", alloc.Name .. " is not to run")
    cpu, memory = cpu + got.Cpu.CpuShares, memory + got.Memory.MemoryMB
    counts[alloc.JobID] = counts[alloc.JobID] and counts[alloc.JobID] - 1
  end
  for id, missing in pairs(counts) do
    assert(missing == 0, id .. " has the wrong number of copies")
  end
  local all_cpu, all_memory = 0, 0
  for _, node in pairs(nodes.nodes) do
    all_cpu = all_cpu + node.NodeResources.Cpu.CpuShares
    all_memory = all_memory + node.NodeResources.Memory.MemoryMB
  end
  return { cpu = cpu / all_cpu, memory = memory / all_memory }
end

local function fill(subject, scale, mix)
  local agent <close> = subject:agent("server"):start()
  agent:wait_until_ready()
  local nodes <close> = fleet.register(math.ceil(NODES * scale), function(number)
    local shape = mix.shapes[number % #mix.shapes + 1]
    return { cores = shape[1], memory_mb = shape[2] * 1024 }
  end)
  -- A generator of its own, since the harness's other uses of math.random differ between runs.
  local state, counts = SEED, {}
  local function random(most)
    state = state * 6364136223846793005 + 1442695040888963407
    return (state >> 33) % most + 1
  end
  for number = 1, math.maxinteger do
    local id, service, count = "job-" .. number, mix.services[random(#mix.services)], random(mix.most_copies)
    if not place(agent, id, service, count) then
      break
    end
    counts[id] = count
  end
  return verify(agent, nodes, counts)
end

return {
  figures = {
    { key = "cpu", label = "Pack: CPU in use", unit = "share", higher = true, target = 1.2 },
    { key = "memory", label = "Pack: memory in use", unit = "share", higher = true, target = 1.2 },
    { key = "groups_cpu", label = "Pack, a balanced fleet: CPU in use", unit = "share", higher = true },
    { key = "groups_memory", label = "Pack, a balanced fleet: memory in use", unit = "share", higher = true },
  },
  run = function(subject, scale)
    local result, groups = fill(subject, scale, LOPSIDED), fill(subject, scale, BALANCED)
    result.groups_cpu, result.groups_memory = groups.cpu, groups.memory
    return result
  end,
}
