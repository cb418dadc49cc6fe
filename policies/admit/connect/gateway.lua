--- Completes a gateway's `proxy` block and its ports.
local ports = require("policies.admit.connect.ports")

local NONE = {}
local CONNECT_TIMEOUT = 5000000000

--- Stands for a dynamic port, which the client fills in.
local ALLOCATED = -1

--- In a network of its own the gateway does not have the address that it announces, so it listens on all.
---@param gateway table
---@return table<string, table>
local function bind_addresses(gateway)
  local addresses = {}
  local function listen(name, port)
    addresses[name] = { Address = "0.0.0.0", Port = port }
  end
  if gateway.Ingress then
    for _, listener in ipairs(gateway.Ingress.Listeners or NONE) do
      for _, service in ipairs(listener.Services or NONE) do
        listen(service.Name, listener.Port)
      end
    end
  elseif gateway.Terminating then
    listen("default", ALLOCATED)
  else
    listen("wan", ALLOCATED)
    listen("lan", ALLOCATED)
  end
  return addresses
end

---@param gateway table
---@param on_host boolean
local function complete_proxy(gateway, on_host)
  local proxy = gateway.Proxy
    or {
      EnvoyGatewayBindTaggedAddresses = false,
      EnvoyGatewayNoDefaultBind = false,
      EnvoyDNSDiscoveryType = "",
    }
  gateway.Proxy, proxy.ConnectTimeout = proxy, proxy.ConnectTimeout or CONNECT_TIMEOUT
  local chosen = proxy.EnvoyGatewayNoDefaultBind
    or proxy.EnvoyGatewayBindTaggedAddresses
    or next(proxy.EnvoyGatewayBindAddresses or NONE)
  if not (on_host or chosen) then
    proxy.EnvoyGatewayNoDefaultBind, proxy.EnvoyGatewayBindAddresses = true, bind_addresses(gateway)
  end
end

---@param service table
---@param group table
---@return "ingress"|"terminating"|"mesh" role
return function(service, group)
  local gateway, network = service.Connect.Gateway, (group.Networks or NONE)[1] or NONE
  local role = gateway.Ingress and "ingress" or gateway.Terminating and "terminating" or "mesh"
  complete_proxy(gateway, network.Mode == "host")
  if role == "terminating" and service.PortLabel == "" then
    service.PortLabel = "connect-terminating-" .. service.Name
    ports.add(group, service.PortLabel)
  elseif role == "mesh" then
    ports.add(group, ("connect-mesh-%s-lan"):format(service.Name))
  end
  return role
end
