--- Jobs of many small copies, each with a constraint and a dynamic port, and the nodes that they go on.
local fleet = require("tests.bench.fleet")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")
local tables = require("util.tables")

local copies = { RACKS = 50 }

local SUBMITTERS, TIERS = 4, 4
local CPU, MEMORY_MB = 100, 256
local PAGE = 10000

local function tier_of(number)
  return "tier-" .. number % TIERS
end

--- From 200 nodes up, every rack has nodes of every tier. A third of the nodes have an SSD.
local function shape_of(number)
  local rack, disk = "rack-" .. number // TIERS % copies.RACKS, number % 3 == 0 and "ssd" or "hdd"
  return { cores = 8, memory_mb = 32 * 1024, meta = { tier = tier_of(number), rack = rack, disk = disk } }
end

--- `volumes_of(number)` gives a node's host volumes, and its CSI plugins.
function copies.fleet(count, volumes_of)
  return fleet.register(count, function(number)
    local shape = shape_of(number)
    if volumes_of then
      shape.volumes, shape.plugins = volumes_of(number)
    end
    return shape
  end)
end

--- The same nodes, of a version that takes no signed identity: signing 10,000 takes half a minute.
--- One that is full of copies still has room for a small system job.
function copies.plain_fleet(count, ip)
  return fleet.register(count, function(number)
    return tables.merge(shape_of(number), { version = "1.10.0", memory_mb = 32 * 1024 + 100 })
  end, ip)
end

local function job_body(number, count, more, volumes)
  local task = {
    Name = "t",
    Driver = "raw_exec",
    Config = { command = "/bin/true" },
    Resources = { CPU = CPU, MemoryMB = MEMORY_MB },
  }
  local group =
    { Name = "g", Count = count, Networks = { { DynamicPorts = { { Label = "http" } } } }, Tasks = { task } }
  group.Volumes = type(volumes) == "function" and volumes(number) or volumes
  local constraint = { LTarget = "${meta.tier}", Operand = "!=", RTarget = tier_of(number) }
  local job = { ID = "job-" .. number, Constraints = { constraint }, TaskGroups = { group } }
  return json.encode({ Job = tables.merge(job, more) })
end

local function wait_until_placed(agent, id, count)
  local index = 0
  repeat
    local summary, meta = assert(agent.client.Job.Summary({ JobID = id, MinQueryIndex = index }))
    assert(meta.Index > index, id .. " is not being placed")
    index = meta.Index
  until summary.Summary.g.Starting == count
end

--- Submits the jobs numbered `first` to `last`, with `more` fields and their groups' `volumes` (or a function
--- of the number that gives them), and returns placements a second.
function copies.place(agent, first, last, count, more, volumes)
  local bodies = {}
  for number = first, last do
    bodies[#bodies + 1] = job_body(number, count, more, volumes)
  end
  local began = sys.steady()
  measure.in_parallel(SUBMITTERS, #bodies, function(position)
    assert(agent:submit(bodies[position]))
  end)
  for number = first, last do
    wait_until_placed(agent, "job-" .. number, count)
  end
  return #bodies * count / measure.ms_since(began) * 1000
end

--- Checks every allocation, and gives each to `visit`.
function copies.verify_each(agent, nodes, total, visit)
  local names, used, count, token = {}, {}, 0, nil
  repeat
    local allocs, meta =
      assert(agent.client.Alloc.List({ Fields = { Resources = true }, PerPage = PAGE, NextToken = token }))
    nodes:verify(allocs, used)
    for _, alloc in ipairs(allocs) do
      local got = alloc.AllocatedResources
      assert(not names[alloc.Name], alloc.Name .. " is placed twice")
      assert(
        alloc.DesiredStatus == "run" and alloc.ClientStatus == "pending",
        alloc.Name .. " is not waiting to run"
      )
      assert(got.Tasks.t.Cpu.CpuShares == CPU and got.Tasks.t.Memory.MemoryMB == MEMORY_MB, "wrong resources")
      assert(#got.Shared.Ports == 1, alloc.Name .. " has no port")
      local forbidden = tier_of(tonumber(alloc.JobID:match("%d+")))
      assert(nodes.nodes[alloc.NodeID].Meta.tier ~= forbidden, alloc.Name .. " breaks its constraint")
      names[alloc.Name] = true
      visit(alloc)
    end
    count, token = count + #allocs, meta.NextToken
  until (token or "") == ""
  assert(count == total, ("there are %d allocations"):format(count))
end

--- Returns the allocations by name.
function copies.verify(agent, nodes, total)
  local by_name = {}
  copies.verify_each(agent, nodes, total, function(alloc)
    by_name[alloc.Name] = alloc
  end)
  return by_name
end

--- Kills the server, and returns the milliseconds until a consistent read gives an allocation back.
function copies.restart(agent, id)
  local began = sys.steady()
  agent:kill()
  agent:start():poll("the newest allocation was back", function()
    return agent.client.Alloc.GetAlloc({ AllocID = id })
  end)
  return measure.ms_since(began)
end

return copies
