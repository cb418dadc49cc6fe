--- Stands for a Consul that is newer than the tests have, on port 8500. It passes requests on to a real one, and
--- notes them in `requests`. It answers itself where `routes` has a function for "VERB /path", which may return
--- nothing to pass the request on after all; the version, and logins, are answered so.
local Consul = require("tests.lib.consul")
local json = require("json")
local server = require("net.http.server")
local tables = require("util.tables")
local test = require("tests.lib.test")

local StandIn = {}
StandIn.__index = StandIn

--- Fields that the real one would refuse.
local NEWER = tables.set({ "TLSServerName", "FailuresBeforeWarning", "Body" })

local QUERY_HEADERS = "X-Consul-Index: 1\r\nX-Consul-LastContact: 0\r\nX-Consul-KnownLeader: true\r\n"

local function aged(value)
  if type(value) ~= "table" or value == json.null then
    return value
  end
  local copy = setmetatable({}, getmetatable(value))
  for key, item in pairs(value) do
    if not NEWER[key] then
      copy[key] = aged(item)
    end
  end
  return copy
end

--- Options are those of `tests.lib.consul`. `real` is that Consul.
function StandIn.start(options)
  local self = setmetatable({ requests = {}, routes = {}, logins = {} }, StandIn)
  self.real = Consul.start(tables.merge(options, { port = 8510 }))
  self.routes["GET /v1/agent/self"] = function()
    local described = self.real:get("agent/self")
    described.Config.Version = "1.20.0"
    return 200, described
  end
  self.routes["POST /v1/acl/login"] = function(noted)
    local token = self.real:grant('service_prefix "" { policy = "write" } key_prefix "" { policy = "read" }')
    self.logins[token.SecretID] = noted.body
    return 200, token
  end
  self.routes["POST /v1/acl/logout"] = function(noted)
    self.real:api("DELETE", "acl/token/" .. self:accessor(noted.token))
    return 200, true
  end
  local listener = assert(server.listen("127.0.0.1", 8500, function(request)
    return self:handle(request)
  end, {}))
  test.cleanup(function()
    listener:close()
  end)
  return self
end

function StandIn:accessor(secret)
  local response =
    assert(self.real.link:request("GET", "/v1/acl/token/self", { ["X-Consul-Token"] = secret }))
  return json.decode(response.body).AccessorID
end

--- The requests whose "VERB /path" starts so, each as `{ line, target, token, body }`.
function StandIn:seen(start)
  return tables.filter(self.requests, function(noted)
    return noted.line:sub(1, #start) == start
  end)
end

function StandIn:handle(exchange)
  local noted = {
    line = exchange.method .. " " .. exchange.target:match("^[^?]*"),
    target = exchange.target,
    token = exchange.headers["x-consul-token"],
    body = exchange.body:find("^{") and json.decode(exchange.body) or nil,
  }
  table.insert(self.requests, noted)
  local status, value = (self.routes[noted.line] or function() end)(noted)
  if status then
    return exchange:respond(status, QUERY_HEADERS, type(value) == "string" and value or json.encode(value))
  end
  local body = noted.body and json.encode(aged(noted.body)) or exchange.body ~= "" and exchange.body or nil
  local response, problem =
    self.real.link:request(exchange.method, exchange.target, { ["X-Consul-Token"] = noted.token }, body)
  if not response then
    return exchange:fail(502, problem)
  end
  local headers = {}
  for name, text in pairs(response.headers) do
    headers[name] = name:find("^x%-consul") and text or nil
  end
  exchange:respond(response.status, require("net.http.message").headers(headers), response.body)
end

return StandIn
