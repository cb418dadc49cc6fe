--- CSI volumes and their snapshots.
local api = require("api")
local demands = require("acl.demands")
local state = require("server.state")
local tables = require("util.tables")
require("schema.csi")

local VOLUME_ID, PLUGIN_ID = { "VolumeID", "string" }, { "PluginID", "string" }
local VOLUME_IDS, SECRETS = { "VolumeIDs", "[]string" }, { "Secrets", "map[string]" }
local VOLUMES, SNAPSHOTS = { "Volumes", "[]CSIVolume" }, { "Snapshots", "[]CSISnapshot" }

local LIST = "csi-list-volume csi-read-volume csi-mount-volume list-jobs"
local WRITE = { namespace = "csi-write-volume", plugin = "read" }

---@return table
local function volumes()
  return (require("server.state.csi_volumes"))
end

---@param db server.Db
---@param request table
---@return table? volume, string? problem, integer? status
local function find(db, request)
  local volume = volumes().get(db, request.Namespace, request.VolumeID)
  return volume, not volume and "volume not found: " .. request.VolumeID or nil, 404
end

api.method("CSIVolume.List", {
  doc = "Lists CSI volumes.",
  route = "GET /v1/volumes?type=csi",
  request = { PLUGIN_ID, { "NodeID", "string", doc = "Only those that are claimed on this node." } },
  query = { plugin_id = "PluginID", node_id = "NodeID" },
  reply = { { "Volumes", "[]CSIVolumeListStub" } },
  result = "Volumes",
  allow = { namespace = LIST, lists = "namespace" },
  filters = true,
  read = function(db, request)
    return volumes().page(db, request)
  end,
})

api.method("CSIVolume.ListUntyped", {
  doc = "Lists nothing: the type of volume must be named.",
  route = "GET /v1/volumes",
  reply = "[]CSIVolumeListStub",
  allow = "anyone",
  from_http = function(request, query)
    return not query.type and request or nil, "no such type of volume: it is csi or host", 404
  end,
  agent = function()
    return {}
  end,
})

api.method("CSIVolume.Get", {
  doc = "Reads a CSI volume, with its claims.",
  route = "GET /v1/volume/csi/{ID}",
  request = { { "ID", "string" } },
  reply = { { "Volume", "?CSIVolume" } },
  result = "Volume",
  missing = "volume not found",
  allow = { namespace = "csi-read-volume csi-mount-volume read-job" },
  read = function(db, request)
    local volume = volumes().get(db, request.Namespace, request.ID)
    return { Volume = volume and volumes().whole(db, volume) }
  end,
})

---@param request table
---@param volume table
---@return string
local function namespace_of(request, volume)
  return volume.Namespace ~= "" and volume.Namespace or request.Namespace
end

--- A volume may name a namespace of its own.
---@type acl.Rule
local DEFINE = {
  plugin = "read",
  when = function(caller, request)
    local given = request.Volumes or {}
    for _, volume in ipairs(given[1] and given or { request }) do
      if not caller:in_namespace(namespace_of(request, volume), "csi-write-volume") then
        return false
      end
    end
    return demands.override(caller, request)
  end,
}

---@param name string
---@param route string|string[]
---@param doc string
local function declare_definition(name, route, doc)
  api.method("CSIVolume." .. name, {
    doc = doc,
    route = route,
    request = {
      { "VolumeID", "string", doc = "Only fills the path." },
      VOLUMES,
      { "PolicyOverride", "bool" },
    },
    reply = { VOLUMES },
    allow = DEFINE,
    leader = function(request, ctx)
      local server, reply = assert(ctx.server), { Volumes = {} }
      for _, volume in ipairs(request.Volumes or {}) do
        volume.Namespace = namespace_of(request, volume)
        local problem = require("server.csi.definition").check(volume)
        if problem then
          return nil, problem, 400
        end
      end
      for position, volume in ipairs(request.Volumes or {}) do
        local stored, problem, status =
          require("server.csi.operations").define(server, volume, name == "Create")
        if not stored then
          return nil, problem, status
        end
        reply.Index, reply.Volumes[position] = stored.Index, server:look(volumes().whole, stored.Volume)
      end
      return reply.Index and reply, "missing volume definition", 400
    end,
  })
