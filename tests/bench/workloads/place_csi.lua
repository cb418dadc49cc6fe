--- Placing copies that ask for CSI volumes: one that they all share, then one for each copy, in a zone.
local copies = require("tests.bench.copies")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local NODES, JOBS, COPIES, ZONES, MOST_ON_A_NODE, AT_ONCE = 1000, 50, 100, 3, 32, 32

local function zone_of(number)
  return { Segments = { zone = "zone-" .. number % ZONES } }
end

local function plugins_of(number)
  local node = { ID = "n" .. number, MaxVolumes = MOST_ON_A_NODE, AccessibleTopology = zone_of(number) }
  return nil,
    {
      store = { PluginID = "store", AllocID = sys.uuid(), Healthy = true, Provider = "none", NodeInfo = node },
    }
end

local function register(agent, id, access, zone)
  local volume = {
    ID = id,
    Name = id,
    ExternalID = id,
    PluginID = "store",
    RequestedCapabilities = { { AccessMode = access, AttachmentMode = "file-system" } },
    RequestedTopologies = zone and { Required = { zone } },
  }
  assert(agent.client.CSIVolume.Register({ VolumeID = id, Volumes = { volume } }))
end

local function request(source, access, per_alloc)
  local volume = { Name = "v", Type = "csi", Source = source, PerAlloc = per_alloc }
  volume.AccessMode, volume.AttachmentMode = access, "file-system"
  return { v = volume }
end

return {
  figures = {
    {
      key = "shared",
      label = "CSI: placements with a shared volume",
      unit = "1/s",
      higher = true,
      target = 10,
    },
    { key = "own", label = "CSI: placements with per_alloc", unit = "1/s", higher = true, target = 10 },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local count, jobs = math.ceil(NODES * scale), math.ceil(JOBS * scale)
    local nodes <close> = copies.fleet(count, plugins_of)
    register(agent, "shared", "multi-node-multi-writer")
    measure.in_parallel(AT_ONCE, jobs * COPIES, function(number)
      local job, index = jobs + 1 + (number - 1) // COPIES, (number - 1) % COPIES
      register(agent, ("own%d[%d]"):format(job, index), "single-node-writer", zone_of(index))
    end)
    local shared = copies.place(agent, 1, jobs, COPIES, nil, request("shared", "multi-node-multi-writer"))
    local own = copies.place(agent, jobs + 1, 2 * jobs, COPIES, nil, function(number)
      return request("own" .. number, "single-node-writer", true)
    end)
    for name, alloc in pairs(copies.verify(agent, nodes, 2 * jobs * COPIES)) do
      local zone = nodes.nodes[alloc.NodeID].CSINodePlugins.store.NodeInfo.AccessibleTopology.Segments.zone
      local wanted = zone_of(tonumber(name:match("%[(%d+)"))).Segments.zone
      assert(
        tonumber(alloc.JobID:match("%d+")) <= jobs or zone == wanted,
        name .. " is outside its volume's zone"
      )
    end
    return { shared = shared, own = own }
  end,
}
