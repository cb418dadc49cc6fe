--- Dynamic host volumes, and the claims of groups on sticky ones.
local api = require("api")
local codec = require("core.codec")
local demands = require("acl.demands")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.host_volume")

local VOLUME, ID = { "Volume", "?HostVolume" }, { "ID", "string" }

--- A volume's own namespace wins over the request's.
---@param request table
---@return string
local function namespace_of(request)
  local own = request.Volume and request.Volume.Namespace or ""
  return own ~= "" and own or request.Namespace
end

---@param name string
---@param operation "create"|"register"
---@param doc string
local function declare_store(name, operation, doc)
  api.method(name, {
    doc = doc,
    route = "PUT /v1/volume/host/" .. operation,
    request = { VOLUME, { "PolicyOverride", "bool" } },
    reply = { VOLUME, { "Warnings", "string" } },
    allow = {
      when = function(caller, request)
        request.Namespace = namespace_of(request)
        return caller:in_namespace(request.Namespace, "host-volume-" .. operation)
          and demands.override(caller, request)
      end,
    },
    leader = function(request, ctx)
      local volume = request.Volume
      local problem = not volume and "missing volume definition"
        or require("server.volumes.rules").check(volume, operation)
      if problem then
        return nil, problem, 400
      end
      local new = volume.ID == ""
      volume.Namespace, volume.ID = namespace_of(request), new and require("core.sys").uuid() or volume.ID
      return require("server.volumes.operations").run(
        assert(ctx.server),
        { Operation = operation, Volume = volume, New = new }
      )
    end,
  })
end

declare_store(
  "HostVolume.Create",
  "create",
  "Has a node's plugin create a host volume, or change the one with that ID."
)
declare_store("HostVolume.Register", "register", "Makes a path that a node has already into a host volume.")

api.method("HostVolume.Delete", {
  doc = "Has its plugin delete a host volume that no allocation uses.",
  route = { "DELETE /v1/volume/host/{VolumeID}", "DELETE /v1/volume/host/{VolumeID}/delete" },
  query = { force = "Force" },
  request = { { "VolumeID", "string" }, { "Force", "bool", doc = "Forget it, if its node is gone." } },
  reply = {},
  allow = { namespace = "host-volume-delete" },
  leader = function(request, ctx)
    return require("server.volumes.operations").run(assert(ctx.server), {
      Operation = "delete",
      Volume = { Namespace = request.Namespace, ID = request.VolumeID },
      Force = request.Force,
    })
  end,
})

api.method("HostVolume.Begin", {
  doc = "Checks an operation on a host volume, and stores that it is underway.",
  request = { { "Operation", "string" }, VOLUME, { "New", "bool" }, { "Force", "bool" } },
  reply = {
    { "Stored", "?StoredHostVolume", doc = "Null if there is nothing to ask of a node." },
    { "Again", "bool", doc = "It takes the place of an operation that the node may have carried out." },
  },
  allow = "internal",
  write = function(db, request)
    return require("server.volumes.steps").begin(db, request)
  end,
})

api.method("HostVolume.Settle", {
  doc = "Stores what came of the operation that is underway.",
  request = { ID, { "Failed", "bool" }, { "HostPath", "string" }, { "CapacityBytes", "int" } },
  reply = { VOLUME },
  allow = "internal",
  write = function(db, request)
    return require("server.volumes.steps").settle(db, request)
  end,
})

api.method("HostVolume.Get", {
  doc = "Reads a host volume, with the allocations that use it.",
  route = "GET /v1/volume/host/{ID}",
  request = { ID },
  reply = { VOLUME },
  result = "Volume",
  missing = "volume not found",
  allow = { namespace = "host-volume-read" },
  read = function(db, request)
    local host_volumes = require("server.state.host_volumes")
    local volume = host_volumes.get(db, request.Namespace, request.ID)
    if volume then
      volume.Allocations = tables.map(host_volumes.users(db, volume), function(alloc)
        return state.allocs.stub(alloc.packed)
      end)
    end
    return { Volume = volume }
  end,
})

