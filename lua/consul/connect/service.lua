--- What a `connect` block adds to its service's registration in Consul.
local duration = require("util.duration")
local net = require("net")
local sparse = require("consul.registration").sparse
local tables = require("util.tables")

local LISTENING_INTERVAL = 10 * duration.SECOND

--- Interpolates every text in a value.
---@param value any
---@param expand fun(text: string): string
---@return any
local function expanded(value, expand)
  if type(value) ~= "table" then
    return type(value) == "string" and expand(value) or value
  end
  local copy = setmetatable({}, getmetatable(value))
  for key, item in pairs(value) do
    copy[expanded(key, expand)] = expanded(item, expand)
  end
  return copy
end

---@param place consul.Place
---@param label string
---@return table? AllocatedPortMapping
local function port_of(place, label)
  return tables.find(place.runner.alloc.AllocatedResources.Shared.Ports, "Label", label)
end

--- Envoy's metrics say whose they are, unless the job has a tag of the same name.
---@param own any
---@param alloc table
---@return string[]
local function stats_tags(own, alloc)
  local tags = tables.extend({}, type(own) == "table" and own or { own })
  local taken = tables.set(tables.map(tags, function(tag)
    return tostring(tag):match("^[^=]*")
  end))
  local usual =
    { alloc_id = alloc.ID, group = alloc.TaskGroup, job = alloc.JobID, namespace = alloc.Namespace }
  for name, value in tables.sorted(usual) do
    tags[#tags + 1] = not taken["nomad." .. name] and ("nomad.%s=%s"):format(name, value) or nil
  end
  return tags
end

---@param upstream table a ConsulUpstream
---@return table
local function upstream_of(upstream)
  return sparse(tables.merge(upstream, { MeshGateway = sparse(tables.merge(upstream.MeshGateway)) }))
end

---@param place consul.Place
---@param given table a ConsulProxy; fields may be absent
---@param port table the sidecar's
---@return table?, string?
local function proxy_of(place, given, port)
  local paths = {}
  for position, path in ipairs((given.Expose or {}).Paths or {}) do
    local listener = port_of(place, path.ListenerPort)
    if not listener then
      return nil, ("the listener_port %q is not in the group's network"):format(path.ListenerPort)
    end
    paths[position] = sparse(tables.merge(path, { ListenerPort = listener.Value }))
  end
  local own_address = (place.runner.state.Network or {}).AddressIPv6 or ""
  local config = tables.merge(
    { bind_address = own_address ~= "" and "::" or "0.0.0.0", bind_port = port.To },
    given.Config
  )
  config.envoy_stats_tags = stats_tags(config.envoy_stats_tags, place.runner.alloc)
  local outbound = given.TransparentProxy and given.TransparentProxy.OutboundPort or 0
  return sparse({
    Mode = given.TransparentProxy and "transparent",
    TransparentProxy = sparse({ OutboundListenerPort = outbound }),
    LocalServiceAddress = given.LocalServiceAddress,
    LocalServicePort = given.LocalServicePort,
    Config = config,
    Upstreams = tables.map(given.Upstreams, upstream_of),
    Expose = sparse({ Paths = paths }),
  })
end

--- A deployment can wait for a sidecar's checks too. Consul names them, with a number only if there are several.
---@param place consul.Place
---@param found consul.Service
---@param checks table[] as Consul is sent them
local function follow_checks(place, found, checks)
  for position, check in ipairs(checks) do
    table.insert(found.checks, {
      implied = true,
      id = ("service:%s-sidecar-proxy%s"):format(found.id, checks[2] and ":" .. position or ""),
      definition = {
        Name = check.Name,
        Type = check.TCP and "tcp" or "alias",
        Interval = LISTENING_INTERVAL,
        Timeout = 0,
        SuccessBeforePassing = 0,
      },
      task = "",
      on_update = place.service.OnUpdate,
    })
  end
end

---@param place consul.Place
---@param found consul.Service
---@param sidecar table a ConsulSidecarService
---@return string? problem
local function add_sidecar(place, found, sidecar)
  local body = found.body
  local label = sidecar.Port ~= "" and sidecar.Port or "connect-proxy-" .. place.service.Name
  local port = port_of(place, label)
  if not port then
    return ("the sidecar's port %q is not in the group's network"):format(label)
  end
  local proxy, problem = proxy_of(place, sidecar.Proxy or {}, port)
  local checks = { { Name = "Connect Sidecar Aliasing " .. body.ID, AliasService = body.ID } }
  if not sidecar.DisableDefaultTCPCheck then
    checks[2] = {
      Name = "Connect Sidecar Listening",
      TCP = net.join(port.HostIP, port.Value),
      Interval = duration.format(LISTENING_INTERVAL),
    }
  end
  follow_checks(place, found, checks)
  body.Connect = {
    SidecarService = sparse({
      Tags = sidecar.Tags,
      Meta = sidecar.Meta,
      Address = port.HostIP,
      Port = port.Value,
      Checks = checks,
      Proxy = proxy,
    }),
  }
  return problem
end

---@param place consul.Place
---@param body table
---@param gateway table a ConsulGateway
local function add_gateway(place, body, gateway)
  local proxy, lan = gateway.Proxy or {}, port_of(place, ("connect-mesh-%s-lan"):format(place.service.Name))
  for name, address in pairs(proxy.EnvoyGatewayBindAddresses or {}) do
    if address.Port == -1 then
      address.Port = name == "lan" and lan and lan.Value or body.Port
    end
  end
  local settings = sparse({
    connect_timeout_ms = (proxy.ConnectTimeout or 0) // duration.MILLISECOND,
    envoy_gateway_bind_addresses = proxy.EnvoyGatewayBindAddresses,
    envoy_gateway_bind_tagged_addresses = proxy.EnvoyGatewayBindTaggedAddresses,
    envoy_gateway_no_default_bind = proxy.EnvoyGatewayNoDefaultBind,
    envoy_dns_discovery_type = proxy.EnvoyDNSDiscoveryType,
  })
  body.Kind = (gateway.Ingress and "ingress" or gateway.Terminating and "terminating" or "mesh") .. "-gateway"
  body.Proxy = { Config = tables.merge(settings, proxy.Config) }
end

---@param place consul.Place
---@param found consul.Service its body is added to
---@return string? problem
return function(place, found)
  local connect = expanded(place.service.Connect, place.expand)
  if connect.SidecarService then
    return add_sidecar(place, found, connect.SidecarService)
  elseif connect.Gateway then
    add_gateway(place, found.body, connect.Gateway)
  else
    found.body.Connect = { Native = true }
  end
end
