--- Simulated nodes. They register and send heartbeats over the node protocol, and run nothing.
local async = require("async")
local duration = require("util.duration")
local measure = require("tests.bench.measure")
local remote = require("api.remote")
local rpc = require("net.rpc")
local sys = require("core.sys")
local tables = require("util.tables")

local fleet = {}

local CORE_MHZ, DISK_MB, MIN_PORT, MAX_PORT = 2500, 500000, 20000, 32000
local CALLS_AT_ONCE = 128

local SERVICE = tables.merge(require("api.service")({}), {
  call = function()
    return nil, "a simulated node runs nothing"
  end,
})

--- `shape` has `cores`, `memory_mb` and `meta`, and may have `devices`, `class`, `pool`, `reserved`, `volumes`,
--- `plugins`, `name` and `version`.
local function new_node(number, shape)
  local ip, cores, ids = ("10.%d.%d.%d"):format(number >> 16, number >> 8 & 255, number & 255), {}, {}
  local withheld = tables.set(shape.reserved and shape.reserved.Cpu.ReservedCpuCores)
  for id = 0, shape.cores - 1 do
    cores[id + 1] = { ID = id, Grade = true, BaseSpeed = CORE_MHZ, Disable = withheld[id] }
    ids[#ids + 1] = not withheld[id] and id or nil
  end
  return {
    ID = sys.uuid(),
    SecretID = sys.uuid(),
    Name = shape.name or "node-" .. number,
    Datacenter = "dc1",
    NodePool = shape.pool or "default",
    HTTPAddr = ip .. ":4646",
    Status = "initializing",
    Attributes = {
      ["kernel.name"] = "linux",
      ["nomad.version"] = shape.version or "1.11.3",
      ["driver.raw_exec"] = "1",
    },
    Meta = shape.meta,
    NodeClass = shape.class,
    HostVolumes = shape.volumes,
    CSINodePlugins = shape.plugins,
    ReservedResources = shape.reserved,
    Drivers = { raw_exec = { Detected = true, Healthy = true } },
    NodeResources = {
      Cpu = { CpuShares = shape.cores * CORE_MHZ, TotalCpuCores = shape.cores, ReservableCpuCores = ids },
      Processors = { Topology = { Nodes = { 0 }, Cores = cores } },
      Memory = { MemoryMB = shape.memory_mb },
      Disk = { DiskMB = DISK_MB },
      Devices = shape.devices,
      Networks = { { Mode = "host", Device = "eth0", IP = ip, CIDR = ip .. "/32", MBits = 1000 } },
      NodeNetworks = {
        {
          Mode = "host",
          Device = "eth0",
          Addresses = { { Family = "ipv4", Alias = "default", Address = ip } },
        },
      },
      MinDynamicPort = MIN_PORT,
      MaxDynamicPort = MAX_PORT,
    },
  }
end

local Fleet = {}
Fleet.__index = Fleet

function Fleet:call(method, member, request)
  request.Region, request.AuthToken = "global", member.token
  local reply = assert(remote.call(self.session, method, request))
  member.token = (reply.SignedIdentity or "") ~= "" and reply.SignedIdentity
    or member.token
    or member.node.SecretID
  member.due = sys.steady() + reply.HeartbeatTTL * 3 // 4
end

function Fleet:beat(member)
  self:call("Node.UpdateStatus", member, { NodeID = member.node.ID, Status = "ready" })
end

--- Has a node give its allocations a status, and with "running" say that they are healthy.
function Fleet:report(node_id, ids, status)
  local health = status == "running" and { Healthy = true } or nil
  local reports = tables.map(ids, function(id)
    return { ID = id, NodeID = node_id, ClientStatus = status, DeploymentStatus = health }
  end)
  local request = { Region = "global", AuthToken = self.by_id[node_id].token, Alloc = reports }
  assert(remote.call(self.session, "Node.UpdateAlloc", request))
end

--- Has the nodes say that these allocations have ended.
function Fleet:finish(allocs)
  for _, alloc in ipairs(allocs) do
    self:report(alloc.NodeID, { alloc.ID }, "complete")
  end
end

--- A node's blocking query. It gives the IDs that are new or changed since `index`, and the next index.
function fleet.await_news(session, member, index)
  local request = { Region = "global", AuthToken = member.token, MinQueryIndex = index }
  request.NodeID, request.SecretID = member.id, member.node.SecretID
  local reply, problem = remote.call(session, "Node.GetClientAllocs", request)
  if not reply then
    return nil, problem
  end
  local news = {}
  for id, changed in pairs(reply.Allocs or {}) do
    news[#news + 1] = changed > index and id or nil
  end
  return news, reply.Index
end

function Fleet:keep_alive()
  while true do
    async.sleep(duration.SECOND)
    local due = tables.filter(self.members, function(member)
      return member.due <= sys.steady()
    end)
    measure.in_parallel(CALLS_AT_ONCE, #due, function(number)
      if not due[number].taken_over then
        self:beat(due[number])
      end
    end)
  end
end

function Fleet:close()
  self.heart:cancel()
  self.session:close()
end
Fleet.__close = Fleet.close

--- Checks that each allocation is on one of the nodes, that they fit together, and that no port is
--- given twice. They must have been listed with their resources. The pages of one list share `used`.
function Fleet:verify(allocs, used)
  used = used or {}
  for _, alloc in ipairs(allocs) do
    local limits = assert(self.nodes[alloc.NodeID], "an allocation is on an unknown node").NodeResources
    local sum, shared =
      used[alloc.NodeID] or { cpu = 0, memory = 0, disk = 0, ports = {} }, alloc.AllocatedResources.Shared
    used[alloc.NodeID], sum.disk = sum, sum.disk + shared.DiskMB
    for _, task in pairs(alloc.AllocatedResources.Tasks) do
      sum.cpu, sum.memory = sum.cpu + task.Cpu.CpuShares, sum.memory + task.Memory.MemoryMB
    end
    assert(sum.cpu <= limits.Cpu.CpuShares, "a node has given out more CPU than it has")
    assert(sum.memory <= limits.Memory.MemoryMB, "a node has given out more memory than it has")
    assert(sum.disk <= limits.Disk.DiskMB, "a node has given out more disk than it has")
    for _, port in ipairs(shared.Ports or {}) do
      assert(port.Value >= MIN_PORT and port.Value <= MAX_PORT, "a port is out of range")
      assert(port.HostIP == limits.Networks[1].IP, "a port is on another node's address")
      assert(not sum.ports[port.Value], "a port is given out twice")
      sum.ports[port.Value] = true
    end
  end
end

function fleet.dial(ip)
  return rpc.dial((ip or "127.0.0.1") .. ":4647", SERVICE)
end

--- Registers `count` nodes with a server on this machine, and keeps them alive until it is closed.
function fleet.register(count, shape_of, ip)
  local session = assert(fleet.dial(ip))
  local self = setmetatable({ session = session, members = {}, by_id = {}, nodes = {} }, Fleet)
  self.heart = async.spawn(self.keep_alive, self)
  measure.in_parallel(CALLS_AT_ONCE, count, function(number)
    local member = { node = new_node(number, shape_of(number)) }
    member.id = member.node.ID
    self:call("Node.Register", member, { Node = member.node })
    self:beat(member)
    self.members[#self.members + 1], self.nodes[member.node.ID] = member, member.node
    self.by_id[member.id] = member
  end)
  return self
end

return fleet
