--- The agent's `tls` block at work: which connections are encrypted, and who may be at their other
--- end. Until `configure` turns TLS on, everything is plain and no TLS code is loaded.
local async = require("async")
local duration = require("util.duration")
local net = require("net")
local tables = require("util.tables")
local logger = require("log").named("tls")

local security = {}

--- The first byte of an RPC connection that goes on with a handshake.
local TLS = "\4"
local NOT_HTTPS = "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n"

--- Counts the changes to who is trusted for RPC. `changed` tells of each.
security.generation, security.changed = 0, async.signal()

local block, region, is_server = {}, "global", false
local material ---@type tls.Material
local timeouts = { http = 5 * duration.SECOND, rpc = 5 * duration.SECOND }

--- By port: what decides who is admitted, and the connections that were admitted by it.
local rules = {}
local connections = { http = setmetatable({}, { __mode = "k" }), rpc = setmetatable({}, { __mode = "k" }) }

---@param tls table a TLSConfig
---@return tls.Material?, string?
local function open(tls)
  local function given(path)
    return path ~= "" and path or nil
  end
  if tls.CertFile == "" or tls.KeyFile == "" then
    return nil, "cert_file and key_file must be set"
  elseif tls.CAFile == "" and (tls.EnableRPC or tls.VerifyHTTPSClient) then
    return nil, "ca_file must be set, to verify peers with"
  end
  return require("tls.registry").open({
    ca_file = given(tls.CAFile),
    cert_file = tls.CertFile,
    key_file = tls.KeyFile,
    oldest = tls.TLSMinVersion == "tls13" and 13 or 12,
    suites = tls.TLSCipherSuites,
  })
end

---@param port "http"|"rpc"
---@param rule table?
local function set_rule(port, rule)
  if tables.deep_equal(rule, rules[port]) then
    return
  end
  rules[port] = rule
  for connection in pairs(connections[port]) do
    connection:close("the TLS configuration has changed")
  end
  if port == "rpc" then
    security.generation = security.generation + 1
    security.changed:notify()
  end
end

local function set_rules()
  local shared = material and { material.authorities, block.TLSMinVersion, block.TLSCipherSuites }
  set_rule("http", block.EnableHTTP and { shared, block.VerifyHTTPSClient } or nil)
  set_rule("rpc", block.EnableRPC and { shared, block.VerifyServerHostname, block.RPCUpgradeMode } or nil)
end

--- Reads the files that the configuration names, and returns the function that puts them to use. Connections
--- outlive a new key pair, but not a change to who is trusted.
---@param config table an AgentConfig
---@param replaced table<tls.Material, true>
---@return fun()?, string?
function security.prepare(config, replaced)
  local tls, fresh = config.TLSConfig, nil
  if tls.EnableHTTP or tls.EnableRPC then
    local problem
    fresh, problem = open(tls)
    if not fresh then
      return nil, "tls: " .. problem
    end
  end
  if material then
    replaced[material] = true
  end
  return function()
    if fresh and fresh.leaf and fresh.leaf.expiry < os.date("!%Y%m%d%H%M%S") then
      logger:warn("the certificate has expired, and peers will refuse it", "file", tls.CertFile)
    end
    block, region, is_server = tls, config.Region, config.Server.Enabled
    material = fresh --[[@as tls.Material]]
    timeouts.http = duration.parse(config.Limits.HTTPSHandshakeTimeout) or timeouts.http
    timeouts.rpc = duration.parse(config.Limits.RPCHandshakeTimeout) or timeouts.rpc
    if fresh then
      fresh.on_change = set_rules
    end
    set_rules()
  end
end

---@param config table an AgentConfig
---@return true?, string?
function security.configure(config)
  local apply, problem = security.prepare(config, {})
  if apply then
    apply()
  end
  return apply and true, problem
end

--- For `net.http.client`, to reach the HTTPS port of a client agent in this region.
---@return net.TlsOptions? options nil if this agent has no certificate
function security.for_node()
  local name = ("client.%s.nomad"):format(region)
  return material and { material = material, server_name = name, any_name = not block.VerifyServerHostname }
end

---@param port "http"|"rpc"
---@param body fun(): any, string?
---@return any, string?
local function within_limit(port, body)
  if timeouts[port] == 0 then
    return body()
  end
  local in_time, result, problem = async.timeout(timeouts[port], body)
  return result, in_time and problem or not in_time and "timed out" or nil
