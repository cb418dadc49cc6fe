--- Which nodes can give a group a host volume, static or dynamic.
local host_volumes = require("server.state.host_volumes")
local keys = require("server.state.keys")
local modes = require("util.volume_modes")
local schema = require("schema")
local sys = require("core.sys")

local MISSING, CLAIMED =
  "missing compatible host volumes", "missing the host volume that the group has claimed"
local UNLIMITED = math.maxinteger

local Claim = schema.type("StoredVolumeClaim")

--- What is known of one source, for the length of a write.
---@class server.HostSource
---@field nodes table<string, integer> the copies that each node can take, if nobody else writes there
---@field dynamic table<string, true>

---@class server.HostSeeker: server.VolumeSeeker
---@field db server.Db
---@field request table
---@field owner server.VolumeOwner
---@field use string
---@field sources table<string, server.HostSource>
---@field claims table<string, table>? the group's, by node
local Seeker = {}
Seeker.__index = Seeker

---@param offer string
---@return boolean
function Seeker:accepts(offer)
  if host_volumes.STATIC[offer] then
    return offer == "write" or self.request.ReadOnly
  end
  return offer:find(host_volumes.term(self.owner.Namespace), 1, true) ~= nil
    and offer:find(host_volumes.term(modes.needed(self.request)), 1, true) ~= nil
end

---@param name string
---@return server.HostSource
function Seeker:source(name)
  local source = self.sources[name]
  if not source then
    source = { nodes = {}, dynamic = {} }
    local prefix, verdicts = keys.volume_offers(name), {}
    local found, offers = self.db:scan(prefix)
    for position, offer in ipairs(modes.can_list(name) and offers or {}) do
      if verdicts[offer] == nil then
        verdicts[offer] = self:accepts(offer)
      end
      if verdicts[offer] then
        local node, dynamic = found[position]:sub(#prefix + 1, -2), not host_volumes.STATIC[offer]
        source.nodes[node] = dynamic and self.use == "sole" and 1 or UNLIMITED
        source.dynamic[node] = dynamic or nil
      end
    end
    for _, rival in ipairs(next(source.dynamic) and modes.RIVALS[self.use] or {}) do
      prefix = keys.volume_users(name, rival)
      for _, key in ipairs((self.db:scan(prefix))) do
        local node = key:match("^[^\0]*", #prefix + 1)
        source.nodes[node] = not source.dynamic[node] and source.nodes[node] or nil
      end
    end
    self.sources[name] = source
  end
  return source
end

--- Whether the only writer in a copy's way on its predecessor's node is that predecessor.
---@param copy server.VolumeCopy
---@return boolean
function Seeker:inherits(copy)
  local node = copy.leaving and assert(copy.previous).NodeID
  if not node or not self:source(copy.source).dynamic[node] then
    return false
  end
  for _, rival in ipairs(modes.RIVALS[self.use]) do
    for _, key in ipairs((self.db:scan(keys.volume_users(copy.source, rival, node), nil, 2))) do
      if keys.last_part(key) ~= copy.leaving then
        return false
      end
    end
  end
  return true
end

---@param source string
---@param node string?
---@return string key
function Seeker:claim_key(source, node)
  local owner = self.owner
  -- A digest, since the names together can be longer than a key.
  local group = require("core.crypto").digest("sha256", owner.TaskGroup .. "\0" .. source)
  return keys.volume_claims(owner.Namespace, owner.JobID, ("%016x"):format((">i8"):unpack(group)), node)
end

--- The claims that tie a copy: its predecessor's; or else those that no allocation holds; or else, for a
--- canary, which is to take another's place, all of them.
---@param copy server.VolumeCopy
---@return table[]
function Seeker:claims_for(copy)
  if not self.claims then
    self.claims = {}
    for _, packed in ipairs(select(2, self.db:scan(self:claim_key(copy.source)))) do
      local claim = assert(Claim:unpack(packed))
      self.claims[claim.NodeID] = claim
    end
  end
  local own = self.claims[copy.only or copy.previous and copy.previous.NodeID]
  if own or copy.only then
    return { own }
  end
  local vacant, all = {}, {}
  for node, claim in pairs(self.claims) do
    all[#all + 1], vacant[#vacant + 1] = claim, not copy.residents[node] and claim or nil
  end
  return (vacant[1] or not copy.canary) and vacant or all
end

---@param copy server.VolumeCopy
---@return server.VolumeQuota
function Seeker:quota(copy)
  local nodes = self:source(copy.source).nodes
  local inherited = copy.previous and not nodes[copy.previous.NodeID] and self:inherits(copy)
  if inherited then
    nodes = require("util.tables").merge(nodes, { [copy.previous.NodeID] = 1 })
  end
  local claims = self.request.Sticky and self:claims_for(copy) or {}
  if not claims[1] then
    return { reason = MISSING, nodes = copy.only and { [copy.only] = nodes[copy.only] } or nodes }
  end
  local claimed = {}
  for _, claim in ipairs(claims) do
    local is_there = nodes[claim.NodeID]
      and host_volumes.slot(self.db, claim.NodeID, copy.source).ID == claim.VolumeID
    claimed[claim.NodeID] = is_there and 1 or nil
  end
  return { reason = CLAIMED, nodes = claimed, most = #claims }
end

---@param source string
---@param node string
---@param alloc string
function Seeker:stick(source, node, alloc)
  local db, claims = self.db, assert(self.claims)
  local claim = claims[node]
    or require("util.tables").merge(self.owner, {
      ID = sys.uuid(),
      TaskGroupName = self.owner.TaskGroup,
      VolumeID = host_volumes.slot(db, node, source).ID,
      VolumeName = source,
      NodeID = node,
      CreateIndex = db.index,
    })
  claims[node], claim.AllocID, claim.ModifyIndex = claim, alloc, db.index
  db:put(self:claim_key(source, node), Claim:pack(claim))
end

---@param name string
---@param node string
---@param alloc string
---@return string? handle
function Seeker:take(name, node, alloc)
  local source = self:source(name)
  if self.request.Sticky then
    self:stick(name, node, alloc)
  end
  if not source.dynamic[node] then
    return nil
  elseif self.use == "sole" then
    source.nodes[node] = nil
  end
  self.db:put(keys.volume_users(name, self.use, node, alloc), "")
  return self.use .. " " .. name
end

---@type server.VolumeProvider
return {
  seek = function(db, request, owner)
    local self = { db = db, request = request, owner = owner, use = modes.use(request), sources = {} }
    return setmetatable(self, Seeker)
  end,
  release = function(db, alloc, handle)
    local use, name = handle:match("^(%a+) (.*)$")
    db:delete(keys.volume_users(name, use, alloc.NodeID, alloc.ID))
  end,
  suited = function(db, request, namespace)
    local seeker = setmetatable({ request = request, owner = { Namespace = namespace } }, Seeker)
    local nodes = {}
    local found, offers = db:scan(keys.volume_offers(request.Source))
    for position, key in ipairs(found) do
      nodes[keys.last_part(key)] = seeker:accepts(offers[position]) and 1 or nil
    end
    return { reason = MISSING, nodes = nodes }
  end,
}
