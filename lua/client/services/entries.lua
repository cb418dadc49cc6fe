--- What an allocation's `service` blocks come to on this node: catalogue entries, and checks.
local crypto = require("core.crypto")
local environment = require("client.environment")
local json = require("json")
local tables = require("util.tables")

local entries = {}

---@class client.Check
---@field result table its CheckResult, as it is before the first run
---@field definition table the ServiceCheck, interpolated
---@field host string?
---@field port integer?
---@field problem string? why it has no address
---@field task string whose task it restarts; empty for all

---@class client.Service
---@field entry table? its ServiceRegistration
---@field problem string? why it has none
---@field checks client.Check[]

---@param runner client.AllocRunner
---@param task client.TaskRunner?
---@param label string
---@return table? mapping an AllocatedPortMapping
local function find_port(runner, task, label)
  local granted = runner.alloc.AllocatedResources
  local found = tables.find(granted.Shared.Ports, "Label", label)
  for _, network in ipairs(not found and task and (granted.Tasks[task.name] or {}).Networks or {}) do
    local port = tables.find(network.ReservedPorts, "Label", label)
      or tables.find(network.DynamicPorts, "Label", label)
    found = port and { HostIP = network.IP, Value = port.Value, To = port.To }
  end
  return found
end

---@param runner client.AllocRunner
---@param task client.TaskRunner?
---@param mode string
---@param label string a port's, or a number
---@return string? host, integer|string port_or_problem
local function locate(runner, task, mode, label)
  local port, number = find_port(runner, task, label), math.tointeger(tonumber(label:match("^%d+$") or ""))
  if label ~= "" and not port and not number then
    return nil, ("the port %q is not in the group's network"):format(label)
  end
  local own, inside =
    task and task.handle and task.handle.network,
    port and (port.To > 0 and port.To or port.Value) or number or 0
  if mode == "driver" or mode == "auto" and own and own.advertise then
    return own and own.ip,
      own and (own.ports or {})[label] or own and inside or "the driver gave the task no address"
  elseif mode == "alloc" or mode == "alloc_ipv6" then
    local ip = (runner.state.Network or {})[mode == "alloc" and "Address" or "AddressIPv6"] or ""
    return ip ~= "" and ip or nil, ip ~= "" and inside or "the allocation has no address of its own"
  end
  local first = port or (runner.alloc.AllocatedResources.Shared.Ports or {})[1]
  return first and first.HostIP or runner.client.node.Attributes["unique.network.ip-address"] or "",
    port and port.Value or number or 0
end

---@param runner client.AllocRunner
---@param task client.TaskRunner?
---@return fun(text: string): string
local function expander(runner, task)
  local node = task and task:values() or runner.client.node_values
  local env = task and task:environment() or environment.of_group(runner)
  return function(text)
    return (text:gsub("%${([%w_.-]+)}", function(name)
      return node[name] or env[name]
    end))
  end
end

entries.locate, entries.expander = locate, expander

--- The ID of a service's entry, in either catalogue.
---@param runner client.AllocRunner
---@param task client.TaskRunner?
---@param name string
---@param label string
---@return string
function entries.id(runner, task, name, label)
  local owner = task and task.name or "group-" .. runner.alloc.TaskGroup
  return ("_nomad-task-%s-%s-%s-%s"):format(runner.id, owner, name, label)
end

---@param runner client.AllocRunner
---@param task client.TaskRunner?
---@param service table
---@param name string
---@param given table
---@param expand fun(text: string): string
---@return client.Check
local function check_of(runner, task, service, name, given, expand)
  local check = tables.merge(given, { Header = {} })
  for _, field in ipairs({ "Name", "Path", "Protocol", "PortLabel", "Method", "Body", "TLSServerName" }) do
    check[field] = expand(given[field])
  end
  for header, values in pairs(given.Header or {}) do
    check.Header[expand(header):gsub("^[Hh][Oo][Ss][Tt]$", "Host")] =
      table.concat(tables.map(values, expand), ", ")
  end
  local label = check.PortLabel ~= "" and check.PortLabel or expand(service.PortLabel)
  local mode = check.AddressMode ~= "" and check.AddressMode or "host"
  local host, port = locate(runner, task, mode, label)
  host = host and check.AddressMode == "" and service.Address ~= "" and expand(service.Address) or host
  local identity = json.encode({ runner.id, task and task.name or "", name, check, host or "", port })
  return {
    definition = check,
    host = host,
    port = host and port or nil,
    problem = not host and port or nil,
    task = task and task.name or check.TaskName ~= "" and check.TaskName or service.TaskName,
    result = {
      ID = crypto.hex(crypto.digest("sha256", identity)):sub(1, 32),
      Mode = (check.OnUpdate ~= "" and check.OnUpdate or service.OnUpdate) == "ignore" and "readiness"
        or "healthiness",
      Status = "pending",
      Output = "nomad: waiting to run",
      Group = runner.alloc.Name,
      Task = task and task.name,
      Service = name,
      Check = check.Name,
    },
  }
end

--- The services that a task, or with no task the group, has in the servers' catalogue, by the ID of their entry.
---@param runner client.AllocRunner
---@param task client.TaskRunner?
---@return table<string, client.Service>
function entries.of(runner, task)
  local declared = tables.filter((task and task.definition or runner.group).Services or {}, function(service)
    return service.Provider == "nomad"
  end)
  local alloc, expand, found = runner.alloc, declared[1] and expander(runner, task), {}
  for _, service in ipairs(declared) do
    local name, label = expand(service.Name), expand(service.PortLabel)
    local id = entries.id(runner, task, name, label)
    local host, port = locate(runner, task, service.AddressMode, label)
    local canary = (alloc.DeploymentStatus or {}).Canary and service.CanaryTags
    found[id] = {
      problem = not host and ("service %q: %s"):format(name, port) or nil,
      entry = host and {
        ID = id,
        ServiceName = name,
        Namespace = alloc.Namespace,
        NodeID = alloc.NodeID,
        Datacenter = runner.client.node.Datacenter,
        JobID = alloc.JobID,
        AllocID = alloc.ID,
        Tags = tables.map(canary or service.Tags, expand),
        Address = service.Address ~= "" and expand(service.Address) or host,
        Port = port,
      },
      checks = tables.map(service.Checks, function(check)
        return check_of(runner, task, service, name, check, expand)
      end),
    }
  end
  return found
end

return entries
