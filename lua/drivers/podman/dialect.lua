--- Turns a podman task into a container. Images go through Podman's own API, the rest through Docker's.
local credentials = require("drivers.container.credentials")
local duration = require("util.duration")
local images = require("drivers.container.images")
local schema = require("schema")
local spec = require("drivers.container.spec")
local tables = require("util.tables")

local dialect = {}

local INIT = "/run/podman-init"
local LIBPOD = "/v3.0.0/libpod"
local SHIFTS = { [""] = 0, b = 0, k = 10, m = 20, g = 30 }

schema.record("PodmanTask", {
  { "image", "string", required = true },
  { "image_pull_timeout", "duration", default = 5 * duration.MINUTE },
  { "force_pull", "bool" },
  { "auth", "PodmanAuth", default = {} },
  { "auth_soft_fail", "bool" },
  { "socket", "string", default = "default" },

  { "entrypoint", "[]string", or_one = true },
  { "command", "string" },
  { "args", "[]string" },
  { "working_dir", "string" },
  { "init", "bool" },
  { "init_path", "string", default = "" },
  { "tty", "bool" },
  { "labels", "map[string]" },
  { "logging", "PodmanLogging", default = {} },

  { "network_mode", "string", default = "" },
  { "ports", "[]string" },
  { "port_map", "map[int]" },
  { "hostname", "string" },
  { "extra_hosts", "[]string" },

  { "volumes", "[]string" },
  { "tmpfs", "[]string" },
  { "devices", "[]string" },
  { "readonly_rootfs", "bool" },
  { "shm_size", "string" },

  { "privileged", "bool" },
  { "cap_add", "[]string" },
  { "cap_drop", "[]string" },
  { "security_opt", "[]string" },
  { "selinux_opts", "[]string" },
  { "apparmor_profile", "string" },
  { "sysctl", "map[string]" },
  { "userns", "string" },

  { "cpu_hard_limit", "bool" },
  { "cpu_cfs_period", "int" },
  { "memory_reservation", "string" },
  { "memory_swap", "string" },
  { "memory_swappiness", "int" },
  { "pids_limit", "int" },
  { "ulimit", "map[string]" },
})
schema.record("PodmanAuth", {
  { "username", "string" },
  { "password", "string" },
  { "tls_verify", "bool", default = true },
})
schema.record("PodmanLogging", { { "driver", "string", default = "nomad" }, { "options", "map[string]" } })

---@param _ drivers.Containers
---@param engine drivers.container.Engine
---@return table<string, string>
function dialect.attributes(_, engine)
  local host = (engine:call("GET", LIBPOD .. "/info") or {}).host or {}
  return {
    ["driver.podman.version"] = engine.version,
    ["driver.podman.rootless"] = tostring((host.security or {}).rootless or false),
    ["driver.podman.cgroupVersion"] = host.cgroupVersion,
  }
end

---@param config table
---@param name string
---@return integer?
local function bytes(config, name)
  local text = config[name] or ""
  if text == "" or text == "-1" and name == "memory_swap" then
    return math.tointeger(text)
  end
  local digits, unit = text:lower():match("^(%d+)([bkmg]?)$")
  local count = digits and math.tointeger(digits * 2.0 ^ SHIFTS[unit])
  return count or spec.refuse('%s: %q is not a size such as "100m"', name, text)
end

---@param text string HOST[:CONTAINER][:PERMISSIONS]
---@return table
local function device_of(text)
  local outside, inside, permissions = text:match("^(/[^:]*):?([^:]*):?(.*)")
  if not outside or permissions:find("[^rwm]") then
    spec.refuse("devices: %q is not HOST[:CONTAINER][:PERMISSIONS]", text)
  elseif inside:find("^[rwm]+$") then
    inside, permissions = "", inside
  end
  return {
    PathOnHost = outside,
    PathInContainer = inside ~= "" and inside or outside,
    CgroupPermissions = permissions ~= "" and permissions or "rwm",
  }
end

---@param given table
---@return table
local function logging(given)
  if given.driver == "nomad" then
    return { Type = "k8s-file", Config = tables.merge({ ["max-size"] = "4m" }, given.options) }
  elseif given.driver ~= "journald" then
    spec.refuse('the logging driver is "nomad" or "journald", not %q', given.driver)
  end
  return { Type = given.driver, Config = given.options }
end

---@param driver drivers.Containers
---@param engine drivers.container.Engine
---@param run drivers.Run
---@param reference drivers.container.Reference
---@return drivers.container.Image?, string?
local function pull(driver, engine, run, reference)
  local config, path = run.config, LIBPOD .. "/images/" .. reference.text .. "/json"
  local found = not config.force_pull and engine:call("GET", path)
  if found then
    return { id = found.Id }
  end
  local secret, problem = credentials.find(config.auth, driver.options.auth, reference.registry)
  if problem and not config.auth_soft_fail then
    return nil, ("Failed to find auth for repo %q: %s"):format(reference.repository, problem)
  end
  run.notify("Downloading image")
  problem = images.of(driver, engine):pull({
    path = LIBPOD .. "/images/pull",
    query = { reference = reference.text, tlsVerify = config.auth.tls_verify, policy = "always" },
    credentials = secret,
    timeout = config.image_pull_timeout,
  })
  if not problem then
    found, problem = engine:call("GET", path)
  end
  return found and { id = found.Id } or nil,
    problem and ("Failed to pull `%s`: %s"):format(reference.text, problem)
