--- Placing copies that ask for host volumes: one that two thirds of the nodes have, then one for each copy.
local copies = require("tests.bench.copies")

local NODES, JOBS, COPIES = 1000, 50, 100

--- Each shard is on several nodes in a row, so that every job's constraint allows some of them.
local function volumes_of(count, shards)
  return function(number)
    local volumes = { data = number % 3 > 0 and { Name = "data", Path = "/srv/data" } or nil }
    local shard = ("shard[%d]"):format((number - 1) * shards // count)
    volumes[shard] = { Name = shard, Path = "/srv/shard" }
    return volumes
  end
end

return {
  figures = {
    {
      key = "shared",
      label = "Volumes: placements with a shared name",
      unit = "1/s",
      higher = true,
      target = 10,
    },
    { key = "own", label = "Volumes: placements with per_alloc", unit = "1/s", higher = true, target = 10 },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local count, jobs = math.ceil(NODES * scale), math.ceil(JOBS * scale)
    local shards = math.min(COPIES, count // 10)
    local nodes <close> = copies.fleet(count, volumes_of(count, shards))
    local data = { v = { Name = "v", Type = "host", Source = "data" } }
    local shard = { v = { Name = "v", Type = "host", Source = "shard", PerAlloc = true } }
    local shared = copies.place(agent, 1, jobs, COPIES, nil, data)
    local own = copies.place(agent, jobs + 1, 2 * jobs, shards, nil, shard)
    for name, alloc in pairs(copies.verify(agent, nodes, jobs * (COPIES + shards))) do
      local source = tonumber(alloc.JobID:match("%d+")) <= jobs and "data" or "shard" .. name:match("%[.*")
      assert(nodes.nodes[alloc.NodeID].HostVolumes[source], name .. " is on a node without its volume")
    end
    return { shared = shared, own = own }
  end,
}
