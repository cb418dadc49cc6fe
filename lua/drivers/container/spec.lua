--- What both engines are told about a container. A setting that cannot be honoured raises `spec.refuse`.
local files = require("util.files")
local fs = require("core.fs")
local glob = require("util.glob")
local json = require("json")
local ranges = require("util.ranges")
local strings = require("util.strings")
local tables = require("util.tables")

local spec = {
  NODE_LABEL = "drover.node_id",
  TASK_LABEL = "drover.task",
  ALLOC_LABEL = "com.hashicorp.nomad.alloc_id",
}

local DEFAULT_PERIOD, SHORTEST_PERIOD, LONGEST_PERIOD, LEAST_QUOTA = 100000, 1000, 1000000, 1000
local LEAST_SHARES, MOST_SHARES = 2, 262144
local READABLE = tonumber("644", 8)

--- How one task's container is to be made.
---@class drivers.container.Plan
---@field socket string the name of the engine's endpoint
---@field name string
---@field body table for /containers/create; with no Image, that of `fetch` is used
---@field ports table<string, integer> inside the container, by label
---@field fetch fun(engine: drivers.container.Engine): drivers.container.Image?, string?
---@field attempts integer? to free the name
---@field ipv6 boolean?

---@param format string
---@param ... any
---@return any never
function spec.refuse(format, ...)
  return error({ refusal = format:format(...) })
end

--- Calls `body`, and turns a refusal into `nil, message`.
---@param body function
---@param ... any
---@return any, string?
function spec.attempt(body, ...)
  local ok, result = pcall(body, ...)
  if ok then
    return result
  end
  return nil, type(result) == "table" and result.refusal or error(result, 0)
end

--- An empty table would be sent as an object.
---@param list any[]?
---@return any[]
function spec.list(list)
  return json.array(tables.extend({}, list))
end

---@param task string
---@param alloc_id string
---@return string
function spec.name(task, alloc_id)
  return task:gsub("[^%w_.-]", "_"):gsub("^%W", "0%0") .. "-" .. alloc_id
end

---@param node table
---@param alloc table
---@param task string?
---@return table<string, string>
function spec.own_labels(node, alloc, task)
  return { [spec.NODE_LABEL] = node.ID, [spec.ALLOC_LABEL] = alloc.ID, [spec.TASK_LABEL] = task }
end

--- Makes a container. One that has the name already is removed, if this node made it for the same task.
---@param engine drivers.container.Engine
---@param name string
---@param body table
---@param attempts integer?
---@return string? id, string? problem, integer? status
function spec.create(engine, name, body, attempts)
  local made, problem, status
  for left = attempts or 1, 0, -1 do
    made, problem, status =
      engine:call("POST", "/containers/create", { query = { name = name }, body = body })
    local holder = not made and status and left > 0 and engine:inspect(name)
    local labels = holder and holder.Config.Labels or {}
    if
      labels[spec.NODE_LABEL] ~= body.Labels[spec.NODE_LABEL]
      or labels[spec.TASK_LABEL] ~= body.Labels[spec.TASK_LABEL]
    then
      break
    end
    engine:remove(assert(holder).Id)
  end
  return made and made.Id, problem, status
end

--- Follows links as far as the path exists.
---@param path string
---@return string? resolved nil if a link leads nowhere
local function resolve(path)
  local real = fs.realpath(path)
  if real or fs.stat(path, true) then
    return real
  end
  local parent = resolve(files.directory_of(path))
  return parent and parent .. "/" .. strings.after_last(path, "/")
end

