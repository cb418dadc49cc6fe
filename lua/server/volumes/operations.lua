--- Creating, registering and deleting a dynamic host volume. Each is stored as underway, then asked of the
--- node, and then settled. A node's side can be repeated, so what a lost leader or node leaves underway
--- is simply asked again.
local async = require("async")
local duration = require("util.duration")
local errors = require("api.errors")
local host_volumes = require("server.state.host_volumes")
local node_calls = require("server.node_calls")
local state = require("server.state")
local tables = require("util.tables")
local logger = require("log").named("server.volumes")

local operations = {}

local METHODS = {
  create = "ClientHostVolume.Create",
  register = "ClientHostVolume.Register",
  delete = "ClientHostVolume.Delete",
}

--- Longer than a node gives a plugin.
local PATIENCE = 90 * duration.SECOND

--- The volumes, by ID, whose nodes this server is asking now.
---@type table<string, true>
local busy = {}

---@param id string
---@return any guard to be closed
local function hold(id)
  busy[id] = true
  return async.defer(function()
    busy[id] = nil
  end)
end

--- Has the node do what is underway, and stores the outcome if that is known.
---@param server server.Server
---@param volume table a StoredHostVolume
---@param again boolean an earlier try may have reached the node
---@return table? reply, string? problem, integer? status
local function carry_out(server, volume, again)
  local in_time, made, problem, status = async.timeout(PATIENCE, function()
    return node_calls(
      server,
      METHODS[volume.Underway],
      tables.merge(volume.Wanted or volume, { OwnsName = true })
    )
  end)
  if not in_time or status == errors.UNANSWERED or again and problem == errors.NO_NODE then
    local text = "node %s did not answer (%s); the %s of volume %s will be finished when it does"
    return nil,
      text:format(volume.NodeID, problem or "timed out", volume.Underway, volume.ID),
      errors.UNANSWERED
  end
  local outcome = tables.merge(made, { Namespace = volume.Namespace, ID = volume.ID, Failed = not made })
  local reply, failure = server:write("HostVolume.Settle", outcome)
  if made then
    return reply, failure
  elseif again then
    logger:error("an interrupted " .. volume.Underway .. " failed", "volume_id", volume.ID, "error", problem)
  end
  return nil, ("cannot %s the volume on node %s: %s"):format(volume.Underway, volume.NodeID, problem), 500
end

--- Runs one operation from its start.
---@param server server.Server
---@param request table for HostVolume.Begin
---@return table? reply, string? problem, integer? status
function operations.run(server, request)
  local id = request.Volume.ID
  if busy[id] then
    return nil, ("another operation on volume %s is underway"):format(id), 409
  end
  local _ <close> = hold(id)
  local begun, problem, status = server:write_and_read("HostVolume.Begin", request)
  if not begun or not begun.Stored then
    return begun, problem, status
  end
  return carry_out(server, begun.Stored, begun.Again)
end

---@param db server.Db
---@return table[]
local function abandoned(db)
  local found = {}
  for _, key in ipairs((db:scan(state.keys.volume_slots("underway")))) do
    local namespace, id = key:match("([^\0]*)\0([^\0]*)\0$")
    found[#found + 1] = not busy[id] and host_volumes.get(db, namespace, id) or nil
  end
  return found
end

--- Tries again, without waiting, each operation that nobody is carrying out.
---@param server server.Server
function operations.resume(server)
  for _, volume in ipairs(server:look(abandoned)) do
    local guard = hold(volume.ID)
    async.spawn(function()
      local _ <close> = guard
      carry_out(server, volume, true)
    end)
  end
end

return operations
