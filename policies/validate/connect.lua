--- Rules for a group's services in Consul's service mesh.
local check = require("policies.validate.check")

local MAX_PORT, MAX_UID = 65535, 65535

local check_discovery = check.one_of("envoy_dns_discovery_type", "", "STRICT_DNS", "LOGICAL_DNS")
local check_protocol = check.one_of("protocol", "tcp", "http", "http2", "grpc")

---@param ... any
---@return integer how many are true
local function count(...)
  local total = 0
  for position = 1, select("#", ...) do
    total = total + (select(position, ...) and 1 or 0)
  end
  return total
end

---@param service table
---@param at drover.Location
---@param protocol string
local function ingress_service(service, at, protocol)
  check.given(at, "name", service.Name)
  if protocol == "tcp" and (service.Name == "*" or service.Hosts) then
    at:reject('protocol "tcp" allows neither the name "*" nor hosts')
  elseif service.Name == "*" and service.Hosts then
    at:reject('the name "*" cannot have hosts')
  end
end

---@param listener table
---@param at drover.Location
local function ingress_listener(listener, at)
  check.between(at, "port", listener.Port, 1, MAX_PORT)
  check_protocol(at, listener.Protocol)
  if not listener.Services then
    at:reject("missing service")
  end
  check.each(at, "service", listener.Services, ingress_service, listener.Protocol)
end

---@param service table
---@param at drover.Location
local function linked_service(service, at)
  check.given(at, "name", service.Name)
  if (service.CertFile == "") ~= (service.KeyFile == "") then
    at:reject("cert_file and key_file go together")
  end
  if service.CAFile == "" and service.CertFile .. service.KeyFile .. service.SNI ~= "" then
    at:reject("cert_file, key_file and sni need ca_file")
  end
end

---@param config table
---@param at drover.Location
local function gateway(config, at)
  if count(config.Ingress, config.Terminating, config.Mesh) ~= 1 then
    at:reject("set exactly one of ingress, terminating and mesh")
  end
  if config.Proxy then
    check_discovery(at:inside("proxy"), config.Proxy.EnvoyDNSDiscoveryType)
    for name, address in pairs(config.Proxy.EnvoyGatewayBindAddresses or check.NONE) do
      local inside = at:inside("proxy"):inside("envoy_gateway_bind_addresses", name)
      check.given(inside, "address", address.Address)
      if address.Port ~= -1 then
        check.between(inside, "port", address.Port, 1, MAX_PORT)
      end
    end
  end
  if config.Ingress and not config.Ingress.Listeners then
    at:inside("ingress"):reject("missing listener")
  elseif config.Ingress then
    check.each(at:inside("ingress"), "listener", config.Ingress.Listeners, ingress_listener)
  end
  if config.Terminating and not config.Terminating.Services then
    at:inside("terminating"):reject("missing service")
  elseif config.Terminating then
    check.each(at:inside("terminating"), "service", config.Terminating.Services, linked_service)
  end
end

---@param text string
---@param most integer
---@return boolean
local function is_number(text, most)
  return text:find("^%d+$") ~= nil and tonumber(text) <= most
end

---@param config table
---@param at drover.Location
---@param ports table<string, true>
local function transparent_proxy(config, at, ports)
  for _, uid in ipairs({
    config.UID ~= "" and config.UID or "0",
    table.unpack(config.ExcludeUIDs or check.NONE),
  }) do
    if not is_number(uid, MAX_UID) then
      at:reject("%q is not a user ID from 0 to %d", uid, MAX_UID)
    end
  end
  for _, network in ipairs(config.ExcludeOutboundCIDRs or check.NONE) do
    local address, bits = network:match("^([%x:.]+)/(%d+)$")
    if not address or not is_number(bits, address:find(":") and 128 or 32) then
      at:reject("%q is not a network such as 10.0.0.0/8", network)
    end
  end
  for _, port in ipairs(config.ExcludeInboundPorts or check.NONE) do
    if not ports[port] and not is_number(port, MAX_PORT) then
      at:reject("%q is neither a port number nor the label of a port", port)
    end
  end
end

---@class validate.Mesh
---@field ports table<string, true>
---@field listeners table<string, true> the addresses that upstreams have taken

