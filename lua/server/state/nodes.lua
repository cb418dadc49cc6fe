--- Nodes. Each change is passed on to the placer.
local glob = require("util.glob")
local keys = require("server.state.keys")
local place = require("core.place")
local ranges = require("util.ranges")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
local units = require("server.units")
require("schema.node")
require("schema.plan")

---@class state.nodes
local nodes = {}

local MOST_EVENTS = 10

--- A row that is larger than this, which takes hundreds of host volumes, has its contact stored apart too.
local LARGE_ROW = 64 << 10

schema.record("NodeContact", {
  doc = "What is needed to choose a node for a volume, and to call it.",
  { embed = "NodeBrief" },
  { "SecretID", "string", secret = true },
  { "Datacenter", "string" },
  { "NodePool", "string" },
  { "Attributes", "map[string]" },
})

schema.record("StoredNode", {
  { embed = "Node" },
  { "Address", "string", doc = "For lists, as is Version." },
  { "Version", "string" },
  { "DownAt", "int", doc = "When a disconnected node is given up." },
})

---@param db server.Db
---@param id string
---@return table? StoredNode
function nodes.get(db, id)
  return db:get_as(keys.nodes(id), "StoredNode")
end

---@param db server.Db
---@param id string
---@return table? NodeBrief
function nodes.brief(db, id)
  return db:get_as(keys.nodes(id), "NodeBrief")
end

--- Its cost does not grow with the volumes that the node lists.
---@param db server.Db
---@param id string
---@param record "NodeBrief"? if that is enough
---@return table? NodeContact
function nodes.contact(db, id, record)
  local part = record or "NodeContact"
  return db:get_as(keys.volume_slots("contact", id), part) or db:get_as(keys.nodes(id), part)
end

---@param db server.Db
---@return table[]
function nodes.briefs(db)
  return tables.map(select(2, db:scan(keys.nodes())), function(packed)
    return assert(schema.type("NodeBrief"):unpack(packed))
  end)
end

