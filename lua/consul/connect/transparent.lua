--- A transparent proxy: what the consul-cni plugin needs to send a group's traffic through its sidecar.
local json = require("json")
local tables = require("util.tables")

local transparent = {}

--- The last plugin of such a group's bridge network.
transparent.PLUGIN = { type = "consul-cni", log_level = "debug" }

---@param group table
---@return table? service the one that has a transparent proxy
---@return table? ConsulTransparentProxy
local function find(group)
  for _, service in ipairs(group.Services or {}) do
    local proxy = ((service.Connect or {}).SidecarService or {}).Proxy or {}
    if proxy.TransparentProxy then
      return service, proxy.TransparentProxy
    end
  end
end

---@param text string?
---@return integer?
local function whole(text)
  local number = math.tointeger(tonumber((text or ""):match("^%d+$") or ""))
  return number and number <= 65535 and number or nil
end

--- Consul's name server, if the group is to use it and can reach it.
---@param runner client.AllocRunner
---@return string? ip, integer? port
function transparent.name_server(runner)
  local service, wanted = find(runner.group)
  if not (service and wanted) or wanted.NoDNS then
    return nil
  end
  local cluster, attributes = require("consul.scope")(runner, nil, service), runner.client.node.Attributes
  local prefix = cluster == "default" and "consul" or "consul." .. cluster
  local ip, port = attributes["unique." .. prefix .. ".dns.addr"], whole(attributes[prefix .. ".dns.port"])
  if ip and port and port > 0 then
    return ip, port
  end
end

--- The incoming ports that bypass the proxy: those that the job names, exposed paths', and static ones.
---@param runner client.AllocRunner
---@param proxy table a ConsulProxy
---@param inside fun(label: string): integer?
---@return string[]
local function open_ports(runner, proxy, inside)
  local labels, open = tables.extend({}, proxy.TransparentProxy.ExcludeInboundPorts), {}
  for _, path in ipairs((proxy.Expose or {}).Paths or {}) do
    labels[#labels + 1] = path.ListenerPort
  end
  for _, port in ipairs(runner.group.Networks[1].ReservedPorts or {}) do
    labels[#labels + 1] = port.Label
  end
  for _, label in ipairs(labels) do
    local number = whole(label) or inside(label)
    if number then
      open[tostring(number)] = true
    end
  end
  return tables.keys(open)
end

---@param list any[]?
---@return any
local function texts(list)
  return list and list[1] and tables.map(list, tostring) or json.null
end

--- The plugin's argument CONSUL_IPTABLES_CONFIG. Nil with no problem if the group has no transparent proxy.
---@param runner client.AllocRunner
---@param namespace string
---@param expand fun(text: string): string
---@return string?, string?
function transparent.rules(runner, namespace, expand)
  local service, wanted = find(runner.group)
  if not (service and wanted) then
    return nil
  end
  local function inside(label)
    local port = tables.find(runner.alloc.AllocatedResources.Shared.Ports, "Label", expand(label))
    return port and (port.To > 0 and port.To or port.Value)
  end
  local sidecar, meta = service.Connect.SidecarService, runner.client.node.Meta
  local uid = wanted.UID ~= "" and wanted.UID or meta["connect.transparent_proxy.default_uid"]
  local outbound = wanted.OutboundPort > 0 and wanted.OutboundPort
    or whole(meta["connect.transparent_proxy.default_outbound_port"])
  local inbound = inside(sidecar.Port ~= "" and sidecar.Port or "connect-proxy-" .. service.Name)
  if not whole(uid) then
    return nil, "the node's meta connect.transparent_proxy.default_uid is not a user ID"
  elseif not outbound then
    return nil, "the node's meta connect.transparent_proxy.default_outbound_port is not a port"
  elseif not inbound then
    return nil, ("the sidecar's port %q is not in the group's network"):format(sidecar.Port)
  end
  local dns_ip, dns_port = transparent.name_server(runner)
  return json.encode({
    ConsulDNSIP = dns_ip or "",
    ConsulDNSPort = dns_port or 0,
    ProxyUserID = uid,
    ProxyInboundPort = inbound,
    ProxyOutboundPort = outbound,
    ExcludeInboundPorts = texts(open_ports(runner, sidecar.Proxy, inside)),
    ExcludeOutboundPorts = texts(wanted.ExcludeOutboundPorts),
    ExcludeOutboundCIDRs = texts(wanted.ExcludeOutboundCIDRs),
    ExcludeUIDs = texts(wanted.ExcludeUIDs),
    NetNS = namespace,
  })
end

return transparent
