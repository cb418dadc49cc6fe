--- Claims on CSI volumes: what nodes ask, and the writes that the leader makes for them.
local api = require("api")
local errors = require("api.errors")
local modes = require("csi.modes")
local tables = require("util.tables")
require("schema.csi")

local VOLUME_ID, ALLOC_ID = { "VolumeID", "string" }, { "AllocationID", "string" }

---@return table
local function claims()
  return (require("server.state.csi_claims"))
end

api.method("CSIVolume.Claim", {
  doc = "Attaches a volume to the node of an allocation that was given it, and tells the node how to mount it.",
  request = {
    VOLUME_ID,
    ALLOC_ID,
    { "NodeID", "string" },
    { "Claim", "int" },
    { embed = "CSIVolumeCapability" },
  },
  reply = {
    { "Volume", "?CSIVolume" },
    { "PublishContext", "map[string]" },
    { "Grow", "bool", omitempty = true, doc = "The node is to grow what is on it, once it is published." },
  },
  reveal = true,
  allow = "client",
  leader = function(request, ctx)
    local server = assert(ctx.server)
    local name =
      { Namespace = request.Namespace, VolumeID = request.VolumeID, AllocationID = request.AllocationID }
    local claim = server:look(claims().get, name)
    if claim and claim.NodeID ~= request.CallingNode then
      return nil, errors.DENIED
    end
    return require("server.csi.claiming").grant(server, name)
  end,
})

api.method("CSIVolume.Unpublish", {
  doc = "Detaches a volume from a node where no allocation uses it. A node calls it to give up a claim.",
  route = "DELETE /v1/volume/csi/{VolumeID}/detach",
  request = { VOLUME_ID, { "Claim", "CSIClientClaim" } },
  query = { node = "Claim.NodeID" },
  from_http = function(request)
    request.Claim = { NodeID = request.Claim.NodeID or "", AllocationID = "" }
    return request.Claim.NodeID ~= "" and request or nil, "detach requires node ID", 400
  end,
  allow = {
    namespace = "csi-mount-volume",
    plugin = "read",
    or_node = function(_, node, request)
      return request.Claim.NodeID == node and request.Claim.AllocationID ~= ""
    end,
  },
  leader = function(request, ctx)
    local server, claim = assert(ctx.server), request.Claim
    -- Only a node can know that an allocation is done with its volume.
    if claim.AllocationID ~= "" and (request.caller.kind == "node" or request.caller.kind == "open") then
      return server:write("CSIVolume.Surrender", request)
    end
    local problem, status =
      require("server.csi.operations").detach(server, request.Namespace, request.VolumeID, claim.NodeID)
    return not problem and {} or nil, problem, status
  end,
})

api.method("CSIVolume.Surrender", {
  doc = "Starts the release of a claim at its node's word. One of Nomad's clients gives that before it has unpublished.",
  request = { VOLUME_ID, { "Claim", "CSIClientClaim" } },
  allow = "internal",
  write = function(db, request)
    local claim = claims().get(db, tables.merge(request, { AllocationID = request.Claim.AllocationID }))
    if claim and claim.NodeID ~= request.Claim.NodeID then
      return nil, errors.DENIED
    elseif claim then
      claim.Surrendered = true
      claims().save(db, claim)
      claims().advance(db, claim, request.Claim.State == modes.UNPUBLISHED and "unpublished" or "ended")
    end
    return {}
  end,
})

api.method("CSIVolume.BeginClaim", {
  doc = "Lets an allocation have its volume, if no rival does.",
  request = { VOLUME_ID, ALLOC_ID },
  allow = "internal",
  write = function(db, request)
    return require("server.csi.claiming").begin(db, request)
  end,
})

api.method("CSIVolume.Advance", {
  doc = "Stores that a step of a claim or of a release is done.",
  request = { VOLUME_ID, ALLOC_ID, { "Event", "string" } },
  reply = { { "State", "string" } },
  allow = "internal",
  write = function(db, request)
    local claim = claims().get(db, request)
    if claim then
      claims().advance(db, claim, request.Event)
    end
    return { State = claim and claim.State or "released" }
  end,
})
