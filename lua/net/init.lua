--- Connections for tasks: dialling, listening, and addresses.
local async = require("async")
local connections = require("net.connection")
local listener = require("net.listener")
local socket = require("core.socket")

local net = { accept_on = listener.accept_on, borrow = connections.adopt }

--- Splits "host:port" or "[::1]:port".
---@param address string
---@param default_port integer?
---@return string? host, integer|string port_or_problem
function net.split(address, default_port)
  local host, rest = address:match("^%[(.*)%](.*)$")
  if not host and socket.is_ip(address) then
    host, rest = address, ""
  elseif not host then
    host, rest = address:match("^([^:]*)(.*)$")
  end
  local port = rest == "" and default_port or math.tointeger(tonumber(rest:match("^:(%d+)$") or ""))
  if not port or port > 65535 or host:find("[%c ]") then
    return nil, ("%q is not a host and port"):format(address)
  end
  return host, port
end

---@param host string
---@param port integer
---@return string
function net.join(host, port)
  return (host:find(":", 1, true) and "[%s]:%d" or "%s:%d"):format(host, port)
end

---@param host string
---@return string[]? ips, string? problem
function net.resolve(host)
  if socket.is_ip(host) then
    return { host }
  end
  local ips, problem = async.await(function(wake)
    local lookup, refusal = socket.resolve(host, wake)
    if refusal then
      wake(nil, refusal)
    end
    return lookup
  end)
  return ips, problem and ("lookup %s: %s"):format(host, problem)
end

--- Connects to "host:port" or "unix:PATH".
---@param address string
---@return net.Connection?, string?
function net.dial(address)
  local connection, problem
  local path = address:match("^unix:(.+)$")
  if path then
    connection, problem = connections.connect(path)
    return connection, problem and ("dial unix %s: %s"):format(path, problem)
  end
  local host, port = net.split(address)
  if not host then
    return nil, tostring(port)
  end
  ---@cast port integer
  local ips
  ips, problem = net.resolve(host == "" and "127.0.0.1" or host)
  for _, ip in ipairs(ips or {}) do
    connection, problem = connections.connect(ip, port)
    if connection then
      return connection
    end
  end
  return nil, ("dial tcp %s: %s"):format(address, problem)
end

--- As `accept_on`, over TCP.
---@param ip string
---@param port integer 0 for any that is free
---@param serve fun(connection: net.Connection)
---@return net.Listener?, string?
function net.listen(ip, port, serve)
  local listening, problem = require("core.listener").tcp(ip, port)
  if not listening then
    return nil, ("listen tcp %s: %s"):format(net.join(ip, port), problem)
  end
  return net.accept_on(listening, serve)
end

return net