end

declare_definition(
  "Register",
  { "PUT /v1/volume/csi/{VolumeID}", "PUT /v1/volumes?type=csi" },
  "Adds a volume that the storage provider has, or changes or expands one."
)
declare_definition(
  "Create",
  "PUT /v1/volume/csi/{VolumeID}/create",
  "Has a plugin create a volume, or changes or expands one."
)

api.method("CSIVolume.Store", {
  doc = "Stores what a user and a controller have said of a volume.",
  request = {
    { "Volume", "CSIVolume" },
    { "Created", "bool", doc = "It is meant to be new at the provider." },
    { "GrowsOnNodes", "bool", doc = "It has been expanded, and each node that mounts it must follow." },
  },
  reply = { { "Volume", "CSIVolume" } },
  allow = "internal",
  write = function(db, request)
    local volume, problem = require("server.csi.definition").apply(db, request.Volume)
    -- A controller that is asked for a name again answers with the volume that it made before.
    if volume and request.Created and volumes().aliases(db, volume)[1] then
      return nil,
        ("the name %q is taken: the plugin gave the data of another volume"):format(volume.Name),
        409
    elseif volume then
      volume.GrowsOnNodes = volume.GrowsOnNodes or request.GrowsOnNodes
      volumes().save(db, volume)
    end
    return volume and { Volume = volume }, problem, 400
  end,
})

--- Calls `each` for the volume in the path, or for those that a request over RPC lists.
---@param request table
---@param each fun(id: string): any, string?, integer?
---@return any reply, string? problem, integer? status
local function for_each_id(request, each)
  local reply, problem, status = nil, "missing volume IDs", 400 ---@type any, string?, integer?
  for _, id in ipairs(request.VolumeID ~= "" and { request.VolumeID } or request.VolumeIDs or {}) do
    reply, problem, status = each(id)
    if not reply then
      break
    end
  end
  return reply, problem, status
end

api.method("CSIVolume.Deregister", {
  doc = "Forgets a volume that has no claims, and leaves it with the storage provider.",
  route = "DELETE /v1/volume/csi/{VolumeID}",
  request = { VOLUME_ID, VOLUME_IDS, { "Force", "bool", doc = "Drop the claims that are being released." } },
  query = { force = "Force" },
  allow = { namespace = "csi-write-volume" },
  leader = function(request, ctx)
    return for_each_id(request, function(id)
      -- A forced one is for a release that hangs, so it does not wait for that.
      local _ <close> = not request.Force and require("server.csi.calls").take_turn(request.Namespace, id)
        or nil
      local name = { Namespace = request.Namespace, VolumeID = id, Force = request.Force }
      return assert(ctx.server):write("CSIVolume.Remove", name)
    end)
  end,
})

api.method("CSIVolume.Remove", {
  doc = "Removes a volume from the state.",
  request = { VOLUME_ID, { "Force", "bool" } },
  allow = "internal",
  write = function(db, request)
    local claims = require("server.state.csi_claims")
    local volume, problem, status = find(db, request)
    if not volume then
      return nil, problem, status
    end
    for _, claim in ipairs(claims.of_volume(db, volume)) do
      if not (request.Force and claims.RELEASING[claim.State]) then
        return nil, "volume in use: " .. volume.ID, 409
      end
      claims.drop(db, claim)
    end
    volumes().remove(db, volume)
    return {}
  end,
})

api.method("CSIVolume.Delete", {
  doc = "Has its plugin delete a volume that has no claims.",
  route = "DELETE /v1/volume/csi/{VolumeID}/delete",
  request = { VOLUME_ID, VOLUME_IDS, SECRETS },
  secrets_header = "X-Nomad-CSI-Secrets",
  allow = WRITE,
  leader = function(request, ctx)
    return for_each_id(request, function(id)
      return require("server.csi.operations").delete(
        assert(ctx.server),
        request.Namespace,
        id,
        request.Secrets
      )
    end)
  end,
})