--- The host's path for a bind. Unless the operator allows any, it is in the allocation's directory.
---@param run drivers.Run
---@param source string absolute, or relative to the task's directory
---@param anywhere boolean
---@return string
function spec.host_path(run, source, anywhere)
  if #source > 4096 or source:find("%z") then
    spec.refuse("a path to mount is too long, or holds a NUL")
  end
  local parts = {}
  for part in (source:find("^/") and source or run.directory .. "/" .. source):gmatch("[^/]+") do
    if part == ".." then
      table.remove(parts)
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  local path, root = "/" .. table.concat(parts, "/"), files.directory_of(run.directory) .. "/"
  if anywhere then
    return path
  end
  local real = resolve(path) or ""
  if (real .. "/"):sub(1, #root) ~= root or real:find(":") then
    spec.refuse("volumes are not enabled; cannot mount host paths: %q", source)
  end
  return real
end

local PROPAGATION = { ["host-to-task"] = "rslave", bidirectional = "rshared" }

---@param mount drivers.Mount
---@return string
local function bind_of(mount)
  if (mount.source .. mount.target):find(":", 1, true) then
    spec.refuse("cannot mount %q at %q: a container's mounts cannot hold a colon", mount.source, mount.target)
  end
  local options = { mount.read_only and "ro" or "rw", PROPAGATION[mount.propagation] or "rprivate" }
  options[3] = mount.selinux_label ~= "" and mount.selinux_label or nil
  return ("%s:%s:%s"):format(mount.source, mount.target, table.concat(options, ","))
end

--- The task's three directories, its `volumes` and its mounts.
---@param run drivers.Run
---@param volumes { enabled: boolean, selinuxlabel: string }
---@param named boolean a source with no slash is the name of a volume
---@return string[]
local function binds(run, volumes, named)
  local all = {}
  local function add(source, target, options)
    options = (options .. "," .. volumes.selinuxlabel):gsub("^,", ""):gsub(",$", "")
    all[#all + 1] = source .. ":" .. target .. (options ~= "" and ":" .. options or "")
  end
  -- Checked too, since a sibling may have been given the directory that holds them.
  add(spec.host_path(run, "../alloc", false), "/alloc", "")
  add(spec.host_path(run, "local", false), "/local", "")
  add(spec.host_path(run, "secrets", false), "/secrets", "")
  for _, volume in ipairs(run.config.volumes or {}) do
    local source, target, options = volume:match("^([^:]+):([^:]+):?(.*)")
    if not source or options:find(":") then
      spec.refuse("volumes: %q is not SOURCE:TARGET or SOURCE:TARGET:OPTIONS", volume)
    end
    add(
      named and not source:find("/") and source or spec.host_path(run, source, volumes.enabled),
      target,
      options
    )
  end
  for _, mount in tables.sorted(run.mounts) do
    all[#all + 1] = not mount.device and bind_of(mount) or nil
  end
  return all
end

--- The devices of a task's `config`, and then those among its mounts, which a bind would not let it open.
---@param run drivers.Run
---@param own table[]
---@return table[]
function spec.devices(run, own)
  for _, mount in tables.sorted(run.mounts) do
    local rights = mount.read_only and "r" or "rw"
    own[#own + 1] = mount.device
        and { PathOnHost = mount.source, PathInContainer = mount.target, CgroupPermissions = rights }
      or nil
  end
  return spec.list(own)
end

---@param run drivers.Run
---@param node table
---@return table limits part of a HostConfig
local function limits(run, node)
  local own, config = run.alloc.AllocatedResources.Tasks[run.task.Name], run.config
  local reserved, most = own.Memory.MemoryMB << 20, own.Memory.MemoryMaxMB
  most = (config.memory_hard_limit or 0) > math.max(most, 0) and config.memory_hard_limit or most
  local host = {
    Memory = most > 0 and most << 20 or most == 0 and reserved or nil,
    MemoryReservation = most ~= 0 and reserved or nil,
    MemorySwappiness = 0,
    CpuShares = math.min(math.max(own.Cpu.CpuShares, LEAST_SHARES), MOST_SHARES),
    CpusetCpus = ranges.format(own.Cpu.ReservedCores or {}),
  }
  host.MemorySwap = host.Memory
  local period = config.cpu_cfs_period or 0
  if period < 0 or period > LONGEST_PERIOD then
    spec.refuse("cpu_cfs_period must be from 0 to %d", LONGEST_PERIOD)
  elseif config.cpu_hard_limit and period > 0 and period < SHORTEST_PERIOD then
    spec.refuse("cpu_cfs_period must be at least %d, the kernel's shortest", SHORTEST_PERIOD)
  elseif config.cpu_hard_limit then
    local cpu = node.NodeResources.Cpu
    host.CpuPeriod = period > 0 and period or DEFAULT_PERIOD
    host.CpuQuota =
      math.max(own.Cpu.CpuShares * cpu.TotalCpuCores * host.CpuPeriod // cpu.CpuShares, LEAST_QUOTA)
  end
  return host
end

---@param given table<string, string>?
---@return table[]
local function ulimits(given)
  local all = json.array()
  for name, text in tables.sorted(given) do
    local soft, hard = text:match("^(.-):(.*)$")
    soft, hard = math.tointeger(soft or text), math.tointeger(hard or text)
    if not soft or not hard then
      spec.refuse("ulimit %s: %q is not LIMIT or SOFT:HARD", name, text)
    end
    all[#all + 1] = { Name = name, Soft = soft, Hard = hard }
  end
  return all
end

--- The group's ports that `ports` names, and all those of the task's own `network`.
---@param run drivers.Run
---@return { label: string, ip: string, outside: integer, inside: integer }[]
local function ports_of(run)
  local allocated, config, all = run.alloc.AllocatedResources, run.config, {}
  local map = config.port_map or {}
  for _, label in ipairs(config.ports or {}) do
    local port = tables.find(allocated.Shared.Ports, "Label", label)
      or spec.refuse("Port %q not found, check network block", label)
    all[#all + 1] = {
      label = label,
      ip = port.HostIP,
      outside = port.Value,
      inside = port.To > 0 and port.To or map[label] or port.Value,
    }
  end
  for _, network in ipairs(allocated.Tasks[run.task.Name].Networks or {}) do
    for _, port in ipairs(tables.extend(tables.extend({}, network.ReservedPorts), network.DynamicPorts)) do
      all[#all + 1] =
        { label = port.Label, ip = network.IP, outside = port.Value, inside = map[port.Label] or port.Value }
    end
  end
  if next(map) and not all[1] then
    spec.refuse("port_map needs a network block in the task's resources; for the group's ports, use ports")
  end
  return all
end

--- A container in another's network cannot be given hosts by the engine, so it gets a file of its own.
---@param run drivers.Run
---@param gateway string?
---@return string path
local function write_hosts(run, gateway)
  local base = (run.network or {}).hosts
  local text = base and files.read(base) or "127.0.0.1 localhost\n::1 localhost\n"
  for _, entry in ipairs(run.config.extra_hosts) do
    local name, ip = entry:match("^([%w._-]+):%[?([%w.:-]+)%]?$")
    ip = ip == "host-gateway" and gateway or ip
    if not ip or not require("util.ip").parse(ip) then
      spec.refuse("extra_hosts: %q is not HOST:IP", entry)
    end
    text = ("%s%s %s\n"):format(text, ip, name)
  end
  local path = run.record .. ".hosts"
  local ok, problem = fs.write(path, text, READABLE)
  return ok and fs.chmod(path, READABLE) and path or spec.refuse("%s", problem)
end

---@param driver drivers.Containers
---@param run drivers.Run
---@param body table
---@param shared boolean the network is not the container's own
local function add_name_files(driver, run, body, shared)
  local network, config, host = run.network or {}, run.config, body.HostConfig
  local hosts = shared and network.hosts or nil
  if shared and (config.extra_hosts or {})[1] then
    hosts, host.ExtraHosts = write_hosts(run, driver.status.attributes["driver.docker.bridge_ip"]), nil
  end
  local own_dns = (config.dns_servers or {})[1]
    or (config.dns_search_domains or {})[1]
    or (config.dns_options or {})[1]
  local wanted = { ["/etc/hosts"] = hosts, ["/etc/resolv.conf"] = not own_dns and network.resolv_conf or nil }
  for target, source in tables.sorted(wanted) do
    local taken = tables.find(config.mount, "target", target) or tables.find(config.mounts, "target", target)
    if not taken and not (table.concat(host.Binds, ":") .. ":"):find(":" .. target .. ":", 1, true) then
      table.insert(host.Binds, source .. ":" .. target)
    end
  end
end

---@param driver drivers.Containers
---@param run drivers.Run
---@return table<string, string>
local function extra_labels(driver, run)
  local job, labels = run.alloc.Job, {}
  local values = {
    job_name = job.Name,
    job_id = job.ID,
    parent_job_id = job.ParentID ~= "" and job.ParentID or nil,
    task_group_name = run.alloc.TaskGroup,
    task_name = run.task.Name,
    namespace = run.alloc.Namespace,
    node_name = driver.node.Name,
    node_id = driver.node.ID,
  }
  for _, pattern in ipairs(driver.options.extra_labels or {}) do
    for name, value in pairs(values) do
      if glob.matches(pattern, name) then
        labels["com.hashicorp.nomad." .. name] = value
      end
    end
  end
  return labels
end

--- A plan with the settings that both drivers have, and no `fetch`.
---@param driver drivers.Containers
---@param run drivers.Run
---@param network_mode string?
---@param named_volumes boolean
---@return drivers.container.Plan
function spec.plan(driver, run, network_mode, named_volumes)
  local config, env, inside = run.config, tables.merge(run.env), {}
  local host = tables.merge(limits(run, driver.node), {
    Binds = binds(run, driver.options.volumes, named_volumes),
    NetworkMode = network_mode,
    PortBindings = {},
    ExtraHosts = spec.list(config.extra_hosts),
    Init = config.init or nil,
    Privileged = config.privileged,
    ReadonlyRootfs = config.readonly_rootfs,
    SecurityOpt = spec.list(config.security_opt),
    Sysctls = config.sysctl,
    Ulimits = ulimits(config.ulimit),
  })
  local command = tables.extend({ config.command ~= "" and config.command or nil }, config.args)
  local body = {
    HostConfig = host,
    Cmd = command[1] and command,
    Entrypoint = (config.entrypoint or {})[1] and config.entrypoint,
    Env = json.array(),
    ExposedPorts = {},
    Hostname = config.hostname,
    Labels = tables.merge(
      config.labels,
      extra_labels(driver, run),
      spec.own_labels(driver.node, run.alloc, run.task.Name)
    ),
    Tty = config.tty or false,
    User = run.task.User,
  }
  local kind = (network_mode or ""):match("^[^:]*")
  local shared = kind == "container" or kind == "ns"
  for _, port in ipairs(ports_of(run)) do
    inside[port.label] = port.inside
    if (config.port_map or {})[port.label] then
      env["NOMAD_PORT_" .. port.label:gsub("[^%w_.]", "_")] = tostring(port.inside)
    end
    for _, protocol in ipairs((shared or kind == "host" or kind == "none") and {} or { "tcp", "udp" }) do
      local key = port.inside .. "/" .. protocol
      body.ExposedPorts[key] = {}
      host.PortBindings[key] = tables.extend(
        host.PortBindings[key] or {},
        { { HostIp = port.ip, HostPort = tostring(port.outside) } }
      )
    end
  end
  for name, value in tables.sorted(env) do
    table.insert(body.Env, name .. "=" .. value)
  end
  add_name_files(driver, run, body, shared)
  return { socket = "default", name = spec.name(run.task.Name, run.alloc.ID), body = body, ports = inside }
end

return spec
