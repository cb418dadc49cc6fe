--- Rules for a task.
local check = require("policies.validate.check")
local credentials = require("policies.validate.credentials")
local files = require("policies.validate.files")
local placement = require("policies.validate.placement")
local time = require("drover.time")

local MIN_MEMORY_MB = 10

local check_hook = check.one_of("hook", "prestart", "poststart", "poststop")
local check_numa = check.one_of("affinity", "none", "prefer", "require")
local check_plugin_type = check.one_of("type", "node", "controller", "monolith")
local check_propagation = check.one_of("propagation_mode", "", "private", "host-to-task", "bidirectional")
local check_selinux = check.one_of("selinux_label", "", "z", "Z")

---@param name string
---@param at drover.Location
local function directory_name(name, at)
  check.given(at, "task name", name)
  if name:find("[/\\\0]") then
    at:reject("the name cannot contain a slash or a null character")
  elseif name == "alloc" or name == "." or name == ".." then
    at:reject("a task cannot be named %q, because its directory gets that name", name)
  end
end

---@param device table
---@param at drover.Location
---@param job table
local function device_rules(device, at, job)
  check.given(at, "device name", device.Name)
  placement(device, at, job, true)
end

---@param asked table
---@param at drover.Location
---@param job table
local function resources(asked, at, job)
  if asked.Cores == 0 then
    check.at_least(at, "cpu", asked.CPU, 1)
  elseif asked.CPU > 0 then
    at:reject("set cpu or cores, not both")
  end
  check.at_least(at, "cores", asked.Cores, 0)
  check.at_least(at, "memory", asked.MemoryMB, MIN_MEMORY_MB)
  if asked.MemoryMaxMB ~= 0 and asked.MemoryMaxMB ~= -1 then
    check.at_least(at, "memory_max", asked.MemoryMaxMB, asked.MemoryMB)
  end
  if asked.SecretsMB ~= 0 then
    check.between(at, "secrets", asked.SecretsMB, 0, asked.MemoryMB)
  end
  if asked.IOPS ~= 0 then
    at:warn("iops is deprecated and has no effect")
  end
  if asked.NUMA and check_numa(at:inside("numa"), asked.NUMA.Affinity) then
    if asked.NUMA.Affinity ~= "none" and asked.Cores == 0 then
      at:inside("numa"):reject("affinity needs cores")
    end
  end
  check.each(at, "device", asked.Devices, device_rules, job)
end

---@param config table
---@param at drover.Location
---@param disk table?
local function logs(config, at, disk)
  check.at_least(at, "max_files", config.MaxFiles, 1)
  check.at_least(at, "max_file_size", config.MaxFileSizeMB, 1)
  if disk and config.MaxFiles * 1.0 * config.MaxFileSizeMB >= disk.SizeMB then
    at:reject(
      "%d files of %d MB need more than the ephemeral_disk size, %d MB",
      config.MaxFiles,
      config.MaxFileSizeMB,
      disk.SizeMB
    )
  end
end

---@param mount table
---@param at drover.Location
---@param group table
local function volume_mount(mount, at, group)
  if not (group.Volumes and group.Volumes[mount.Volume]) then
    at:reject("the group has no volume %q", mount.Volume)
  end
  check.given(at, "destination", mount.Destination)
  check_propagation(at, mount.PropagationMode)
  check_selinux(at, mount.SELinuxLabel)
end

---@param plugin table
---@param at drover.Location
local function csi_plugin(plugin, at)
  check.given(at, "id", plugin.ID)
  if #plugin.ID > 128 or plugin.ID:find("[/\\%c]") or plugin.ID:find("^%.%.?$") then
    at:reject("id must be a name of at most 128 bytes, and not a path")
  end
  check_plugin_type(at, plugin.Type)
  for _, path in ipairs({ plugin.MountDir, plugin.StagePublishBaseDir }) do
    if not path:find("^/+[^/]") or (path .. "/"):find("/%.%.?/") or path:find("%c") then
      at:reject("the directory %q must be absolute and not the root, with no . or .. in it", path)
    end
  end
  local mount_dir = plugin.MountDir:gsub("%f[/]/+$", "") .. "/"
  if (plugin.StagePublishBaseDir .. "/"):sub(1, #mount_dir) == mount_dir then
    at:reject("stage_publish_base_dir must not be inside mount_dir")
  end
end

---@param action table
---@param at drover.Location
local function action_rules(action, at)
  if #action.Name > 128 or not action.Name:find("^[^%s\0]+$") then
    at:reject("the name must be 1 to 128 characters, without white space")
  end
  check.given(at, "command", action.Command)
end

---@param task table
---@param at drover.Location
---@param group table
local function mesh_proxy(task, at, group)
  local name = task.Kind:match("^connect%-proxy:(.*)$")
  if not name then
    return
  elseif task.Leader then
    at:reject("a Connect proxy cannot be the leader")
  end
  for _, service in ipairs(group.Services or check.NONE) do
    if service.Name == name and service.Connect and service.Connect.SidecarService then
      return
    end
  end
  at:reject("kind names %q, but the group has no such service with a sidecar_service", name)
end

---@param task table
---@param at drover.Location
---@param group table
local function stopping(task, at, group)
  check.lasts(at, "kill_timeout", task.KillTimeout, 0)
  check.lasts(at, "shutdown_delay", task.ShutdownDelay, 0)
  local deadline = group.Update and group.Update.ProgressDeadline or 0
  if deadline > 0 and task.KillTimeout > deadline then
    local format = time.format_duration
    at:reject(
      "kill_timeout (%s) is longer than the group's progress_deadline (%s)",
      format(task.KillTimeout),
      format(deadline)
    )
  end
end

---@param task table
---@param at drover.Location
---@param group table
---@param job table
return function(task, at, group, job)
  directory_name(task.Name, at)
  check.given(at, "task driver", task.Driver)
  stopping(task, at, group)
  if task.Resources and task.LogConfig and task.RestartPolicy then
    resources(task.Resources, at:inside("resources"), job)
    logs(task.LogConfig, at:inside("logs"), group.EphemeralDisk)
  else
    at:reject("missing resources, logs or restart")
  end
  placement(task, at, job, true)
  if task.Lifecycle then
    check_hook(at:inside("lifecycle"), task.Lifecycle.Hook)
  end
  if task.CSIPluginConfig then
    csi_plugin(task.CSIPluginConfig, at:inside("csi_plugin"))
  end
  if task.Kind ~= "" then
    mesh_proxy(task, at, group)
  end
  check.each(at, "volume_mount", task.VolumeMounts, volume_mount, group)
  check.each_named(at, "action", task.Actions, action_rules)
  files(task, at)
  credentials.task(task, at, group)
end
