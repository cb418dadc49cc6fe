--- Turns a docker task into a container, within what the operator allows.
local files = require("util.files")
local images = require("drivers.container.images")
local json = require("json")
local pause = require("drivers.docker.pause")
local pull = require("drivers.docker.pull")
local spec = require("drivers.container.spec")
local tables = require("util.tables")
require("drivers.docker.task")

local dialect = {}

--- Docker's own, less NET_RAW.
local DEFAULT_CAPABILITIES = {
  "audit_write",
  "chown",
  "dac_override",
  "fowner",
  "fsetid",
  "kill",
  "mknod",
  "net_bind_service",
  "setfcap",
  "setgid",
  "setpcap",
  "setuid",
  "sys_chroot",
}
local DEFAULT_LOGGING = { type = "json-file", config = { ["max-file"] = "2", ["max-size"] = "2m" } }

---@param driver drivers.Containers
---@param engine drivers.container.Engine
---@return table<string, string>
function dialect.attributes(driver, engine)
  local info, bridge = engine:call("GET", "/info") or {}, engine:call("GET", "/networks/bridge") or {}
  -- A daemon that made its bridge at this start lists no gateway, and has taken the first address.
  local range = ((bridge.IPAM or {}).Config or {})[1] or {}
  local base = (range.Subnet or ""):match("^([%d.]+)%.0/")
  return {
    ["driver.docker.version"] = engine.version,
    ["driver.docker.os_type"] = info.OSType,
    ["driver.docker.runtimes"] = table.concat(tables.keys(info.Runtimes), ","),
    ["driver.docker.bridge_ip"] = range.Gateway or base and base .. ".1",
    ["driver.docker.privileged.enabled"] = driver.options.allow_privileged and "true" or nil,
    ["driver.docker.volumes.enabled"] = driver.options.volumes.enabled and "true" or nil,
  }
end

---@param names string[]?
---@return table<string, true>
local function capability_set(names)
  return tables.set(tables.map(names, function(name)
    return (name:upper():gsub("^CAP_", ""))
  end))
end

---@param options table
---@param config table
---@return string[] add, string[] drop
local function capabilities(options, config)
  local allowed = capability_set(options.allow_caps or DEFAULT_CAPABILITIES)
  local held, dropped = capability_set(config.cap_add), capability_set(config.cap_drop)
  local forbidden = tables.filter(tables.keys(held), function(name)
    return not allowed[name] and not allowed.ALL
  end)
  if forbidden[1] then
    spec.refuse("driver does not allow the following capabilities: %s", table.concat(forbidden, ", "):lower())
  elseif held.ALL then
    return { "ALL" }, spec.list(tables.keys(dropped))
  end
  for name in pairs(dropped.ALL and {} or capability_set(DEFAULT_CAPABILITIES)) do
    held[name] = held[name] or (allowed[name] or allowed.ALL) and not dropped[name] or nil
  end
  return spec.list(tables.keys(held)), { "ALL" }
end

---@param options table
---@param config table
local function check(options, config)
  if config.privileged and not options.allow_privileged then
    spec.refuse("Docker privileged mode is disabled on this agent; see allow_privileged")
  elseif config.runtime ~= "" and not tables.set(options.allow_runtimes)[config.runtime] then
    spec.refuse("requested runtime %q is not allowed", config.runtime)
  elseif options.pids_limit > 0 and (config.pids_limit > options.pids_limit or config.pids_limit < 0) then
    spec.refuse("pids_limit cannot be greater than the plugin's pids_limit: %d", options.pids_limit)
  elseif config.volume_driver ~= "" and not options.volumes.enabled then
    spec.refuse("volumes are not enabled; cannot use volume driver %q", config.volume_driver)
  elseif config.oom_score_adj < 0 or config.oom_score_adj > 1000 then
    spec.refuse("oom_score_adj must be from 0 to 1000")
  elseif config.isolation ~= "" then
    spec.refuse("isolation is for Windows, where drover does not run")
  end
  for _, name in ipairs({ "pid_mode", "ipc_mode", "uts_mode" }) do
    local mode = config[name] or ""
    if (mode == "host" or mode:find("^container:")) and not options.allow_privileged then
      spec.refuse("%s = %q needs allow_privileged on this agent", name, mode)
    end
  end
end

---@param run drivers.Run
---@param mount table
---@param enabled boolean the operator allows volumes
---@return table
local function mount_of(run, mount, enabled)
  local made = { Type = mount.type, Target = mount.target, Source = mount.source, ReadOnly = mount.readonly }
  if mount.type == "bind" then
    made.Source = spec.host_path(run, mount.source, enabled)
    made.BindOptions = { Propagation = mount.bind_options.propagation }
  elseif mount.type == "tmpfs" then
    made.TmpfsOptions = { SizeBytes = mount.tmpfs_options.size, Mode = mount.tmpfs_options.mode }
  elseif mount.type ~= "volume" then
    spec.refuse('the type of a mount is "volume", "bind" or "tmpfs", not %q', mount.type)
  elseif not enabled then
    spec.refuse("volumes are not enabled; cannot mount volume: %q", mount.source)
  else
    local given = mount.volume_options
    local driver = given.driver_config
      and { Name = given.driver_config.name, Options = given.driver_config.options }
    made.VolumeOptions = { NoCopy = given.no_copy, Labels = given.labels, DriverConfig = driver }
  end
  return made
