--- Which nodes can give a group a CSI volume. Placing an allocation reserves its claim.
local csi_claims = require("server.state.csi_claims")
local csi_plugins = require("server.state.csi_plugins")
local csi_volumes = require("server.state.csi_volumes")
local modes = require("csi.modes")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local UNLIMITED = math.maxinteger

--- What placement needs of a plugin's instances. It is kept until the plugin changes.
---@class server.CSIReach
---@field stamp string of the plugin's row, which is stored again whenever an instance changes
---@field nodes table<string, table> the CSINodeInfo of each node where it is healthy
---@field limited boolean some of those take only so many volumes
---@field areas table<string, server.VolumeQuota> by topologies, the nodes that reach them

---@type table<string, server.CSIReach>
local reaches_by_plugin = {}

--- One plugin, as one group sees it for the length of a write.
---@class server.CSIPool
---@field plugin table
---@field reach server.CSIReach
---@field tight table<string, integer> on the nodes that may lack room for all the group's volumes, how much they have
---@field seekers integer how many of the group's requests need it

--- The pools of one group, by plugin, and its number of requests.
---@type table<server.VolumeOwner, { pools: table<string, server.CSIPool>, requests: integer }>
local groups = setmetatable({}, { __mode = "k" })

---@param db server.Db
---@param plugin table
---@return server.CSIReach
local function reach_of(db, plugin)
  local stamp, reach = plugin.ModifyIndex .. " " .. plugin.ModifyTime, reaches_by_plugin[plugin.ID]
  if not reach or reach.stamp ~= stamp then
    reach = { stamp = stamp, nodes = {}, limited = false, areas = {} }
    for node, info in pairs(csi_plugins.instances(db, plugin.ID, "node")) do
      info.NodeInfo.MaxVolumes = info.NodeInfo.MaxVolumes > 0 and info.NodeInfo.MaxVolumes or UNLIMITED
      reach.nodes[node] = info.Healthy and info.NodeInfo or nil
      reach.limited = reach.limited or info.NodeInfo.MaxVolumes < UNLIMITED
    end
    reaches_by_plugin[plugin.ID] = reach
  end
  return reach
end

---@param pool server.CSIPool
---@param node string
---@param load integer volumes that are claimed there
---@param requests integer
local function note_load(pool, node, load, requests)
  local room = pool.reach.nodes[node] and pool.reach.nodes[node].MaxVolumes - load
  pool.tight[node] = room and room < requests and room or nil
end

---@param db server.Db
---@param id string
---@param requests integer
---@return server.CSIPool
local function load_pool(db, id, requests)
  local plugin = assert(csi_plugins.get(db, id))
  local pool = { plugin = plugin, reach = reach_of(db, plugin), tight = {}, seekers = 0 }
  local loads = pool.reach.limited and csi_claims.loads(db, id)
  for node in pairs(loads and pool.reach.nodes or {}) do
    note_load(pool, node, loads and loads[node] or 0, requests)
  end
  return pool
end

--- Whether a node has every segment of one of a volume's topologies.
---@param info table a CSINodeInfo
---@param topologies table[]?
---@return boolean
local function reaches(info, topologies)
  local own = info.AccessibleTopology and info.AccessibleTopology.Segments or {}
  for _, topology in ipairs(topologies or {}) do
    local matches = true
    for name, value in pairs(topology.Segments or {}) do
      matches = matches and own[name] == value
    end
    if matches then
      return true
    end
  end
  return not (topologies and topologies[1])
end

---@class server.CSISeeker: server.VolumeSeeker
---@field db server.Db
---@field owner server.VolumeOwner
---@field use table
---@field volumes table<string, table|false> by source
---@field ranks table<server.CSIPool, integer> the room that a node needs for this request and the group's earlier ones
local Seeker = {}
Seeker.__index = Seeker

---@param source string
---@return table? volume, server.CSIPool pool
function Seeker:find(source)
  if self.volumes[source] == nil then
    self.volumes[source] = csi_volumes.get(self.db, self.owner.Namespace, source) or false
  end
  local volume, group = self.volumes[source] or nil, groups[self.owner]
  local pool = volume
    and (group.pools[volume.PluginID] or load_pool(self.db, volume.PluginID, group.requests))
  if volume and pool and not self.ranks[pool] then
    pool.seekers = pool.seekers + 1
    group.pools[volume.PluginID], self.ranks[pool] = pool, pool.seekers
  end
  return volume, pool --[[@as server.CSIPool]]
end

