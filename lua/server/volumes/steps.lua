--- The two writes of an operation on a dynamic host volume: before its node is asked, and after.
local host_volumes = require("server.state.host_volumes")
local quote = require("drover.location").quote
local rules = require("server.volumes.rules")
local state = require("server.state")
local tables = require("util.tables")

local steps = {}

--- From here on nothing is placed on it, so no allocation can come between the check and the deletion.
---@param db server.Db
---@param volume table
---@param force boolean
---@return table? reply, string? problem, integer? status
local function begin_delete(db, volume, force)
  local users = tables.map(host_volumes.users(db, volume), function(alloc)
    return alloc.ID
  end)
  if users[1] then
    return nil, ("volume %s in use by allocations: [%s]"):format(volume.ID, table.concat(users, " ")), 409
  elseif state.nodes.contact(db, volume.NodeID) then
    local again = volume.Underway ~= ""
    volume.Underway, volume.Wanted = "delete", nil
    host_volumes.save(db, volume)
    return { Stored = volume, Again = again }
  elseif not force then
    local text = "the node %s of volume %s is gone: use force to forget the volume"
    return nil, text:format(volume.NodeID, volume.ID), 409
  end
  host_volumes.remove(db, volume)
  return {}
end

---@param db server.Db
---@param request table of HostVolume.Begin
---@return table? reply, string? problem, integer? status
function steps.begin(db, request)
  local wanted, operation = request.Volume, request.Operation
  local old = host_volumes.get(db, wanted.Namespace, wanted.ID)
  if not old and not request.New then
    return nil, ("no such volume: %s"):format(quote(wanted.ID)), 404
  elseif old and operation == "delete" then
    return begin_delete(db, old, request.Force)
  elseif old and old.Underway ~= "" then
    return nil, ("the %s of volume %s is still underway"):format(old.Underway, old.ID), 409
  end
  local problem = rules.complete(db, wanted, old, operation)
  if problem then
    return nil, problem, 400
  end
  wanted.Allocations = nil
  wanted.CreateIndex, wanted.CreateTime =
    old and old.CreateIndex or db.index, old and old.CreateTime or db.now
  local volume = old or tables.merge(wanted, { State = "pending", HostPath = "", CapacityBytes = 0 })
  volume.Underway, volume.Wanted = operation, wanted
  problem = state.quotas.refusal(db, "host_volumes", volume.Namespace, volume.ID, volume)
  if problem then
    return nil, problem, 400
  end
  host_volumes.save(db, volume)
  return { Stored = volume }
end

--- A failure leaves things as they were before the operation.
---@param db server.Db
---@param outcome table of HostVolume.Settle
---@return table? reply, string? problem, integer? status
function steps.settle(db, outcome)
  local volume = host_volumes.get(db, outcome.Namespace, outcome.ID)
  if not volume or volume.Underway == "" then
    return { Volume = volume }
  end
  local operation = volume.Underway
  if
    outcome.Failed and volume.HostPath == "" and operation ~= "delete"
    or not outcome.Failed and operation == "delete"
  then
    host_volumes.remove(db, volume)
    return {}
  elseif not outcome.Failed then
    volume = tables.merge(volume.Wanted, { State = "pending" }) -- until the node lists it
    if operation == "create" then
      volume.HostPath, volume.CapacityBytes = outcome.HostPath, outcome.CapacityBytes
    end
  end
  volume.Underway, volume.Wanted = "", nil
  host_volumes.save(db, volume)
  return { Volume = volume }
end

return steps
