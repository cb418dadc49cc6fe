--- Volumes are registered here once the other cluster has let go of them, so that none has two writers.
local import = require("cmd.lib.import")
local tables = require("util.tables")

local found, must, pick = import.found, import.must, import.pick

local CSI_FIELDS = [[ID Namespace Name ExternalID PluginID RequestedCapacityMin RequestedCapacityMax
  RequestedCapabilities RequestedTopologies MountOptions Parameters Context]]

local LIVE = tables.set({ "pending", "running", "unknown" })

--- Names a job of the other cluster that could yet be placed with a volume.
---@alias import.Seeker fun(kind: "csi"|"host", namespace: string, source: string): string?

--- A volume is free for a moment whenever its job moves between nodes, so its claims alone do not show that it is
--- let go of. The jobs are read once, and only if a volume needs it.
---@param run import.Run
---@return import.Seeker
local function seeker(run)
  local function read()
    local all = {}
    for _, stub in ipairs(must(run.from.Job.List:all({ Namespace = "*" }))) do
      local ended = stub.Stop or stub.Status == "dead" and stub.Type:find("batch")
      local job = not ended and found(run.from.Job.GetJob({ JobID = stub.ID, Namespace = stub.Namespace }))
      for _, group in ipairs(job and job.TaskGroups or {}) do
        for _, request in pairs(group.Volumes or {}) do
          local source = request.Source .. (request.PerAlloc and "[]" or "")
          all[("%s/%s/%s"):format(request.Type, stub.Namespace, source)] = stub.ID
        end
      end
    end
    return all
  end
  local wanted
  return function(kind, namespace, source)
    wanted = wanted or read()
    local name = ("%s/%s/%s"):format(kind, namespace, source)
    return wanted[name] or wanted[name:gsub("%[%d+%]$", "[]")]
  end
end

---@param volume table
---@return string? why one of its allocations in the other cluster has not ended
local function in_use(volume)
  for _, alloc in ipairs(volume.Allocations or {}) do
    if LIVE[alloc.ClientStatus] then
      return ("%s still uses it there"):format(alloc.Name)
    end
  end
end

---@param job string?
---@return string?
local function asked_for(job)
  return job and ("the job %s asks for it there; stop that first"):format(job)
end

--- Why the other cluster may yet write to the storage behind a CSI volume, under any of its IDs.
---@param aliases table[] stubs
---@param seek import.Seeker
---@return string?
local function held(aliases, seek)
  for _, stub in ipairs(aliases) do
    local why = asked_for(seek("csi", stub.Namespace, stub.ID))
      or stub.CurrentWriters + stub.CurrentReaders > 0 and "it is still claimed there"
    if why then
      return aliases[2] and ("as %s/%s, %s"):format(stub.Namespace, stub.ID, why) or why
    end
  end
end

---@param run import.Run
---@param stub table
---@param hold string? why the other cluster has not let go of it
---@return import.Item
local function judge_csi(run, stub, hold)
  local place = { ID = stub.ID, Namespace = stub.Namespace }
  if found(run.to.CSIVolume.Get(place)) then
    return { verdict = "same", note = hold and "both clusters can mount it: " .. hold }
  end
  local theirs = must(run.from.CSIVolume.Get(place))
  local plugin = found(run.to.CSIPlugin.Get({ ID = theirs.PluginID }))
  if ((theirs.MountOptions or {}).MountFlags or {})[1] then
    return { verdict = "left", note = "its mount flags cannot be read; use `volume register` with its file" }
  elseif hold then
    return { verdict = "waits", note = hold }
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
---@param seek import.Seeker
---@return import.Item
local function judge_host(run, stub, nodes, seek)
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
  if tables.find(present, "Name", theirs.Name) then
    return { verdict = "same" }
  end
  -- Both agents may be running on the machine.
  local open = old.Status ~= "down" and old.SchedulingEligibility == "eligible"
  local hold = in_use(theirs) or open and asked_for(seek("host", theirs.Namespace, theirs.Name))
  return hold and { verdict = "waits", note = hold }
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
  local stubs, seek, aliases = must(run.from.CSIVolume.List:all({ Namespace = "*" })), seeker(run), {}
  local function storage(stub)
    return stub.PluginID .. "/" .. (stub.ExternalID ~= "" and stub.ExternalID or stub.ID)
  end
  for _, stub in ipairs(stubs) do
    aliases[storage(stub)] = tables.extend(aliases[storage(stub)] or {}, { stub })
  end
  for _, stub in ipairs(stubs) do
    offer(stub.Namespace .. "/" .. stub.ID, function()
      return judge_csi(run, stub, held(aliases[storage(stub)], seek))
    end)
  end
  local nodes = tables.filter(must(run.to.Node.List:all()), function(node)
    return node.Status == "ready"
  end)
  -- Before Nomad 1.10 there are none, and the route answers with nothing or a 404.
  for _, stub in ipairs(found(run.from.HostVolume.List:all({ Namespace = "*" })) or {}) do
    offer(("%s/%s (%s)"):format(stub.Namespace, stub.Name, stub.ID:sub(1, 8)), function()
      return judge_host(run, stub, nodes, seek)
    end)
  end
end