end

---@param port "http"|"rpc"
---@param connection net.Connection
---@param problem string?
local function note_refusal(port, connection, problem)
  if problem then
    require("net.complain")(
      logger,
      "refused a connection",
      "port",
      port,
      "from",
      connection:peer() or "",
      "error",
      problem
    )
  end
end

--- The `admit` of the agent's HTTP listeners.
---@param connection net.Connection
---@return boolean
function security.admit_http(connection)
  connections.http[connection] = true
  if not block.EnableHTTP then
    return true
  end
  local ok, problem = within_limit("http", function()
    local bytes = connection:read()
    if bytes and bytes:find("^%u") then
      connection:send(NOT_HTTPS)
      return nil, "it sent an HTTP request without TLS"
    end
    if bytes then
      return require("net.tls").accept(connection, material, block.VerifyHTTPSClient, bytes)
    end
  end)
  note_refusal("http", connection, problem)
  if not ok then
    connection:linger(duration.SECOND)
  end
  return ok or false
end

--- Of the names in a certificate, the one that grants the most.
---@param leaf tls.Certificate
---@return net.Role?
local function role_of(leaf)
  local names = tables.map(leaf.names[require("tls.certificate").DNS] or {}, string.lower)
  names[#names + 1] = leaf.common_name and leaf.common_name:lower()
  local held, own = tables.set(names), region:lower()
  if held[("server.%s.nomad"):format(own)] then
    return "server"
  end
  for _, name in ipairs(names) do
    if name:find("^server%..+%.nomad$") then
      return "distant server"
    end
  end
  return held[("client.%s.nomad"):format(own)] and "client" or nil
end

---@param connection net.Connection
---@param bytes string
---@return true?, string?
local function accept_rpc(connection, bytes)
  local ok, problem = require("net.tls").accept(connection, material, true, bytes)
  local leaf = connection.certificate
  if not ok or not leaf or not block.VerifyServerHostname then
    return ok, problem
  end
  connection.role = role_of(leaf)
  if not connection.role then
    local held = require("tls.names").describe(leaf)
    return nil, ("its certificate is for %s, not for a server or a client of region %s"):format(held, region)
  end
  return true
end

---@param connection net.Connection
---@return string?, string?
local function first_bytes(connection)
  local function read()
    return (connection:read())
  end
  local bytes = within_limit("rpc", read)
  if not bytes then
    return nil
  elseif bytes:sub(1, 1) ~= TLS then
    local welcome = not block.EnableRPC or block.RPCUpgradeMode
    return welcome and bytes or nil, not welcome and "it does not use TLS, which tls.rpc requires" or nil
  elseif not block.EnableRPC then
    return nil, "it uses TLS, and tls.rpc is off"
  end
  local ok, problem = within_limit("rpc", function()
    return accept_rpc(connection, bytes:sub(2))
  end)
  return ok and within_limit("rpc", read), problem
end

--- Takes a new connection to the RPC port as far as its protocol's byte.
---@param connection net.Connection
---@return string? bytes nil if the connection is to be closed
function security.admit_rpc(connection)
  connections.rpc[connection] = true
  local bytes, problem = first_bytes(connection)
  note_refusal("rpc", connection, problem)
  return bytes
end

---@param address string
---@return net.Connection?, string?
local function dial_plain(address)
  local connection, problem = net.dial(address)
  if connection then
    connections.rpc[connection] = true
  end
  return connection, problem
end

--- Connects to a server's RPC port. The protocol's byte is the caller's to send.
---@param address string
---@param its_region string? if it is not this agent's
---@return net.Connection?, string?
function security.dial_rpc(address, its_region)
  local connection, problem = dial_plain(address)
  if not connection or not block.EnableRPC then
    return connection, problem
  end
  local tls, secured = require("net.tls"), nil
  local _ <close> = async.defer(function()
    if not secured then
      connection:close()
    end
  end)
  connection:send(TLS)
  local name = ("server.%s.nomad"):format(its_region or region)
  secured, problem =
    tls.connect(connection, name, { material = material, any_name = not block.VerifyServerHostname })
  -- A server that accepts plain peers keeps its place among those that have not changed over yet.
  if problem == tls.UNANSWERED and block.RPCUpgradeMode and is_server then
    return dial_plain(address)
  end
  return secured and connection, problem and ("%s: %s"):format(address, problem)
end

return security
