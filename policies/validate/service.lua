--- Rules for the services of a group and of its tasks.
local check = require("policies.validate.check")
local connect = require("policies.validate.connect")
local credentials = require("policies.validate.credentials")
local health = require("policies.validate.health")

local check_provider = check.one_of("provider", "consul", "nomad")
local check_group_address = check.one_of("address_mode", "", "auto", "host", "alloc", "alloc_ipv6")
local check_task_address = check.one_of("address_mode", "", "auto", "host", "driver")
local check_on_update = check.one_of("on_update", "", "require_healthy", "ignore_warnings", "ignore")
local check_kind = check.one_of(
  "kind",
  "",
  "api-gateway",
  "ingress-gateway",
  "terminating-gateway",
  "mesh-gateway",
  "connect-proxy"
)

--- Where a service is defined.
---@class validate.Owner
---@field group table
---@field task table?
---@field ports table<string, true> the labels that it can refer to

---@param name string
---@param at drover.Location
local function dns_label(name, at)
  local fixed = name:gsub("%${[%w_.-]+}", "ENV-VAR")
  if #fixed > 63 or not fixed:find("^%w[%w-]*$") or fixed:sub(-1) == "-" then
    at:reject("the name must be at most 63 letters, digits and dashes, with no dash at either end")
  end
end

---@param service table
---@param at drover.Location
---@param owner validate.Owner
local function in_task(service, at, owner)
  check_task_address(at, service.AddressMode)
  if service.TaskName ~= "" and service.TaskName ~= owner.task.Name then
    at:reject("task is %q, but the service is inside another task", service.TaskName)
  end
  local port = service.PortLabel
  if
    port ~= ""
    and not owner.ports[port]
    and not (service.AddressMode == "driver" and port:find("^%d+$"))
  then
    at:reject("no network block has a port %q", port)
  end
  if service.Connect then
    at:reject("only a group's service can have a connect block")
  end
end

---@param service table
---@param at drover.Location
local function identity(service, at)
  if service.Identity.Name == "" then
    at:reject("missing name")
  elseif service.Provider == "consul" and not (service.Identity.Audience or check.NONE)[1] then
    at:reject("missing aud")
  else
    -- The name is made from the service's, which may hold variables.
    credentials.identity(setmetatable({ Name = "service" }, { __index = service.Identity }), at)
  end
end

---@param service table
---@param at drover.Location
---@param owner validate.Owner
local function service_rules(service, at, owner)
  dns_label(service.Name, at)
  check_provider(at, service.Provider)
  check_on_update(at, service.OnUpdate)
  if service.Address ~= "" and service.AddressMode ~= "auto" and service.AddressMode ~= "" then
    at:reject('address needs address_mode "auto"')
  end
  if owner.task then
    in_task(service, at, owner)
  else
    check_group_address(at, service.AddressMode)
  end
  if service.Provider == "consul" then
    check_kind(at, service.Kind)
  elseif service.Connect then
    at:reject('a connect block needs provider "consul"')
  end
  if service.Identity then
    identity(service, at:inside("identity"))
  end
  health(service, at, owner)
end

---@param networks table[]?
---@param labels table<string, true>
---@return table<string, true> labels
local function port_labels(networks, labels)
  for _, network in ipairs(networks or check.NONE) do
    for _, port in ipairs(network.ReservedPorts or check.NONE) do
      labels[port.Label] = true
    end
    for _, port in ipairs(network.DynamicPorts or check.NONE) do
      labels[port.Label] = true
    end
  end
  return labels
end

---@param services table[]?
---@param at drover.Location
---@param owner validate.Owner
---@param providers table<string, true>
local function all(services, at, owner, providers)
  local seen = {}
  for _, service in ipairs(services or check.NONE) do
    local inside = at:inside("service", service.Name)
    local key = table.concat({ service.Name, service.PortLabel, service.TaskName }, "\0")
    if seen[key] then
      inside:reject("duplicate service: another has the same name and port")
    end
    seen[key], providers[service.Provider] = true, true
    service_rules(service, inside, owner)
  end
end

---@param group table
---@param at drover.Location
return function(group, at)
  local providers, ports = {}, port_labels(group.Networks, {})
  all(group.Services, at, { group = group, ports = ports }, providers)
  for _, task in ipairs(group.Tasks or check.NONE) do
    local own = port_labels(task.Resources and task.Resources.Networks, setmetatable({}, { __index = ports }))
    all(task.Services, at:inside("task", task.Name), { group = group, task = task, ports = own }, providers)
  end
  if providers.consul and providers.nomad then
    at:reject("all the services of a group must have the same provider")
  end
  connect(group, at, ports)
end
