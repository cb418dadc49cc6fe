--- Claims on CSI volumes: one for each allocation and volume, from its placement until all is undone.
---
--- A state is stored before the call that it stands for is made, and every call may be repeated. So whoever
--- reads a claim after a crash knows what may have been done, and what is left to do.
local csi_volumes = require("server.state.csi_volumes")
local keys = require("server.state.keys")
local modes = require("csi.modes")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local csi_claims = {}

schema.record("StoredCSIClaim", {
  { embed = "CSIClaimStatus" },
  { "Namespace", "string" },
  { "VolumeID", "string" },
  { "PluginID", "string" },
  { "Surrendered", "bool", doc = "Its node has said that the allocation is done with the volume." },
})

local Stored = schema.type("StoredCSIClaim")

--- For each state, where each event leads. Any other event changes nothing.
---
--- The events: the node `asks` for the volume; it is `granted`; the allocation has `ended`; the node has
--- `unpublished` it; the controller has `detached` it.
local NEXT = {
  reserved = { asks = "attaching", ended = "released", unpublished = "released" },
  attaching = { granted = "attached", ended = "detaching", unpublished = "detaching" },
  attached = { ended = "unpublishing", unpublished = "detaching" },
  unpublishing = { unpublished = "detaching" },
  detaching = { detached = "released" },
}

--- The states in which the watcher has something to do.
csi_claims.RELEASING = { unpublishing = true, detaching = true }

---@alias csi.ClaimName { Namespace: string, VolumeID: string, AllocationID: string }

---@param db server.Db
---@param name csi.ClaimName
---@return table? StoredCSIClaim
function csi_claims.get(db, name)
  return db:get_as(keys.csi_claims(name.Namespace, name.VolumeID, name.AllocationID), "StoredCSIClaim")
end

---@param db server.Db
---@param volume { Namespace: string, ID: string }
---@return table[]
function csi_claims.of_volume(db, volume)
  return tables.map(select(2, db:scan(keys.csi_claims(volume.Namespace, volume.ID))), function(packed)
    return assert(Stored:unpack(packed))
  end)
end

--- The claims on a node: all, or those of a plugin, or of that plugin's volume.
---@param db server.Db
---@param node string
---@param ... string the plugin; the volume's namespace and ID
---@return table[]
function csi_claims.of_node(db, node, ...)
  return tables.map(db:scan(keys.csi_node_claims(node, ...)), function(key)
    return db:get_as(keys.csi_claims(key:match("([^\0]*)\0([^\0]*)\0([^\0]*)\0$")), "StoredCSIClaim")
  end)
end

---@param db server.Db
---@param volume { PluginID: string, Namespace: string, ID: string }
---@param node string
---@return boolean
function csi_claims.is_on_node(db, volume, node)
  return db:has_any(keys.csi_node_claims(node, volume.PluginID, volume.Namespace, volume.ID))
end

--- How many of a plugin's volumes are claimed on each node that has any.
---@param db server.Db
---@param plugin string
---@return table<string, integer>
function csi_claims.loads(db, plugin)
  local prefix, loads = keys.csi_instances(plugin, "load"), {}
  local found, counts = db:scan(prefix)
  for position, key in ipairs(found) do
    loads[key:sub(#prefix + 1, -2)] = tonumber(counts[position], 16)
  end
  return loads
end

--- Counts a volume for a node or takes it off, if no claim there is listed for it.
---@param db server.Db
---@param claim table
---@param change integer
---@return integer? load the new one
local function change_load(db, claim, change)
  if db:has_any(keys.csi_node_claims(claim.NodeID, claim.PluginID, claim.Namespace, claim.VolumeID)) then
    return nil
  end
  local key = keys.csi_instances(claim.PluginID, "load", claim.NodeID)
  local load = tonumber(db:get(key) or "0", 16) + change
  if load > 0 then
    db:put(key, keys.number(load))
  else
    db:delete(key)
  end
  return load
end

---@param db server.Db
---@param claim table
---@param change integer to the number of the volume's claims
local function note(db, claim, change)
  local volume = csi_volumes.edit(db, claim.Namespace, claim.VolumeID)
  local counter = claim.Mode == modes.READ and "CurrentReaders" or "CurrentWriters"
  volume[counter], volume.LastClaim = volume[counter] + change, claim
  if not csi_volumes.is_claimed(volume) then
    volume.AccessMode, volume.AttachmentMode = "", ""
  elseif change > 0 and (volume.AccessMode == "" or claim.Mode == modes.WRITE) then
    volume.AccessMode, volume.AttachmentMode = claim.AccessMode, claim.AttachmentMode
  end
end

---@param claim table
---@return string row, string by_node, string unfinished
local function keys_of(claim)
  local namespace, volume, alloc = claim.Namespace, claim.VolumeID, claim.AllocationID
  return keys.csi_claims(namespace, volume, alloc),
    keys.csi_node_claims(claim.NodeID, claim.PluginID, namespace, volume, alloc),
    keys.csi_unfinished(namespace, volume, alloc)
end

--- Forgets a claim, whatever is left to undo.
---@param db server.Db
---@param claim table
function csi_claims.drop(db, claim)
  claim.State = "released"
  for _, key in ipairs({ keys_of(claim) }) do
    db:delete(key)
  end
  change_load(db, claim, -1)
  note(db, claim, -1)
  state.evals.unblock(db)
  state.drains.advance(db, claim.NodeID)
end

---@param db server.Db
---@param claim table
function csi_claims.save(db, claim)
  local row, _, unfinished = keys_of(claim)
  db:put(row, Stored:pack(claim))
  if csi_claims.RELEASING[claim.State] then
    db:put(unfinished, "")
  end
  note(db, claim, 0)
end

--- Adds the claim of an allocation that is being placed.
---@param db server.Db
---@param claim table
---@return integer? load of its node, if that has risen
function csi_claims.reserve(db, claim)
  local row, by_node = keys_of(claim)
  local own = db:get_as(row, "StoredCSIClaim")
  -- A group that asks for a volume twice has one claim, which writes if either request does.
  if own and own.Mode >= claim.Mode then
    return nil
  elseif own then
    note(db, own, -1)
  end
  claim.State = "reserved"
  db:put(row, Stored:pack(claim))
  local load = change_load(db, claim, 1)
  db:put(by_node, "")
  note(db, claim, 1)
  return load
end

--- Takes a claim to its next state, if the event leads to one.
---@param db server.Db
---@param claim table it is changed
---@param event "asks"|"granted"|"ended"|"unpublished"|"detached"
function csi_claims.advance(db, claim, event)
  local following = NEXT[claim.State][event]
  if following == "released" or following == "detaching" and claim.ExternalNodeID == "" then
    csi_claims.drop(db, claim)
  elseif following then
    claim.State = following
    csi_claims.save(db, claim)
  end
end

--- The other claims on a volume that rule out a use, in whatever state.
---@param db server.Db
---@param volume table
---@param use csi.Use
---@param own string? the ID of the allocation that is to use it
---@return table[]
function csi_claims.rivals(db, volume, use, own)
  local claims = modes.can_conflict(volume, use) and csi_claims.of_volume(db, volume) or {}
  return tables.filter(claims, function(claim)
    return claim.AllocationID ~= own and modes.conflict(claim, use)
  end)
end

return csi_claims