end

---@param device table
---@return table
local function device_of(device)
  if not device.cgroup_permissions:find("^[rwm]+$") then
    spec.refuse("cgroup_permissions: %q is not made of r, w and m", device.cgroup_permissions)
  end
  return {
    PathOnHost = device.host_path,
    PathInContainer = device.container_path or device.host_path,
    CgroupPermissions = device.cgroup_permissions,
  }
end

--- The daemon wants a seccomp profile itself, not its path.
---@param option string
---@return string
local function security_option(option)
  local path = option:match("^seccomp[=:](.*)")
  if not path or path == "unconfined" or path == "builtin" then
    return option
  end
  local info = not path:find("%z") and require("core.fs").stat(path)
  local profile = info and info.kind == "file" and info.size < 1 << 20 and json.decode(files.read(path) or "")
  if type(profile) ~= "table" or not profile.defaultAction then
    spec.refuse("security_opt: %q is not a file with a seccomp profile", path)
  end
  return "seccomp=" .. json.encode(profile)
end

---@param options table
---@param config table
---@return table
local function logging(options, config)
  for _, given in ipairs({ config.logging or {}, options.logging or {} }) do
    if given.type or given.driver or given.config then
      return { Type = given.type or given.driver or DEFAULT_LOGGING.type, Config = given.config }
    end
  end
  return { Type = DEFAULT_LOGGING.type, Config = DEFAULT_LOGGING.config }
end

--- A container sees the NVIDIA GPUs that it was given only under NVIDIA's runtime.
---@param run drivers.Run
---@param options table
---@return string
local function runtime(run, options)
  local granted, asked = ((run.alloc.AllocatedResources or {}).Tasks or {})[run.task.Name], run.config.runtime
  if not tables.find(granted and granted.Devices, "Vendor", "nvidia") then
    return asked
  elseif asked ~= "" and asked ~= options.nvidia_runtime then
    spec.refuse("the task's GPUs need the runtime %q, and it asks for %q", options.nvidia_runtime, asked)
  end
  return options.nvidia_runtime
end

---@param driver drivers.Containers
---@param run drivers.Run
---@return drivers.container.Plan
function dialect.plan(driver, run)
  local config, options = run.config, driver.options
  check(options, config)
  local reference, problem = images.parse((config.image:gsub("^https://", "")))
  if not reference then
    return spec.refuse("%s", problem)
  end
  local mode = config.network_mode ~= "" and config.network_mode
    or (run.network or {}).namespace and "container:" .. pause.name(run.alloc)
    or "bridge"
  local plan = spec.plan(driver, run, mode, config.volume_driver ~= "")
  local add, drop = capabilities(options, config)
  local pids = config.pids_limit ~= 0 and config.pids_limit or options.pids_limit
  local host = tables.merge(plan.body.HostConfig, {
    CapAdd = add,
    CapDrop = drop,
    CgroupnsMode = config.cgroupns,
    CpusetCpus = config.cpuset_cpus,
    Devices = spec.devices(run, tables.map(config.devices, device_of)),
    Dns = spec.list(config.dns_servers),
    DnsOptions = spec.list(config.dns_options),
    DnsSearch = spec.list(config.dns_search_domains),
    GroupAdd = spec.list(config.group_add),
    IpcMode = config.ipc_mode,
    LogConfig = logging(options, config),
    Mounts = spec.list(tables.map(tables.extend(spec.list(config.mount), config.mounts), function(mount)
      return mount_of(run, mount, options.volumes.enabled)
    end)),
    OomScoreAdj = config.oom_score_adj,
    PidMode = config.pid_mode,
    PidsLimit = pids ~= 0 and pids or nil,
    Runtime = runtime(run, options),
    SecurityOpt = spec.list(tables.map(config.security_opt, security_option)),
    ShmSize = config.shm_size,
    StorageOpt = config.storage_opt,
    UsernsMode = config.userns_mode,
    UTSMode = config.uts_mode,
    VolumeDriver = config.volume_driver,
  })
  local addresses = { IPv4Address = config.ipv4_address, IPv6Address = config.ipv6_address }
  local endpoint = {
    Aliases = (config.network_aliases or {})[1] and config.network_aliases,
    IPAMConfig = next(addresses) and addresses,
    -- Version 1.52 of the API takes it only here, and those before 1.44 only from the container.
    MacAddress = config.mac_address ~= "" and config.mac_address or nil,
  }
  plan.body = tables.merge(plan.body, {
    HostConfig = host,
    Image = reference.text,
    Healthcheck = config.healthchecks.disable and { Test = { "NONE" } } or nil,
    MacAddress = config.mac_address,
    NetworkingConfig = next(endpoint) and { EndpointsConfig = { [mode] = endpoint } },
    OpenStdin = config.interactive,
    WorkingDir = config.work_dir,
  })
  plan.attempts, plan.ipv6 = math.max(config.container_exists_attempts, 1), config.advertise_ipv6_address
  function plan.fetch()
    return pull(driver, reference, config, run)
  end
  return plan
end

return dialect
