--- The volume watcher: takes each claim that is being released through its remaining steps. All that it needs is
--- in the claim, so a new leader goes on where the last one stopped. It looks at no idle volume.
local async = require("async")
local calls = require("server.csi.calls")
local csi_claims = require("server.state.csi_claims")
local csi_plugins = require("server.state.csi_plugins")
local csi_volumes = require("server.state.csi_volumes")
local duration = require("util.duration")
local keys = require("server.state.keys")
local metrics = require("util.metrics")
local modes = require("csi.modes")
local state = require("server.state")
local tables = require("util.tables")
local logger = require("log").named("server.csi")

local watcher = {}

local FIRST_PAUSE, LONGEST_PAUSE = 20 * duration.MILLISECOND, 30 * duration.SECOND

--- Failures that are usual while a node does its own part of a release.
local QUIET_FAILURES = 5

--- Between looks at the list of unfinished work, for each entry that it had.
local REST = 20 * duration.MILLISECOND // 1000

---@param server server.Server
---@param claim table
---@param event string
---@return string? problem
local function advance(server, claim, event)
  local done, problem = server:write("CSIVolume.Advance", tables.merge(claim, { Event = event }))
  return not done and problem or nil
end

--- Whether the node's part of a release is to be passed over, because nobody is there to do it.
---@param db server.Db
---@param claim table
---@param forced boolean? an operator says that nothing on the node uses the volume
---@return boolean skip, string? problem
local function is_beyond_reach(db, claim, forced)
  local node = state.nodes.brief(db, claim.NodeID)
  if not node then
    return true
  elseif node.Status ~= "down" then
    return (forced or claim.Surrendered)
      and not csi_plugins.instance(db, claim.PluginID, "node", claim.NodeID)
  end
  -- Tasks outlive their agent. With no controller to cut one off, it may still be writing.
  local alloc = state.allocs.get(db, claim.AllocationID)
  local stopped = claim.Surrendered or alloc ~= nil and alloc.ClientStatus ~= "lost"
  local sole_writer = claim.Mode == modes.WRITE and modes.conflict(claim, claim)
  if forced or stopped or not sole_writer or claim.ExternalNodeID ~= "" then
    return true
  end
  return false, "its node is down and may still be writing; use `volume detach` if it is not"
end

---@param server server.Server
---@param claim table
---@param forced boolean?
---@return string? problem
local function unpublish(server, claim, forced)
  local skip, problem = server:look(is_beyond_reach, claim, forced)
  local volume = server:look(csi_volumes.get, claim.Namespace, claim.VolumeID)
  if not skip and not problem then
    local request = {
      AllocID = claim.AllocationID,
      VolumeNamespace = claim.Namespace,
      ExternalID = volume.ExternalID,
      ReadOnly = claim.Mode == modes.READ,
    }
    problem = select(2, calls.node(server, "NodeDetachVolume", tables.merge(claim, request)))
  end
  return problem or advance(server, claim, "unpublished")
end

--- Has the controller take a volume from a node, unless an allocation there still needs it.
--- The caller has the volume's turn.
---@param server server.Server
---@param volume table
---@param node string
---@param external string the provider's name for the node
---@return string? problem
function watcher.detach(server, volume, node, external)
  for _, other in ipairs(server:look(csi_claims.of_node, node, volume.PluginID, volume.Namespace, volume.ID)) do
    if other.State ~= "detaching" and other.ExternalNodeID == external then
      return nil
    end
  end
  -- A leader that has been replaced must not undo what the new one has granted since.
  if not server:catch_up() then
    return require("api.errors").NO_LEADER
  end
  local request = { VolumeID = volume.ExternalID, ClientCSINodeID = external, Secrets = volume.Secrets }
  return (select(2, calls.controller(server, volume.PluginID, "DetachVolume", request)))
end

---@param server server.Server
---@param name csi.ClaimName
---@return string? problem
local function detach(server, name)
  local _ <close> = calls.take_turn(name.Namespace, name.VolumeID)
  local claim = server:look(csi_claims.get, name)
  if claim and claim.State == "detaching" then
    local volume = server:look(csi_volumes.get, claim.Namespace, claim.VolumeID)
    return watcher.detach(server, volume, claim.NodeID, claim.ExternalNodeID)
      or advance(server, claim, "detached")
  end
end

--- Tries once to finish a release.
---@param server server.Server
---@param name csi.ClaimName
---@param forced boolean?
---@return string? problem
function watcher.release(server, name, forced)
  local claim = server:look(csi_claims.get, name)
  return claim and claim.State == "unpublishing" and unpublish(server, claim, forced) or detach(server, name)
end

--- A delete holds the volume's turn until it has stored its outcome, so with the turn, one that is still
--- marked was cut short. Its caller got no answer, and may ask again.
---@param server server.Server
---@param name csi.ClaimName
---@return string? problem
local function abandon_delete(server, name)
  local _ <close> = calls.take_turn(name.Namespace, name.VolumeID)
  if
    server:look(function(db)
      return db:get(keys.csi_unfinished(name.Namespace, name.VolumeID))
    end)
  then
    local done, problem = server:write("CSIVolume.MarkDeleting", name)
    return not done and problem or nil
  end
end

--- Works on one entry of the list until it is gone.
---@param server server.Server
---@param key string
local function finish(server, key)
  local namespace, volume, alloc = key:match("^.([^\0]*)\0([^\0]*)\0([^\0]*)")
  local name, failures, logged = { Namespace = namespace, VolumeID = volume, AllocationID = alloc }, 0, nil
  while true do
    local listed, claim, index = server:look(function(db)
      return db:get(key), csi_claims.get(db, name), db.index
    end)
    if not listed then
      return
    end
    local ok, problem = async.try(claim and watcher.release or abandon_delete, server, name)
    if problem then
      failures = failures + 1
      if (failures > QUIET_FAILURES or not ok) and problem ~= logged then
        logged = problem
        logger:warn("cannot release a claim yet", "volume_id", volume, "alloc_id", alloc, "error", problem)
      end
      async.sleep(FIRST_PAUSE)
      local causes = claim
        and {
          keys.csi_claims(namespace, volume, alloc),
          keys.csi_plugins(claim.PluginID),
          keys.nodes(claim.NodeID),
        }
      server:await_change(
        causes or { key },
        index,
        math.min(FIRST_PAUSE << math.min(failures, 20), LONGEST_PAUSE)
      )
    end
  end
end

--- Runs until it is cancelled.
---@param server server.Server
function watcher.run(server)
  local workers = {} ---@type table<string, async.Task>
  local _ <close> = async.defer(function()
    metrics.gauge("drover.csi.releasing", nil)
    for _, worker in pairs(workers) do
      worker:cancel()
    end
  end)
  while true do
    local listed, index = server:look(function(db)
      return db:scan(keys.csi_unfinished()), db.index
    end)
    local going = {}
    for _, key in ipairs(listed) do
      going[key] = workers[key] and not workers[key].done and workers[key] or async.spawn(finish, server, key)
    end
    -- Without this, a worker would wait for a node that no longer has anything to do.
    for key, worker in pairs(workers) do
      if not going[key] then
        worker:cancel()
      end
    end
    workers = going
    metrics.gauge("drover.csi.releasing", #listed)
    async.sleep(#listed * REST)
    server:await_change({ keys.csi_unfinished() }, index)
  end
end

return watcher
