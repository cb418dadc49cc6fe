--- What templates make of Consul's replies, and the functions that regroup those values. Each reader takes a
--- decoded reply, and raises if that has another form.
local crypto = require("core.crypto")
local helpers = require("template.helpers")
local json = require("json")
local tables = require("util.tables")
local values = require("template.values")

local read, functions = {}, {}

--- What a field is when the reply lacks it, by the mark after its name. With none it is a text.
local ZEROS = {
  [""] = function()
    return ""
  end,
  ["#"] = function()
    return 0
  end,
  ["?"] = function()
    return false
  end,
  ["{}"] = function()
    return {}
  end,
  ["[]"] = json.array,
}

--- Declares a struct, and returns the function that makes one from the fields of its arguments.
---@param name string
---@param fields string
---@return fun(source: table?, more: table?): table
local function struct(name, fields)
  local metatable = { __name = name }
  return function(source, more)
    local made, given = {}, tables.merge(source, more)
    for field, mark in fields:gmatch("(%w+)(%S*)") do
      local zero = ZEROS[mark]()
      made[field] = given[field] or zero
      assert(type(made[field]) == type(zero))
    end
    return setmetatable(made, metatable)
  end
end

local INDEXES = " CreateIndex# ModifyIndex#"
local Pair = struct("KeyPair", "Path Key Value LockIndex# Flags# Session" .. INDEXES)
local Node = struct("Node", "ID Node Address Datacenter TaggedAddresses{} Meta{}")
local NodeService = struct("CatalogNodeService", "ID Service Tags[] Meta{} Port# Address EnableTagOverride?")
local NodeWithServices = struct("CatalogNode", "Node? Services[]")
local Listed = struct("CatalogSnippet", "Name Tags[]")
local Weights = struct("AgentWeights", "Passing# Warning#")
local Check = struct(
  "HealthCheck",
  "Node CheckID Name Status Notes Output ServiceID ServiceName ServiceTags[] Type Namespace Partition ExposedPort# PeerName Definition{}"
    .. INDEXES
)
local Instance = struct(
  "HealthService",
  [[Node NodeID NodeAddress NodeTaggedAddresses{} NodeMeta{} ServiceMeta{} Address ServiceTaggedAddresses{} ID Name Tags[]
    Checks[] Status Port# Weights{}]]
)
local Root = struct("CARoot", "ID Name RootCertPEM Active?" .. INDEXES)
local Leaf = struct(
  "LeafCert",
  "SerialNumber CertPEM PrivateKeyPEM Service ServiceURI ValidAfter ValidBefore" .. INDEXES
)
local Stream =
  struct("PeeringStreamStatus", "ImportedServices[] ExportedServices[] LastHeartbeat LastReceive LastSend")
local Peering = struct(
  "Peering",
  "ID Name Partition Meta{} PeeringState PeerID PeerServerName PeerServerAddresses[] StreamStatus{} Remote{}"
)
local Partition = struct("Partition", "Name Description")
local Consumers = struct("ResolvedConsumers", "Peers[] Partitions[] SamenessGroups[]")
local Exported = struct("ExportedService", "Service Partition Namespace Consumers{}")
local Imported = struct("ImportedService", "Service Partition Namespace SourcePeer SourcePartition")

--- Makes a value of each item of a list, and orders them by some fields.
---@param items table[]?
---@param make fun(item: any): table
---@param ... string
---@return table[]
local function list_of(items, make, ...)
  assert(items == nil or json.is_array(items))
  local made, fields = json.array(tables.map(items, make)), { ... }
  if fields[1] then
    table.sort(made, function(a, b)
      for _, field in ipairs(fields) do
        if a[field] ~= b[field] then
          return a[field] < b[field]
        end
      end
      return false
    end)
  end
  return made
end

---@param texts string[]?
---@return string[]
local function sorted(texts)
  local copy = json.array(tables.map(texts, values.text))
  table.sort(copy)
  return copy
end

function read.pairs(entries)
  return list_of(entries, function(entry)
    return Pair(
      entry,
      { Path = values.text(entry.Key), Value = assert(crypto.from_base64(entry.Value or "")) }
    )
  end)
end

--- The pairs under a prefix, with keys that are relative to it. Folders are left out.
---@param entries table[] from `read.pairs`
---@param prefix string
---@param deep boolean also those of its folders
---@return table[]
function read.beneath(entries, prefix, deep)
  local found = json.array()
  for _, pair in ipairs(entries) do
    local key = pair.Path:sub(#prefix + 1):gsub("^/+", "")
    if key:find("[^/]$") and (deep or not key:find("/", 1, true)) then
      found[#found + 1] = Pair(pair, { Key = key })
    end
  end
  return found
end

local GRAVITY = { passing = 1, warning = 2, critical = 3, maintenance = 4 }

---@param checks table[]
---@return string
local function status_of(checks)
  local worst = "passing"
  for _, check in ipairs(checks) do
    local paused = check.CheckID == "_node_maintenance" or check.CheckID:find("^_service_maintenance:")
    local status = paused and "maintenance" or check.Status
    worst = GRAVITY[status] > GRAVITY[worst] and status or worst
  end
  return worst
end

---@param entries table[]
---@param nearest boolean they are in order of distance, and stay so
function read.instances(entries, nearest)
  return list_of(assert(entries), function(entry)
    local node, service, checks = entry.Node, entry.Service, list_of(entry.Checks, Check)
    return Instance(service, {
      Node = node.Node,
      NodeID = node.ID,
      NodeAddress = node.Address,
      NodeTaggedAddresses = node.TaggedAddresses,
      NodeMeta = node.Meta,
      ServiceMeta = service.Meta,
      ServiceTaggedAddresses = service.TaggedAddresses,
      Address = service.Address ~= "" and service.Address or node.Address,
      Name = service.Service,
      Tags = sorted(service.Tags),
      Checks = checks,
      Status = status_of(checks),
      Weights = Weights(service.Weights),
    })
  end, table.unpack(nearest and {} or { "Node", "ID" }))
end

function read.services(tags_by_name)
  return list_of(json.array(tables.keys(assert(tags_by_name))), function(name)
    return Listed({ Name = name, Tags = sorted(tags_by_name[name]) })
  end)
end

function read.nodes(nodes, nearest)
  return list_of(assert(nodes), Node, table.unpack(nearest and {} or { "Node", "Address" }))
end

function read.node(found)
  local services = found and found.Services or {}
  local made = NodeWithServices({
    Services = list_of(json.array(tables.keys(services)), function(id)
      return NodeService(services[id], { Tags = sorted(services[id].Tags) })
    end, "Service", "ID"),
  })
  made.Node = found and Node(found.Node) or json.null
  return made
end

function read.datacenters(names)
  return sorted(values.expect("list", names))
end

function read.roots(found)
  return list_of(found.Roots, function(root)
    return Root(root, { RootCertPEM = root.RootCert })
  end)
end

function read.leaf(found)
  return Leaf(found, { CertPEM = values.text(found.CertPEM) })
end

function read.peerings(peerings)
  return list_of(peerings, function(peering)
    return Peering(peering, { PeeringState = peering.State, StreamStatus = Stream(peering.StreamStatus) })
  end)
end

function read.partitions(partitions)
  return list_of(partitions, Partition, "Name")
end

function read.exported(services)
  return list_of(services, function(service)
    return Exported(service, { Consumers = Consumers(service.Consumers) })
  end, "Service")
end

function read.imported(services)
  return list_of(services, Imported, "Service")
end

function functions.explode(pairs)
  local flat = {}
  for _, pair in ipairs(values.expect("list", pairs)) do
    flat[pair.Key] = pair.Value
  end
  return helpers.explodeMap(flat)
end

function functions.byKey(pairs)
  local folders = {}
  for _, pair in ipairs(values.expect("list", pairs)) do
    local folder, key = pair.Key:match("^([^/]*)/(.+)$")
    if folder then
      folders[folder] = folders[folder] or {}
      folders[folder][key] = Pair(pair, { Key = key })
    end
  end
  return folders
end

---@param instances table[]
---@param key_of fun(instance: table): any
---@return table<any, table[]>
local function grouped(instances, key_of)
  local groups = {}
  for _, instance in ipairs(values.expect("list", instances)) do
    local key = key_of(instance)
    groups[key] = tables.extend(groups[key] or json.array(), { instance })
  end
  return groups
end

function functions.byPort(instances)
  return grouped(instances, function(instance)
    return instance.Port
  end)
end

--- `byMeta "a,b|int"`: a number is padded, so that the groups are in its order.
function functions.byMeta(names, instances)
  return grouped(instances, function(instance)
    local parts = {}
    for name in values.text(names):gmatch("[^,]+") do
      local numeric = name:match("^(.*)|int$")
      local value = instance.ServiceMeta[numeric or name] or ""
      if numeric then
        local number = math.tointeger(tonumber(value == "" and "0" or value:match("^[+-]?%d+$") or ""))
        value = ("%05d"):format(values.must(number, ("cannot parse %q as a number"):format(value)))
      end
      parts[#parts + 1] = value ~= "" and value or ("_no_%s_"):format(name)
    end
    return table.concat(parts, "_")
  end)
end

return { read = read, functions = functions }