--- Why no node can have the volume, if that is so. A claim that is on its way out is no obstacle: the node
--- waits for its release.
---@param volume table
---@param pool server.CSIPool
---@param leaving string?
---@return string?
function Seeker:obstacle(volume, pool, leaving)
  local use = self.use
  if not modes.allows(volume, use) then
    return ("CSI volume %s has no capability %s with %s"):format(
      volume.ID,
      use.AccessMode,
      use.AttachmentMode
    )
  elseif use.Mode == modes.WRITE and use.AccessMode:find("reader") then
    return ("CSI volume %s is read-only in the mode %s"):format(volume.ID, use.AccessMode)
  elseif volume.Deleting or not csi_plugins.can_serve(pool.plugin) then
    return ("CSI volume %s is unschedulable"):format(volume.ID)
  end
  for _, claim in ipairs(csi_claims.rivals(self.db, volume, use, leaving)) do
    local alloc = not csi_claims.RELEASING[claim.State] and state.allocs.get(self.db, claim.AllocationID)
    -- A trial of a plan stores claims and no allocations.
    if alloc == nil or alloc and state.allocs.is_live(alloc) then
      local kind = use.Mode == modes.READ and "reader" or "writer"
      return ("CSI volume %s has exhausted its available %s claims"):format(volume.ID, kind)
    end
  end
end

--- The nodes that reach a volume. Volumes that are alike share the result.
---@param volume table
---@param pool server.CSIPool
---@return server.VolumeQuota
local function area_of(volume, pool)
  local name = schema.type("[]CSITopology"):pack(volume.Topologies or {})
  local area = pool.reach.areas[name]
  if not area then
    area = {
      reason = ("CSI plugin %s is missing from the client, or unhealthy"):format(volume.PluginID),
      nodes = {},
    }
    for node, info in pairs(pool.reach.nodes) do
      area.nodes[node] = reaches(info, volume.Topologies) and UNLIMITED or nil
      area.reason = area.nodes[node] and area.reason or "did not meet topology requirement"
    end
    pool.reach.areas[name] = area
  end
  return area
end

---@param copy server.VolumeCopy
---@return server.VolumeQuota
function Seeker:quota(copy)
  local volume, pool = self:find(copy.source)
  if not volume then
    return { reason = "missing CSI Volume " .. copy.source }
  end
  local obstacle = self:obstacle(volume, pool, copy.leaving)
  if obstacle then
    return { reason = obstacle }
  end
  local area = area_of(volume, pool)
  local quota =
    { reason = area.reason, nodes = area.nodes, most = modes.conflict(self.use, self.use) and 1 or nil }
  if copy.only then
    quota.nodes = { [copy.only] = area.nodes[copy.only] }
  end
  -- A predecessor that is being stopped makes room on its own node.
  local freed = copy.leaving and copy.previous.VolumeUses and copy.previous.NodeID
  for node, room in pairs(pool.tight) do
    if
      room < self.ranks[pool]
      and quota.nodes[node]
      and node ~= freed
      and not csi_claims.is_on_node(self.db, volume, node)
    then
      quota.nodes = quota.nodes == area.nodes and tables.merge(area.nodes) or quota.nodes
      quota.nodes[node] = nil
      quota.reason = ("CSI plugin %s has the maximum number of volumes on the client"):format(volume.PluginID)
    end
  end
  return quota
end

---@param source string
---@param node string
---@param alloc string
---@return string handle
function Seeker:take(source, node, alloc)
  local volume, pool = self:find(source)
  ---@cast volume table
  local load = csi_claims.reserve(
    self.db,
    tables.merge(self.use, {
      Namespace = volume.Namespace,
      VolumeID = volume.ID,
      PluginID = volume.PluginID,
      AllocationID = alloc,
      NodeID = node,
    })
  )
  if load then
    note_load(pool, node, load, groups[self.owner].requests)
  end
  return volume.ID
end

---@type server.VolumeProvider
return {
  seek = function(db, request, owner)
    groups[owner] = groups[owner] or { pools = {}, requests = 0 }
    groups[owner].requests = groups[owner].requests + 1
    local self = { db = db, owner = owner, use = modes.of(request), volumes = {}, ranks = {} }
    return setmetatable(self, Seeker)
  end,
  release = function(db, alloc, handle)
    local claim =
      csi_claims.get(db, { Namespace = alloc.Namespace, VolumeID = handle, AllocationID = alloc.ID })
    if claim then
      csi_claims.advance(db, claim, "ended")
    end
  end,
  -- Health plays no part, or a plugin's restart would stop a system job that has its volume already.
  suited = function(db, request, namespace)
    local volume, nodes = csi_volumes.get(db, namespace, request.Source), {}
    for node, info in pairs(volume and csi_plugins.instances(db, volume.PluginID, "node") or {}) do
      nodes[node] = volume and reaches(info.NodeInfo, volume.Topologies) and 1 or nil
    end
    for _, claim in ipairs(volume and csi_claims.of_volume(db, volume) or {}) do
      nodes[claim.NodeID] = 1
    end
    return { reason = "missing CSI Volume " .. request.Source, nodes = nodes }
  end,
}
