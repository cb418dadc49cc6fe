--- Volumes are registered here once the other cluster has let go of them, so that none has two writers.
local import = require("cmd.lib.import")
local tables = require("util.tables")

local found, must, pick = import.found, import.must, import.pick

local CSI_FIELDS = [[ID Namespace Name ExternalID PluginID RequestedCapacityMin RequestedCapacityMax
  RequestedCapabilities RequestedTopologies MountOptions Parameters Context]]

--- Its allocations in the other cluster that have not ended.
---@param volume table
---@return import.Item?
local function in_use(volume)
  for _, alloc in ipairs(volume.Allocations or {}) do
    if
      alloc.ClientStatus == "pending"
      or alloc.ClientStatus == "running"
      or alloc.ClientStatus == "unknown"
    then
      return { verdict = "waits", note = ("%s still uses it there"):format(alloc.Name) }
    end
  end
end

---@param run import.Run
---@param stub table
---@return import.Item
local function judge_csi(run, stub)
  local place = { ID = stub.ID, Namespace = stub.Namespace }
  if found(run.to.CSIVolume.Get(place)) then
    return { verdict = "same" }
  end
  local theirs = must(run.from.CSIVolume.Get(place))
  local plugin = found(run.to.CSIPlugin.Get({ ID = theirs.PluginID }))
  if ((theirs.MountOptions or {}).MountFlags or {})[1] then
    return { verdict = "left", note = "its mount flags cannot be read; use `volume register` with its file" }
  elseif stub.CurrentWriters + stub.CurrentReaders > 0 then
    return in_use(theirs) or { verdict = "waits", note = "it is still claimed there" }
  elseif not plugin or plugin.ControllerRequired and plugin.ControllersHealthy == 0 then
    return { verdict = "waits", note = ("the plugin %q does not run here yet"):format(theirs.PluginID) }
  end
  return {
    verdict = "absent",
    note = "secrets cannot be read; if it has any, use `volume register` with its file",
    copy = function()
      local volume = pick(theirs, CSI_FIELDS)
      return run.to.CSIVolume.Register({
        VolumeID = volume.ID,
        Namespace = volume.Namespace,
        Volumes = { volume },
      })
    end,
  }
end

--- A node that has moved has a new ID, and is known by its name.
---@param run import.Run
---@param stub table
---@param nodes table[] those that are ready here
---@return import.Item
local function judge_host(run, stub, nodes)
  local theirs = must(run.from.HostVolume.Get({ ID = stub.ID, Namespace = stub.Namespace }))
  local old = found(run.from.Node.GetNode({ NodeID = theirs.NodeID }))
  local alike = tables.filter(nodes, function(node)
    return old and node.Name == old.Name
  end)
  if not old or alike[2] then
    local why = old and "several nodes here are named " .. old.Name or "its node is no longer known there"
    return { verdict = "left", note = ("%s; use `volume register` for %s"):format(why, theirs.HostPath) }
  elseif not alike[1] then
    return { verdict = "waits", note = ("the node %s has not moved yet"):format(old.Name) }
  end
  local present = must(run.to.HostVolume.List:all({ Namespace = theirs.Namespace, NodeID = alike[1].ID }))
  return tables.find(present, "Name", theirs.Name) and { verdict = "same" }
    or in_use(theirs)
    or {
      verdict = "absent",
      note = ("%s on %s; deleting it here leaves its files"):format(theirs.HostPath, old.Name),
      copy = function()
        local volume = pick(theirs, "Namespace Name HostPath CapacityBytes RequestedCapabilities Parameters")
        volume.NodeID = alike[1].ID
        return run.to.HostVolume.Register({ Volume = volume, Namespace = volume.Namespace })
      end,
    }
end

---@type import.Kind
return function(run, offer)
  for _, stub in ipairs(must(run.from.CSIVolume.List:all({ Namespace = "*" }))) do
    offer(stub.Namespace .. "/" .. stub.ID, function()
      return judge_csi(run, stub)
    end)
  end
  local nodes = tables.filter(must(run.to.Node.List:all()), function(node)
    return node.Status == "ready"
  end)
  -- Before Nomad 1.10 there are none, and the route answers with nothing or a 404.
  for _, stub in ipairs(found(run.from.HostVolume.List:all({ Namespace = "*" })) or {}) do
    offer(("%s/%s (%s)"):format(stub.Namespace, stub.Name, stub.ID:sub(1, 8)), function()
      return judge_host(run, stub, nodes)
    end)
  end
end
