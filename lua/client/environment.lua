--- A task's environment variables, and the node's values that its job can interpolate.
local ranges = require("util.ranges")
local tables = require("util.tables")

local environment = {}

--- What `${node.*}`, `${attr.*}` and `${meta.*}` stand for.
---@param node table
---@param region string
---@return table<string, string>
function environment.node_values(node, region)
  local values = {
    ["node.unique.id"] = node.ID,
    ["node.unique.name"] = node.Name,
    ["node.region"] = region,
    ["node.datacenter"] = node.Datacenter,
    ["node.class"] = node.NodeClass,
    ["node.pool"] = node.NodePool,
  }
  for prefix, map in pairs({ attr = node.Attributes, meta = node.Meta }) do
    for key, value in pairs(map) do
      values[prefix .. "." .. key] = value
    end
  end
  return values
end

---@param name string
---@return string
local function clean(name)
  -- One underscore for each character, however many bytes it has.
  return (name:gsub("[\128-\191]", ""):gsub("[^%w_.]", "_"))
end

---@param ip string
---@param port integer
---@return string
local function address(ip, port)
  return (ip:find(":") and "[%s]:%d" or "%s:%d"):format(ip, port)
end

---@param env table<string, string>
---@param ports table[] AllocatedPortMappings
local function add_group_ports(env, ports)
  for _, port in ipairs(ports) do
    local label, inside = port.Label, tostring(port.To > 0 and port.To or port.Value)
    env["NOMAD_IP_" .. clean(label)] = port.HostIP
    env["NOMAD_PORT_" .. clean(label)] = inside
    env["NOMAD_ADDR_" .. clean(label)] = address(port.HostIP, port.Value)
    env["NOMAD_HOST_PORT_" .. clean(label)] = tostring(port.Value)
    -- Nomad leaves the label as it is in these three.
    env["NOMAD_HOST_IP_" .. label] = port.HostIP
    env["NOMAD_HOST_ADDR_" .. label] = address(port.HostIP, port.Value)
    env["NOMAD_ALLOC_PORT_" .. label] = inside
  end
end

--- Where the ports are inside the allocation's own network.
---@param env table<string, string>
---@param ports table[] AllocatedPortMappings
---@param status table? an AllocNetworkStatus
local function add_own_addresses(env, ports, status)
  for _, port in ipairs(status and status.Address ~= "" and ports or {}) do
    ---@cast status table
    env["NOMAD_ALLOC_INTERFACE_" .. port.Label] = status.InterfaceName
    env["NOMAD_ALLOC_IP_" .. port.Label] = status.Address
    env["NOMAD_ALLOC_ADDR_" .. port.Label] = address(status.Address, port.To > 0 and port.To or port.Value)
  end
end

--- Ports from the older form, a `network` block inside a task's `resources`.
---@param env table<string, string>
---@param allocated table<string, table>
---@param own string
local function add_task_ports(env, allocated, own)
  for owner, resources in pairs(allocated) do
    for _, network in ipairs(resources.Networks or {}) do
      for _, port in
        ipairs(tables.extend(tables.extend({}, network.ReservedPorts or {}), network.DynamicPorts or {}))
      do
        local label = clean(owner == own and port.Label or owner .. "_" .. port.Label)
        env["NOMAD_IP_" .. label] = network.IP
        env["NOMAD_PORT_" .. label] = tostring(port.Value)
        env["NOMAD_ADDR_" .. label] = address(network.IP, port.Value)
        if owner == own then
          env["NOMAD_HOST_PORT_" .. label] = tostring(port.Value)
          env[(network.IP:find(":") and "NOMAD_IPv6_" or "NOMAD_IPv4_") .. label] = network.IP
        end
      end
    end
  end
end

--- Where the group's sidecars offer their upstreams.
---@param env table<string, string>
---@param services table[]?
---@param expand fun(text: string): string
local function add_upstreams(env, services, expand)
  for _, service in ipairs(services or {}) do
    local proxy = service.Connect and (service.Connect.SidecarService or {}).Proxy
    for _, upstream in ipairs(proxy and proxy.Upstreams or {}) do
      local given, bound = expand(upstream.DestinationName), expand(upstream.LocalBindAddress)
      local ip = bound:find("[^0.:]") and bound or "127.0.0.1"
      for _, name in ipairs({ given:find("^[%w_.-]+$") and given or clean(given), clean(given) }) do
        env["NOMAD_UPSTREAM_IP_" .. name] = ip
        env["NOMAD_UPSTREAM_PORT_" .. name] = tostring(upstream.LocalBindPort)
        env["NOMAD_UPSTREAM_ADDR_" .. name] = address(ip, upstream.LocalBindPort)
      end
    end
  end
end