---@param config table
---@param at drover.Location
---@param mesh validate.Mesh
local function sidecar_proxy(config, at, mesh)
  for position, upstream in ipairs(config.Upstreams or check.NONE) do
    local address = upstream.LocalBindSocketPath ~= "" and upstream.LocalBindSocketPath
      or upstream.LocalBindAddress .. ":" .. upstream.LocalBindPort
    if mesh.listeners[address] then
      at:inside("upstreams", position):reject("another upstream of the group is bound to %q", address)
    end
    mesh.listeners[address] = true
  end
  if config.TransparentProxy then
    transparent_proxy(config.TransparentProxy, at:inside("transparent_proxy"), mesh.ports)
  end
end

---@param group table
---@param at drover.Location
---@param allow_host boolean
local function network_mode(group, at, allow_host)
  local networks = group.Networks or check.NONE
  local mode = networks[1] and networks[1].Mode
  if #networks ~= 1 then
    at:reject("the group needs exactly one network block")
  elseif mode ~= "bridge" and not mode:find("^cni/") and not (allow_host and mode == "host") then
    at:reject('the group needs network mode "bridge" or "cni/...", not %q', mode)
  end
end

--- The proxy is told the port of an exposed check's service when the job is submitted.
---@param service table
---@param group table
---@return boolean
local function has_fixed_port(service, group)
  local found = service.PortLabel:find("^0*[1-9]%d*$") ~= nil
  for _, port in ipairs(((group.Networks or check.NONE)[1] or check.NONE).ReservedPorts or check.NONE) do
    found = found or port.Label == service.PortLabel
  end
  return found
end

---@param service table
---@param at drover.Location
---@param group table
local function sidecar(service, at, group)
  if service.Name:find("%u") then
    at:reject("the name of a service with a sidecar cannot have capitals, or variables of its allocation")
  end
  for _, probe in ipairs(service.Checks or check.NONE) do
    if probe.Expose and not has_fixed_port(service, group) then
      at:reject("check %q has expose, so the service's port must be a number or a static port", probe.Name)
    end
  end
  local transparent = (service.Connect.SidecarService.Proxy or check.NONE).TransparentProxy
  if transparent and not transparent.NoDNS and ((group.Networks or check.NONE)[1] or check.NONE).DNS then
    at:reject("a transparent_proxy needs no_dns beside the network's dns block")
  end
  for _, other in ipairs(transparent and group.Services or check.NONE) do
    if other ~= service and other.Connect then
      at:reject("with a transparent_proxy, the service %q cannot have a connect block too", other.Name)
    end
  end
end

---@param service table
---@param at drover.Location
---@param group table
local function native(service, at, group)
  check.given(at, "the service's task", service.TaskName)
  check.given(at, "the service's port", service.PortLabel)
  local found = service.TaskName == ""
  for _, task in ipairs(group.Tasks or check.NONE) do
    found = found or task.Name == service.TaskName
  end
  if not found then
    at:reject("the group has no task %q", service.TaskName)
  end
end

---@param service table
---@param at drover.Location
---@param group table
---@param mesh validate.Mesh
local function connect(service, at, group, mesh)
  local config = service.Connect
  if count(config.Native, config.SidecarService, config.Gateway) ~= 1 then
    at:reject("set exactly one of native, sidecar_service and gateway")
  end
  if config.Native then
    native(service, at, group)
  elseif config.SidecarService then
    sidecar(service, at, group)
  elseif config.Gateway and config.Gateway.Mesh then
    check.given(at, "the service's port", service.PortLabel)
  end
  if config.SidecarService or config.Gateway then
    network_mode(group, at, config.Gateway ~= nil)
  end
  if config.SidecarService and config.SidecarService.Proxy then
    sidecar_proxy(config.SidecarService.Proxy, at:inside("sidecar_service"):inside("proxy"), mesh)
  end
  if config.Gateway then
    gateway(config.Gateway, at:inside("gateway"))
  end
end

---@param group table
---@param at drover.Location
---@param ports table<string, true> the labels of the group's ports
return function(group, at, ports)
  local mesh = { ports = ports, listeners = {} }
  for _, service in ipairs(group.Services or check.NONE) do
    if service.Connect then
      connect(service, at:inside("service", service.Name):inside("connect"), group, mesh)
    end
  end
end