end

---@param driver drivers.Containers
---@param run drivers.Run
---@return fun(engine: drivers.container.Engine): drivers.container.Image?, string?
local function fetcher(driver, run)
  local image = run.config.image
  local archive = image:match("^oci%-archive:(.+)") or image:match("^docker%-archive:(.+)")
  if not archive then
    local reference, problem = images.parse((image:gsub("^docker://", "")))
    return reference and function(engine)
      return pull(driver, engine, run, reference)
    end or spec.refuse("%s", problem)
  end
  local path = spec.host_path(run, archive, driver.options.volumes.enabled)
  return function(engine)
    local loaded, problem =
      images
        .of(driver, engine)
        :load(LIBPOD .. "/images/load", "/", (require("core.fs").realpath(path) or path):sub(2))
    local found
    if loaded then
      found, problem =
        engine:call("GET", LIBPOD .. "/images/" .. tostring((loaded.Names or {})[1]) .. "/json")
    end
    return found and { id = found.Id }, problem and ("Failed to load `%s`: %s"):format(archive, problem)
  end
end

---@param run drivers.Run
---@return string?
local function network_mode(run)
  local mode, namespace = run.config.network_mode, (run.network or {}).namespace
  local sibling = mode:match("^task:(.+)")
  return sibling and "container:" .. spec.name(sibling, run.alloc.ID)
    or mode ~= "" and mode
    or namespace and "ns:" .. namespace
end

--- Podman's Docker-like API has no path for the init, so this does what Podman would do with one.
---@param plan drivers.container.Plan
---@param path string
local function use_init(plan, path)
  local body, fetch = plan.body, plan.fetch
  if path:find(":") or (require("core.fs").stat(path) or {}).kind ~= "file" then
    spec.refuse("init_path: %q is not a file, or has a colon", path)
  end
  body.HostConfig.Init = nil
  table.insert(body.HostConfig.Binds, path .. ":" .. INIT .. ":ro")
  function plan.fetch(engine)
    local image, problem = fetch(engine)
    local found
    if image then
      found, problem = engine:call("GET", LIBPOD .. "/images/" .. image.id .. "/json")
    end
    if not found then
      return nil, problem
    end
    local usual = found.Config or {}
    local function own(name)
      return not body.Entrypoint and type(usual[name]) == "table" and usual[name][1] and usual[name] or nil
    end
    body.Cmd = body.Cmd or own("Cmd")
    body.Entrypoint = tables.extend({ INIT, "--" }, body.Entrypoint or own("Entrypoint"))
    return image
  end
end

---@param driver drivers.Containers
---@param run drivers.Run
---@return drivers.container.Plan
function dialect.plan(driver, run)
  local config = run.config
  if not driver.endpoints[config.socket] then
    spec.refuse("the plugin has no socket named %q", config.socket)
  end
  local plan = spec.plan(driver, run, network_mode(run), false)
  local host = tables.merge(plan.body.HostConfig, {
    CapAdd = spec.list(config.cap_add),
    CapDrop = spec.list(config.cap_drop),
    Devices = spec.devices(run, tables.map(config.devices, device_of)),
    LogConfig = logging(config.logging),
    MemoryReservation = bytes(config, "memory_reservation"),
    MemorySwap = bytes(config, "memory_swap"),
    PidsLimit = config.pids_limit,
    ShmSize = bytes(config, "shm_size"),
    Tmpfs = {},
    UsernsMode = config.userns,
  })
  -- Version 2 of cgroups has no swappiness. Docker drops it there, but Podman's runtime would not start the container.
  local has_swappiness = driver.status.attributes["driver.podman.cgroupVersion"] == "v1"
  host.MemorySwappiness = config.memory_swappiness or has_swappiness and host.MemorySwappiness or nil
  for _, entry in ipairs(config.tmpfs or {}) do
    local path, options = entry:match("^([^:]*):?(.*)$")
    host.Tmpfs[path] = options
  end
  for _, label in ipairs(config.selinux_opts or {}) do
    table.insert(host.SecurityOpt, "label=" .. label)
  end
  tables.extend(host.SecurityOpt, { config.apparmor_profile and "apparmor=" .. config.apparmor_profile })
  plan.body.HostConfig, plan.body.WorkingDir = host, config.working_dir
  plan.body.Hostname = config.hostname or (run.network or {}).hostname
  plan.socket, plan.fetch = config.socket, fetcher(driver, run)
  if config.init and config.init_path ~= "" then
    use_init(plan, spec.host_path(run, config.init_path, driver.options.volumes.enabled))
  end
  return plan
end

return dialect