---@class client.Setting
---@field alloc table
---@field group table
---@field task table
---@field root string the allocation's directory
---@field isolated boolean? the task sees its directories at the top of a root of its own
---@field cgroup string? the one that holds those of all tasks
---@field network table? its AllocNetworkStatus
---@field identities table<string, string>? the variables that hold its workload identities
---@field vault table<string, string>? those that hold its Vault token
---@field host table<string, string> what the task inherits from the agent
---@field node table<string, string> from `environment.node_values`

---@param setting client.Setting
---@return table<string, string>
local function runtime_variables(setting)
  local alloc, job, name = setting.alloc, setting.alloc.Job, setting.task.Name
  local directory = setting.isolated and "" or setting.root .. "/" .. name
  local env = {
    NOMAD_ALLOC_DIR = (setting.isolated and "" or setting.root) .. "/alloc",
    NOMAD_TASK_DIR = directory .. "/local",
    NOMAD_SECRETS_DIR = directory .. "/secrets",
    NOMAD_ALLOC_ID = alloc.ID,
    NOMAD_SHORT_ALLOC_ID = alloc.ID:sub(1, 8),
    NOMAD_ALLOC_NAME = alloc.Name,
    NOMAD_ALLOC_INDEX = alloc.Name:match("%[(%d+)%]$") or "0",
    NOMAD_TASK_NAME = name,
    NOMAD_GROUP_NAME = alloc.TaskGroup,
    NOMAD_JOB_ID = job.ID,
    NOMAD_JOB_NAME = job.Name,
    NOMAD_JOB_PARENT_ID = job.ParentID ~= "" and job.ParentID or nil,
    NOMAD_NAMESPACE = alloc.Namespace,
    NOMAD_PARENT_CGROUP = setting.cgroup,
    NOMAD_REGION = setting.node["node.region"],
    NOMAD_DC = setting.node["node.datacenter"],
  }
  for variable, token in pairs(setting.identities or {}) do
    env[variable], env.NOMAD_UNIX_ADDR = token, ("unix://%s/api.sock"):format(env.NOMAD_SECRETS_DIR)
  end
  local allocated = alloc.AllocatedResources or { Shared = {} }
  local own = (allocated.Tasks or {})[name]
  if own then
    env.NOMAD_CPU_LIMIT = tostring(own.Cpu.CpuShares)
    env.NOMAD_CPU_CORES = ranges.format(own.Cpu.ReservedCores or {})
    env.NOMAD_MEMORY_LIMIT = tostring(own.Memory.MemoryMB)
    env.NOMAD_MEMORY_MAX_LIMIT = own.Memory.MemoryMaxMB > 0 and tostring(own.Memory.MemoryMaxMB) or nil
  end
  add_task_ports(env, allocated.Tasks or {}, name)
  add_group_ports(env, next(setting.group.Networks or {}) and allocated.Shared.Ports or {})
  add_own_addresses(env, allocated.Shared.Ports or {}, setting.network)
  return env
end

---@param setting client.Setting
---@return table<string, string>
local function meta_of(setting)
  local job, unset = setting.alloc.Job, {}
  for _, key in ipairs(job.Dispatched and job.ParameterizedJob and job.ParameterizedJob.MetaOptional or {}) do
    unset[key] = ""
  end
  return tables.merge(unset, job.Meta or {}, setting.group.Meta or {}, setting.task.Meta or {})
end

--- In `meta` and `env` values a name in `${}` is replaced if it is known, and otherwise left.
--- An `env` value sees the other entries as they were written, so none can grow without bound.
---@param setting client.Setting
---@return table<string, string>
function environment.build(setting)
  local env, own =
    tables.merge(setting.host, runtime_variables(setting), setting.vault), setting.task.Env or {}
  local function expand(text, others)
    return (
      text:gsub("%${([%w_.-]+)}", function(name)
        return setting.node[name] or env[name] or others[name]
      end)
    )
  end

  local added = {}
  for key, value in tables.sorted(meta_of(setting)) do
    local name = clean(expand(key, {}))
    added["NOMAD_META_" .. name:upper()] = expand(value, {})
    added["NOMAD_META_" .. name] = expand(value, {})
  end
  env, added = tables.merge(env, added), {}
  add_upstreams(env, setting.group.Services, function(text)
    return expand(text, {})
  end)
  for name, value in pairs(own) do
    added[name] = expand(value, own)
  end
  return tables.merge(env, added)
end

--- What a group's own blocks may refer to.
---@param runner client.AllocRunner
---@return table<string, string>
function environment.of_group(runner)
  local setting =
    { alloc = runner.alloc, group = runner.group, task = { Name = "" }, root = runner.directory }
  setting.host, setting.node, setting.network = {}, runner.client.node_values, runner.state.Network
  return environment.build(setting)
end

return environment
