--- CSI volumes, and how they are shown.
local codec = require("core.codec")
local csi_plugins = require("server.state.csi_plugins")
local keys = require("server.state.keys")
local modes = require("csi.modes")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local csi_volumes = {}

schema.record("CSIVolumeEvent", {
  { embed = "CSIVolume" },
  { "CurrentReaders", "int" },
  { "CurrentWriters", "int" },
  {
    "LastClaim",
    "?CSIClaimStatus",
    doc = "The claim that changed last. One that is gone has the state `released`.",
  },
})
schema.record("StoredCSIVolume", {
  { embed = "CSIVolumeEvent" },
  { "Deleting", "bool", doc = "A controller is being asked to delete it, so it takes no claim." },
  {
    "GrowsOnNodes",
    "bool",
    omitempty = true,
    doc = "A controller has expanded it, and needs nodes to follow.",
  },
})

local Stored = schema.type("StoredCSIVolume")

---@param db server.Db
---@param namespace string
---@param id string
---@return table? StoredCSIVolume
function csi_volumes.get(db, namespace, id)
  return db:get_as(keys.csi_volumes(namespace, id), "StoredCSIVolume")
end

---@param db server.Db
---@param volume table
local function put(db, volume)
  volume.ModifyIndex, volume.ModifyTime = db.index, db.now
  db:put(keys.csi_volumes(volume.Namespace, volume.ID), Stored:pack(volume))
end

--- A volume that exists, and is stored again when the write ends.
---@param db server.Db
---@param namespace string
---@param id string
---@return table
function csi_volumes.edit(db, namespace, id)
  return assert(db:edit(keys.csi_volumes(namespace, id), function()
    return csi_volumes.get(db, namespace, id)
  end, function(_, volume)
    if not volume.removed then
      put(db, volume)
    end
  end))
end

---@param volume table
---@return boolean
function csi_volumes.is_claimed(volume)
  return volume.CurrentReaders + volume.CurrentWriters > 0
end

--- The prefix of the volumes that stand for one of a provider's. An external ID can be longer than a key.
---@param volume table
---@param ... string a volume's namespace and ID
---@return string
local function external_key(volume, ...)
  local crypto = require("core.crypto")
  return keys.csi_plugin_volumes(
    volume.PluginID,
    crypto.hex(crypto.digest("sha256", volume.ExternalID)):sub(1, 32),
    ...
  )
end

--- The other volumes that have the same plugin and external ID, and so the same data.
---@param db server.Db
---@param volume table
---@return table[]
function csi_volumes.aliases(db, volume)
  local found = {}
  for _, key in ipairs((db:scan(external_key(volume)))) do
    if key ~= external_key(volume, volume.Namespace, volume.ID) then
      found[#found + 1] = csi_volumes.get(db, key:match("([^\0]*)\0([^\0]*)\0$"))
    end
  end
  return found
end

--- Stores a volume that is new or has been changed, and wakes what waits for one.
---@param db server.Db
---@param volume table
function csi_volumes.save(db, volume)
  put(db, volume)
  db:put(external_key(volume, volume.Namespace, volume.ID), "")
  state.evals.unblock(db)
  -- A system job does not wait for a volume that is missing; it only passes over the node.
  for _, head in ipairs(state.jobs.system(db)) do
    local wanted = false
    for _, group in
      ipairs(head.Namespace == volume.Namespace and state.jobs.field(db, head, "TaskGroups") or {})
    do
      for _, request in pairs(group.Volumes or {}) do
        wanted = wanted or request.Type == "csi" and request.Source == volume.ID
      end
    end
    if wanted then
      state.evals.create(db, head, "job-register")
    end
  end
end

---@param db server.Db
---@param volume table one that has no claims
function csi_volumes.remove(db, volume)
  local key = keys.csi_volumes(volume.Namespace, volume.ID)
  if db.edits[key] then
    db.edits[key].removed = true
  end
  db:delete(key)
  db:delete(external_key(volume, volume.Namespace, volume.ID))
  db:delete(keys.csi_unfinished(volume.Namespace, volume.ID))
end

--- Leaves out what a reply or an event must not show. The secrets are left out by their declaration.
---@param volume table it is changed
---@return table volume
function csi_volumes.redact(volume)
  local options = volume.MountOptions or {}
  volume.MountOptions =
    { FSType = options.FSType, MountFlags = (options.MountFlags or {})[1] and { "[REDACTED]" } }
  volume.Secrets = nil
  return volume
end

--- Adds what follows from its plugin.
---@param db server.Db
---@param volume table it is changed
---@param plugins table<string, table>? those that have been read already
---@return table volume
function csi_volumes.with_plugin(db, volume, plugins)
  plugins = plugins or {}
  local plugin = plugins[volume.PluginID]
    or csi_plugins.add_expected(db, assert(csi_plugins.get(db, volume.PluginID)))
  plugins[volume.PluginID] = plugin
  for _, field in ipairs(schema.get("CSICounts").fields) do
    volume[field.name] = plugin[field.name]
  end
  volume.ProviderVersion, volume.Schedulable =
    plugin.Version, csi_plugins.can_serve(plugin) and not volume.Deleting
  return volume
end

--- A volume as a user sees it.
---@param db server.Db
---@param volume table it is changed
---@return table CSIVolume
function csi_volumes.whole(db, volume)
  volume.ReadAllocs, volume.WriteAllocs, volume.Allocations = {}, {}, {}
  volume.Claims = require("server.state.csi_claims").of_volume(db, volume)
  for _, claim in ipairs(volume.Claims) do
    local alloc = state.allocs.rows:get(db, claim.AllocationID)
    volume[claim.Mode == modes.READ and "ReadAllocs" or "WriteAllocs"][claim.AllocationID] = codec.null
    volume.Allocations[#volume.Allocations + 1] = alloc and state.allocs.stub(alloc)
  end
  for _, field in ipairs({ "Context", "Parameters" }) do
    volume[field] = volume[field] or {}
  end
  return csi_volumes.redact(csi_volumes.with_plugin(db, volume))
end

--- A page of the list of volumes.
---@param db server.Db
---@param request table with the options of a query, and perhaps `PluginID` and `NodeID`
---@return table? reply, string? problem, integer? status
function csi_volumes.page(db, request)
  local plugins, on_node, everywhere = {}, nil, request.Namespace == "*"
  if (request.NodeID or "") ~= "" then
    on_node = tables.set(tables.map(db:scan(keys.csi_node_claims() .. request.NodeID), function(key)
      return keys.csi_volumes(key:match("([^\0]*)\0([^\0]*)\0[^\0]*\0$"))
    end))
  end
  return state.listing.page(db, request, "Volumes", {
    prefix = everywhere and keys.csi_volumes() or keys.csi_volumes(request.Namespace) .. request.Prefix,
    record = "CSIVolumeListStub",
    item = function(packed, key)
      local volume = (not on_node or on_node[key]) and assert(schema.type("CSIVolumeListStub"):unpack(packed))
      local wanted = volume
        and volume.ID:sub(1, #request.Prefix) == request.Prefix
        and ((request.PluginID or "") == "" or volume.PluginID == request.PluginID)
      return wanted and csi_volumes.with_plugin(db, volume, plugins) or nil
    end,
    resume = function(token)
      local namespace, id = token:match("^([^.]*)%.?(.*)$")
      return keys.csi_volumes(namespace) .. id
    end,
  })
end

return csi_volumes