api.method("CSIVolume.MarkDeleting", {
  doc = "Keeps new claims off a volume while a controller deletes it, or ends that.",
  request = { VOLUME_ID, { "Deleting", "bool" } },
  allow = "internal",
  write = function(db, request)
    local volume, problem, status = find(db, request)
    local unfinished = state.keys.csi_unfinished(request.Namespace, request.VolumeID)
    if not volume then
      return nil, problem, status
    elseif not request.Deleting then
      db:delete(unfinished)
      state.evals.unblock(db)
    elseif volumes().is_claimed(volume) then
      return nil, "volume in use: " .. volume.ID, 409
    elseif tables.filter(volumes().aliases(db, volume), volumes().is_claimed)[1] then
      return nil, ("volume in use: %s, as another volume with its external ID"):format(volume.ID), 409
    else
      db:put(unfinished, "")
    end
    volumes().edit(db, volume.Namespace, volume.ID).Deleting = request.Deleting
    return {}
  end,
})

--- A handler that asks a controller for a page of a list.
---@param kind "Volumes"|"Snapshots"
---@return api.Handler
local function external_list(kind)
  return function(request, ctx)
    if request.PluginID == "" then
      return nil, "missing plugin ID", 400
    end
    local page =
      { MaxEntries = math.min(math.max(request.PerPage, 0), 0x7fffffff), StartingToken = request.NextToken }
    page.Secrets = request.Secrets
    local reply, problem, status = require("server.csi.calls").controller(
      assert(ctx.server),
      request.PluginID,
      "List" .. kind,
      page,
      "SupportsList" .. kind
    )
    return reply and { [kind] = reply.Entries or {}, NextToken = reply.NextToken }, problem, status
  end
end

api.method("CSIVolume.ListExternal", {
  doc = "Lists the volumes that a plugin's storage provider has.",
  route = "GET /v1/volumes/external",
  request = { PLUGIN_ID },
  query = { plugin_id = "PluginID" },
  reply = { { "Volumes", "[]CSIVolumeExternalStub" } },
  allow = { namespace = LIST },
  leader = external_list("Volumes"),
})

api.method("CSIVolume.ListSnapshots", {
  doc = "Lists the snapshots that a plugin's storage provider has.",
  route = "GET /v1/volumes/snapshot",
  request = { PLUGIN_ID, SECRETS },
  query = { plugin_id = "PluginID" },
  secrets_header = "X-Nomad-CSI-Secrets",
  reply = { SNAPSHOTS },
  allow = { namespace = LIST },
  leader = external_list("Snapshots"),
})

api.method("CSIVolume.CreateSnapshot", {
  doc = "Has plugins take snapshots of volumes.",
  route = "POST /v1/volumes/snapshot",
  request = { SNAPSHOTS },
  reply = { SNAPSHOTS },
  allow = WRITE,
  leader = function(request, ctx)
    local made = {}
    for position, wanted in ipairs(request.Snapshots or {}) do
      local snapshot, problem, status =
        require("server.csi.operations").snapshot(assert(ctx.server), request.Namespace, wanted)
      if not snapshot then
        return nil, problem, status
      end
      made[position] = snapshot
    end
    return made[1] and { Snapshots = made }, "missing snapshot definition", 400
  end,
})

api.method("CSIVolume.DeleteSnapshot", {
  doc = "Has a plugin delete a snapshot.",
  route = "DELETE /v1/volumes/snapshot",
  request = { PLUGIN_ID, { "ID", "string" }, SECRETS, SNAPSHOTS },
  query = { plugin_id = "PluginID", snapshot_id = "ID" },
  secrets_header = "X-Nomad-CSI-Secrets",
  allow = WRITE,
  leader = function(request, ctx)
    for _, snapshot in ipairs(request.Snapshots or { request }) do
      if snapshot.ID == "" or snapshot.PluginID == "" then
        return nil, "missing plugin ID or snapshot ID", 400
      end
      local done, problem, status = require("server.csi.calls").controller(
        assert(ctx.server),
        snapshot.PluginID,
        "DeleteSnapshot",
        { ID = snapshot.ID, Secrets = tables.merge(request.Secrets, snapshot.Secrets) },
        "SupportsCreateDeleteSnapshot"
      )
      if not done then
        return nil, problem, status
      end
    end
    return {}
  end,
})
