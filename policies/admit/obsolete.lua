--- Removes the settings that Nomad accepts and throws away, so that a job reads back as it does there.
--- Unlike Nomad, it says so.
local location = require("drover.location")

local REPLACED = {
  { "MaxClientDisconnect", "max_client_disconnect", "lost_after" },
  { "StopAfterClientDisconnect", "stop_after_client_disconnect", "stop_on_client_after" },
  { "PreventRescheduleOnLost", "prevent_reschedule_on_lost", "replace" },
}

---@param networks table[]?
---@param at drover.Location
local function clean_networks(networks, at)
  for _, network in ipairs(networks or {}) do
    if network.Device ~= "" then
      at:inside("network"):warn("device has no effect; use host_network in a port")
      network.Device = ""
    end
  end
end

---@param task table
---@param at drover.Location
local function clean_task(task, at)
  local resources = task.Resources
  if resources and resources.DiskMB ~= 0 then
    at:inside("resources"):warn("disk has no effect; use the group's ephemeral_disk block")
    resources.DiskMB = 0
  end
  clean_networks(resources and resources.Networks, at)
  local mounts = task.VolumeMounts
  for position = mounts and #mounts or 0, 1, -1 do
    if mounts[position].Volume == "" then
      at:inside("volume_mount", position):warn("left out, because it names no volume")
      table.remove(mounts, position)
      task.VolumeMounts = mounts[1] and mounts
    end
  end
end

---@param group table
---@param ctx table
return function(group, ctx)
  local at = location.root(ctx):inside("group", group.Name)
  for _, setting in ipairs(REPLACED) do
    if group[setting[1]] then
      at:warn("%s has no effect; use %s in a disconnect block", setting[2], setting[3])
      group[setting[1]] = nil
    end
  end
  group.PreventRescheduleOnLost = false
  clean_networks(group.Networks, at)
  for name, volume in pairs(group.Volumes or {}) do
    if volume.Type ~= "host" and volume.Type ~= "csi" then
      at:inside("volume", name):warn('left out, because its type is neither "host" nor "csi"')
      group.Volumes[name] = nil
    end
  end
  for _, task in ipairs(group.Tasks or {}) do
    clean_task(task, at:inside("task", task.Name))
  end
end