--- A page of the rows of a namespace, or of all, whose fields have the values that the request gives.
---@param db server.Db
---@param request table
---@param field string of the reply
---@param list { rows: function, record: string, exact: table<string, string>, prefixed: string[] }
---@return table? reply, string? problem, integer? status
local function page(db, request, field, list)
  local function starts(packed)
    for _, name in ipairs(list.prefixed) do
      if schema.text_of(packed, name):sub(1, #request.Prefix) == request.Prefix then
        return true
      end
    end
  end
  return state.listing.page(db, request, field, {
    prefix = list.rows(request.Namespace ~= "*" and request.Namespace or nil),
    record = list.record,
    item = function(packed)
      for name, value in pairs(list.exact) do
        if value ~= "" and schema.text_of(packed, name) ~= value then
          return nil
        end
      end
      return (request.Prefix == "" or starts(packed)) and codec.raw(packed) or nil
    end,
    -- A job's ID can hold any separator.
    token = function(key)
      return (
        key:sub(2):gsub("[^%w_-]", function(byte)
          return (".%02x"):format(byte:byte())
        end)
      )
    end,
    resume = function(token)
      return list.rows()
        .. token:gsub("%.(%x%x)", function(hex)
          return string.char(tonumber(hex, 16))
        end)
    end,
  })
end

api.method("HostVolume.List", {
  doc = "Lists the dynamic host volumes that the caller may read. A prefix is of the ID or of the name.",
  route = "GET /v1/volumes?type=host",
  query = { node_id = "NodeID", node_pool = "NodePool" },
  request = { { "NodeID", "string" }, { "NodePool", "string" } },
  reply = { { "Volumes", "[]HostVolumeStub" } },
  result = "Volumes",
  allow = { lists = "namespace", shows = "host-volume-read" },
  filters = true,
  read = function(db, request)
    return page(db, request, "Volumes", {
      rows = state.keys.host_volumes,
      record = "HostVolume",
      exact = { NodeID = request.NodeID, NodePool = request.NodePool },
      prefixed = { "ID", "Name" },
    })
  end,
})

api.method("TaskGroupHostVolumeClaim.List", {
  doc = "Lists the claims that tie groups to sticky host volumes.",
  route = "GET /v1/volumes/claims",
  query = { claim_id = "ClaimID", job_id = "JobID", task_group = "TaskGroup", volume_name = "VolumeName" },
  request = {
    { "ClaimID", "string", doc = "A prefix." },
    { "JobID", "string" },
    { "TaskGroup", "string" },
    { "VolumeName", "string" },
  },
  reply = { { "Claims", "[]TaskGroupHostVolumeClaim" } },
  result = "Claims",
  allow = { namespace = "host-volume-read", lists = "namespace" },
  filters = true,
  read = function(db, request)
    request.Prefix = request.ClaimID ~= "" and request.ClaimID or request.Prefix
    return page(db, request, "Claims", {
      rows = state.keys.volume_claims,
      record = "TaskGroupHostVolumeClaim",
      exact = { JobID = request.JobID, TaskGroupName = request.TaskGroup, VolumeName = request.VolumeName },
      prefixed = { "ID" },
    })
  end,
})

api.method("TaskGroupHostVolumeClaim.Delete", {
  doc = "Removes a claim, so that its group may be given another volume.",
  route = "DELETE /v1/volumes/claim/{ClaimID}",
  request = { { "ClaimID", "string" } },
  allow = { namespace = "host-volume-delete" },
  write = function(db, request)
    local found, values = db:scan(state.keys.volume_claims(request.Namespace))
    for position, packed in ipairs(values) do
      if schema.text_of(packed, "ID") == request.ClaimID then
        db:delete(found[position])
        state.evals.unblock(db)
        return {}
      end
    end
    return nil, "Task group volume claim does not exist", 404
  end,
})