--- The nodes, ready or not, that meet each set of constraints. Only a write can ask.
---@param db server.Db
---@param asks table<string, table> each a PlanAsk
---@return { Suited: table<string, string[]>, Nodes: table[] }
function nodes.suited(db, asks)
  local found, seen = { Suited = {}, Nodes = {} }, {}
  for name, ask in pairs(asks) do
    ask.quotas = ask.volumes and require("server.volumes").suited(db, ask)
    found.Suited[name] = place.suited(db.store, ask)
    for _, id in ipairs(found.Suited[name]) do
      found.Nodes[#found.Nodes + 1], seen[id] = not seen[id] and nodes.brief(db, id) or nil, true
    end
  end
  return found
end

---@param db server.Db
---@param id string of a node that exists
---@return string
function nodes.name(db, id)
  return schema.text_of(assert(db:get(keys.nodes(id))), "Name")
end

---@param db server.Db
---@param secret string
---@return string? id
function nodes.with_secret(db, secret)
  return secret ~= "" and db:get(keys.node_secrets(secret)) or nil
end

---@param resources table
---@return integer MHz
local function compute_of(resources)
  local topology = resources.Processors.Topology
  if not topology or not topology.Cores then
    return resources.Cpu.CpuShares
  elseif topology.OverrideTotalCompute > 0 then
    return topology.OverrideTotalCompute
  end
  local total = 0
  for _, core in ipairs(topology.Cores) do
    total = total + (core.Disable and 0 or units.speed(core))
  end
  return total
end

---@param resources table
---@param reserved_ports string
---@return core.PlaceAddress[]
local function addresses_of(resources, reserved_ports)
  local addresses = {}
  local function add(network, ip, own)
    local ports = {}
    for _, range in ipairs(ranges.parse(own ~= "" and own or reserved_ports) or {}) do
      tables.extend(ports, ranges.expand({ { range[1], math.min(range[2], 65535) } }))
    end
    addresses[#addresses + 1] = { network = network, ip = ip, reserved_ports = ports }
  end
  for _, network in ipairs(resources.NodeNetworks or {}) do
    for _, address in ipairs(network.Addresses or {}) do
      add(address.Alias, address.Address, address.ReservedPorts)
    end
  end
  local host = not addresses[1] and tables.find(resources.Networks, "Mode", "host")
  if host then
    add("default", host.IP, "")
  end
  return addresses
end

---@param node table
---@return table<string, string>
local function properties_of(node)
  local properties = { ["${node.unique.name}"] = node.Name }
  for name, value in pairs(node.Attributes or {}) do
    properties["${attr." .. name .. "}"] = value
  end
  for name, value in pairs(node.Meta or {}) do
    properties["${meta." .. name .. "}"] = value
  end
  return properties
end

--- All that a constraint can ask of a node, by whole target; nothing if the node is gone.
---@param db server.Db
---@param id string
---@return table<string, string>
function nodes.properties(db, id)
  local node = nodes.get(db, id)
  if not node then
    return {}
  end
  return tables.merge(properties_of(node), {
    ["${node.unique.id}"] = id,
    ["${node.datacenter}"] = node.Datacenter,
    ["${node.pool}"] = node.NodePool,
    ["${node.class}"] = node.NodeClass,
  })
end

---@param node table
---@return core.PlaceNode
local function profile_of(node)
  local resources = node.NodeResources or schema.type("NodeResources"):copy({})
  local reserved = node.ReservedResources or schema.type("NodeReservedResources"):copy({})
  local properties, drivers = properties_of(node), {}
  for _, network in ipairs(resources.Networks or {}) do
    properties["${network." .. network.Mode .. "}"] = "true"
  end
  for name, driver in tables.sorted(node.Drivers) do
    drivers[#drivers + 1] = driver.Detected and driver.Healthy and name or nil
  end
  return {
    ready = node.Status == "ready" and node.SchedulingEligibility == "eligible" and not node.Drain,
    datacenter = node.Datacenter,
    pool = node.NodePool,
    class = node.NodeClass,
    properties = properties,
    drivers = drivers,
    cpu = math.max(0, compute_of(resources) - reserved.Cpu.CpuShares),
    memory = math.max(0, resources.Memory.MemoryMB - reserved.Memory.MemoryMB),
    disk = math.max(0, resources.Disk.DiskMB - reserved.Disk.DiskMB),
    max_allocs = node.NodeMaxAllocs,
    min_port = resources.MinDynamicPort,
    max_port = resources.MaxDynamicPort,
    cores = units.cores(resources, reserved),
    devices = units.devices(resources),
    addresses = addresses_of(resources, reserved.Networks.ReservedHostPorts),
  }
end

--- Evaluates a job on a node's account, once in a write.
---@param db server.Db
---@param id string
---@param job table
---@return string eval_id
local function evaluate_job(db, id, job)
  local name = "node-update " .. keys.jobs(job.Namespace, job.ID)
  db.edits[name] = db.edits[name]
    or state.evals.create(db, job, "node-update", { NodeID = id, NodeModifyIndex = db.index })
  return db.edits[name]
end

---@param db server.Db
---@param node table
---@return string[] eval_ids
function nodes.evaluate_system_jobs(db, node)
  local ids = {}
  for _, head in ipairs(state.jobs.system(db)) do
    local datacenter = tables.filter(head.Datacenters, function(pattern)
      return glob.matches(pattern, node.Datacenter)
    end)[1]
    if datacenter and (head.NodePool == "all" or head.NodePool == node.NodePool) then
      ids[#ids + 1] = evaluate_job(db, node.ID, head)
    end
  end
  return ids
end

---@param db server.Db
---@param node table
local function put(db, node)
  local packed, contact = schema.type("StoredNode"):pack(node), keys.volume_slots("contact", node.ID)
  db:put(keys.nodes(node.ID), packed)
  if #packed > LARGE_ROW then
    db:put(contact, schema.type("NodeContact"):pack(node))
  elseif db:get(contact) then
    db:delete(contact)
  end
end

--- Stores a node. If it now offers something new, what waits for that is woken.
---@param db server.Db
---@param node table
---@return string[] eval_ids
function nodes.save(db, node)
  node.ModifyIndex, node.Drain = db.index, node.DrainStrategy ~= nil
  node.Address = node.HTTPAddr:match("^%[?(.-)%]?:%d+$") or ""
  node.Version = node.Attributes and node.Attributes["nomad.version"]
  put(db, node)
  if
    next(node.CSINodePlugins or {})
    or next(node.CSIControllerPlugins or {})
    or db:has_any(keys.csi_plugins())
  then
    require("server.state.csi_plugins").take_listing(db, node)
  end
  local profile, effects = profile_of(node), db.store:size()
  place.set_node(db.store, node.ID, profile)
  if node.HostVolumes or db:has_any(keys.volume_slots("node", node.ID)) then
    require("server.state.host_volumes").take_listing(db, node)
  end
  if not profile.ready or db.store:size() == effects then
    return {}
  end
  state.evals.unblock(db)
  return nodes.evaluate_system_jobs(db, node)
end

--- Adds to a node's events; the caller saves the node.
---@param db server.Db
---@param node table
---@param event string|table a NodeEvent, or the message of one from the servers
function nodes.note(db, node, event)
  event = type(event) == "table" and event or { Message = event, Subsystem = "Cluster", Timestamp = db.now }
  event.CreateIndex = db.index
  node.Events = tables.extend(node.Events or {}, { event })
  if #node.Events > MOST_EVENTS then
    table.remove(node.Events, 1)
  end
end

--- Evaluates each job that has an allocation on the node that has not ended.
---@param db server.Db
---@param id string
---@return string[] eval_ids
function nodes.evaluate(db, id)
  local ids, seen = {}, {}
  for _, alloc in ipairs(state.allocs.of_node(db, id)) do
    local job = keys.jobs(alloc.Namespace, alloc.JobID)
    if not seen[job] and not state.allocs.has_ended(alloc) then
      seen[job] = true
      ids[#ids + 1] = evaluate_job(db, id, state.allocs.job_of(db, alloc))
    end
  end
  return ids
end

--- How long the node's allocations are waited for when it falls silent.
---@param db server.Db
---@param id string
---@return integer
local function patience_with(db, id)
  local longest, jobs = 0, {}
  for _, alloc in ipairs(state.allocs.of_node(db, id)) do
    if state.allocs.is_live(alloc) then
      jobs[alloc.JobIndex] = jobs[alloc.JobIndex] or state.allocs.job_version(db, alloc)
      local rules = assert(tables.find(jobs[alloc.JobIndex].TaskGroups, "Name", alloc.TaskGroup)).Disconnect
      longest = math.max(longest, rules and rules.LostAfter or 0)
    end
  end
  return longest
end

---@param node table
---@return boolean
function nodes.is_silent(node)
  return node.Status == "down" or node.Status == "disconnected"
end

--- A node that is to be "down" is first "disconnected", if any of its allocations is waited for.
---@param db server.Db
---@param node table
---@param status string
function nodes.set_status(db, node, status)
  local was_silent = nodes.is_silent(node)
  if status == "down" and not was_silent then
    node.LastMissedHeartbeatIndex, node.DownAt = db.index, db.now + patience_with(db, node.ID)
    nodes.note(db, node, "Node heartbeat missed")
    if node.DownAt > db.now then
      state.timers.set(db, node.DownAt, "nodes", node.ID)
    end
  elseif status ~= "down" and was_silent then
    nodes.note(db, node, "Node reregistered by heartbeat")
  end
  node.Status = status == "down" and node.DownAt > db.now and "disconnected" or status
  node.StatusUpdatedAt = db.now // 1000000000
  nodes.save(db, node)
  if status == "down" then
    nodes.evaluate(db, node.ID)
    state.drains.advance(db, node.ID)
  end
end

---@param db server.Db
---@param id string
function nodes.on_timer(db, id)
  local node = nodes.get(db, id)
  if node and node.Status == "disconnected" and node.DownAt <= db.now then
    nodes.set_status(db, node, "down")
  end
end

---@param db server.Db
---@param node table
---@return string[] eval_ids
function nodes.remove(db, node)
  for _, alloc in ipairs(state.allocs.of_node(db, node.ID)) do
    if alloc.Holding then
      state.allocs.update(db, alloc, { Holding = false })
    end
  end
  if db:has_any(keys.csi_plugins()) then
    require("server.state.csi_plugins").take_listing(db, { ID = node.ID })
  end
  place.remove_node(db.store, node.ID)
  if db:has_any(keys.volume_slots("node", node.ID)) then
    require("server.state.host_volumes").forget_node(db, node)
  end
  db:delete(keys.nodes(node.ID))
  db:delete(keys.volume_slots("contact", node.ID))
  db:delete(keys.draining(node.ID))
  db:delete(keys.node_secrets(node.SecretID))
  db:delete(keys.node_allocs(node.ID))
  return nodes.evaluate(db, node.ID)
end

return nodes
