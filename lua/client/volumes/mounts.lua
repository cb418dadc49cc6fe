--- The step that turns a task's `volume_mount` blocks into the mounts that its driver is given.
local events = require("client.events")
local interpolate = require("client.interpolate")

--- A relative destination starts at the task's root.
---@param destination string
---@return string? path nil if it is the root itself, or climbs
local function normalize(destination)
  local parts = {}
  for part in destination:gmatch("[^/]+") do
    if part == ".." or part:find("\0", 1, true) then
      return nil
    end
    parts[#parts + 1] = part ~= "." and part or nil
  end
  return parts[1] and "/" .. table.concat(parts, "/")
end

---@param task client.TaskRunner
---@param wanted table a VolumeMount
---@return drivers.Mount?, string?
local function mount_of(task, wanted)
  local request, volume = (task.owner.group.Volumes or {})[wanted.Volume], task.owner.volumes
  volume = volume and volume[wanted.Volume]
  local destination, problem = interpolate.with(task:environment(), task:values())(wanted.Destination)
  local target = type(destination) == "string" and normalize(destination)
  if not volume then
    return nil, "the group has no such volume"
  elseif not target then
    return nil, problem or ('the destination %q is the root, or holds ".."'):format(wanted.Destination)
  end
  local read_only = volume.read_only or request.ReadOnly or wanted.ReadOnly
  -- The right to write to a volume is checked only of mounts that are not read-only.
  if read_only and wanted.PropagationMode == "bidirectional" then
    return nil, "bidirectional propagation needs a mount that is not read-only"
  end
  return {
    source = volume.path,
    target = target,
    read_only = read_only,
    device = volume.device,
    propagation = wanted.PropagationMode,
    selinux_label = wanted.SELinuxLabel,
  }
end

---@type client.TaskStep
return {
  prepare = function(task)
    local name, mounts = task.definition.Driver, {}
    if not task.owner.client.drivers[name].driver.isolates then
      return events.setup_failure(("the driver %q cannot mount volumes"):format(name))
    end
    for _, wanted in ipairs(task.definition.VolumeMounts) do
      local mount, problem = mount_of(task, wanted)
      if mount and mounts[mount.target] then
        problem = ("another volume is mounted at %q"):format(mount.target)
      end
      if not mount or problem then
        return events.setup_failure(("volume_mount %q: %s"):format(wanted.Volume, problem))
      end
      mounts[mount.target] = mount
    end
    task.mounts = mounts
  end,
}
