--- The client library of the CLI. It has a call for each method that has a route, and it speaks HTTP, so
--- it works with Nomad's agents too. It is internal: scripts get `sdk.client` and `sdk.library`, which wrap it.
---
---     local client = require("sdk").connect()
---     local job, meta = client.Job.GetJob({ JobID = "web" })
---
--- A call returns the result and `{ Index, KnownLeader, NextToken }`; or nil, a message and the HTTP
--- status, which is nil if no answer came. A null result is `false`. A method that streams returns
--- a `net.Response`, and one that converses a `net.WebSocket`. One that uploads takes `upload`: a string, or a function that gives its pieces.
local api = require("api")
local codec = require("core.codec")
local http = require("net.http.client")
local parameters = require("api.parameters")
local schema = require("schema")
local strings = require("util.strings")
local tables = require("util.tables")
local url = require("net.url")

local sdk = {}

---@class sdk.Options
---@field address string? such as http://127.0.0.1:4646 or unix:///path
---@field region string?
---@field namespace string?
---@field token string?
---@field ca_cert string? a file of the authorities to trust
---@field ca_path string? a directory of such files
---@field client_cert string?
---@field client_key string?
---@field tls_server_name string? the name to expect in the agent's certificate
---@field tls_skip_verify boolean?

---@class sdk.Client
---@field address string
---@field region string?
---@field namespace string?
---@field token string?
---@field http net.HttpClient
---@field [string] table<string, fun(request: table?): any, any, integer?>
local Client = {}

---@param name string without its prefix
---@return string?
function sdk.environment(name)
  for _, prefix in ipairs({ "DROVER_", "NOMAD_" }) do
    local value = os.getenv(prefix .. name)
    if value and value ~= "" then
      return value
    end
  end
end

---@param response net.Response
---@return integer
local function index_of(response)
  return math.tointeger(tonumber(response.headers["x-nomad-index"] or "")) or 0
end

--- Sends a request to any path, and waits for the head of a successful response.
---@param verb string
---@param path string
---@param query table?
---@param body string?
---@param token string?
---@param more table<string, string>? headers
---@return net.Response? response, string? problem, integer? status, integer? index
function Client:open(verb, path, query, body, token, more)
  query = tables.merge({ region = self.region, namespace = self.namespace }, query)
  local headers = { ["X-Nomad-Token"] = token or self.token, ["Content-Type"] = body and "application/json" }
  local response, problem = self.http:open(
    verb,
    path .. url.format_query(query),
    more and tables.merge(headers, more) or headers,
    body
  )
  if not response then
    return nil, ("%s %q: %s"):format(verb, self.address .. path, problem)
  elseif response.status // 100 ~= 2 and response.status ~= 101 then
    local text = strings.trim(response:read_all() or "")
    local detail = text ~= "" and (" (%s)"):format(text) or ""
    return nil,
      ("Unexpected response code: %d%s"):format(response.status, detail),
      response.status,
      index_of(response)
  end
  return response
end

--- Of the routes that the request fills in, the first that implies the most.
---@param method api.Method
---@param request table
---@return string? verb, string path, string? flag
local function route_for(method, request)
  local best, best_path, best_size = {}, "", -1
  for _, route in ipairs(method.routes) do
    local fits, size = true, 0
    local path = route.path:gsub("{(%w+)}", function(field)
      fits = fits and (request[field] or "") ~= ""
      return url.escape(request[field] or "")
    end)
    for field, value in pairs(route.set or {}) do
      fits, size = fits and (request[field] or false) == value, size + 1
    end
    if fits and size > best_size then
      best, best_path, best_size = route, path, size
    end
  end
  return best.verb, best_path, best.flag
end

---@param method api.Method
---@param request table
---@return net.Response? response, string? problem, integer? status, integer? index
function Client:send(method, request)
  local verb, path, flag = route_for(method, request)
  if not verb then
    return nil, ("%s needs the fields of %s"):format(method.name, method.routes[1].path)
  end
  local body
  if method.uploads then
    body = request.upload
  elseif method.raw_body then
    body = request[method.raw_body]
  elseif verb == "PUT" or verb == "POST" or verb == "DELETE" and method.body then
    local type = schema.type(method.body_record)
    body = type:to_json(codec.raw(type:pack(request, true), { AuthToken = codec.null }), false, true)
  end
  local offer = method.converses and require("net.http.websocket").offer()
  if method.secrets_header and next(request.Secrets or {}) then
    local parts = {}
    for key, value in tables.sorted(request.Secrets) do
      if key:find("[,=%c]") or value:find("[,%c]") then
        return nil,
          ("the secret %q has a comma or a control character, which a header cannot carry"):format(key)
      end
      parts[#parts + 1] = key .. "=" .. value
    end
    offer = { [method.secrets_header] = table.concat(parts, ",") }
  end
  local picking = flag and { [flag:match("^[^=]*")] = flag:match("=(.*)") or "" }
  local query = tables.merge(parameters.write(method, request), picking)
  return self:open(verb, path, query, body, request.AuthToken, offer)
end

--- Calls a method by name. With `as_text` the result is the agent's own JSON.
---@param name string
---@param request table?
---@param as_text boolean?
---@return any result, any meta_or_problem, integer? status
function Client:call(name, request, as_text)
  local method = api.find(name)
  if not method or not method.routes[1] then
    error(("%s is not a method of the HTTP API"):format(name), 2)
  end
  return self:receive(method, as_text, self:send(method, request or {}))
end

--- Reads the outcome of `send`.
---@param method api.Method
---@param as_text boolean?
---@param response net.Response?
---@param problem string?
---@param status integer?
---@return any result, any meta_or_problem, integer? status
function Client:receive(method, as_text, response, problem, status)
  if response and method.converses then
    return require("net.http.websocket").from_response(response)
  elseif not response or method.streams then
    return response, problem, status
  end
  local _ <close> = response
  local text, result
  text, problem = response:read_all()
  if not text then
    return nil, problem
  end
  local headers = response.headers
  local meta = {
    Index = index_of(response),
    KnownLeader = headers["x-nomad-knownleader"] == "true",
    NextToken = headers["x-nomad-nexttoken"] or "",
  }
  if as_text or not method.reply or response.status == 204 then
    return as_text and text or true, meta
  end
  result, problem = schema.type(method.result_type):from_json(text)
  if result == nil then
    return nil, ("cannot read the reply to %s: %s"):format(method.name, problem)
  end
  return result ~= codec.null and result, meta
end

function Client:close()
  self.http:close()
end

local METATABLE = {
  __close = Client.close,
  __index = function(client, service)
    if not api.has_service(service) then
      return Client[service]
    end
    client[service] = setmetatable({}, {
      __index = function(_, name)
        return function(request)
          return client:call(service .. "." .. name, request)
        end
      end,
    })
    return client[service]
  end,
}

---@param options sdk.Options
---@param environment fun(name: string): string?
---@return net.TlsOptions?, string?
local function tls_options(options, environment)
  local skip, skip_text = options.tls_skip_verify, environment("SKIP_VERIFY")
  if skip == nil and skip_text then
    skip = tables.set({ "1", "t", "true" })[skip_text:lower()]
    if not skip and not tables.set({ "0", "f", "false" })[skip_text:lower()] then
      return nil, ("NOMAD_SKIP_VERIFY or DROVER_SKIP_VERIFY is %q, not true or false"):format(skip_text)
    end
  end
  local material, problem = require("tls.registry").open({
    ca_file = options.ca_cert or not options.ca_path and environment("CACERT") or nil,
    ca_path = options.ca_path or environment("CAPATH"),
    cert_file = options.client_cert or environment("CLIENT_CERT"),
    key_file = options.client_key or environment("CLIENT_KEY"),
  })
  local name = options.tls_server_name or environment("TLS_SERVER_NAME")
  return material and { material = material, server_name = name, skip_verify = skip }, problem
end

--- Options that are not given come from DROVER_ADDR, NOMAD_ADDR and their kin. No connection is
--- made until the first call.
---@param options sdk.Options?
---@param environment (fun(name: string): string?)? in place of those variables
---@return sdk.Client?, string?
function sdk.connect(options, environment)
  options, environment = options or {}, environment or sdk.environment
  local address = options.address or environment("ADDR") or "http://127.0.0.1:4646"
  local scheme, place = address:match("^(%a+)://(.-)/*$")
  if scheme == "unix" then
    place = "unix:" .. place
  elseif scheme ~= "http" and scheme ~= "https" then
    return nil, ("the address %q must start with http://, https:// or unix://"):format(address)
  elseif not place:find(":%d+$") then
    place = place .. (scheme == "https" and ":443" or ":80")
  end
  local tls, problem
  if scheme == "https" then
    tls, problem = tls_options(options, environment)
  end
  if problem then
    return nil, problem
  end
  local client = setmetatable({
    address = strings.trim_end(address, "/"),
    region = options.region or environment("REGION"),
    namespace = options.namespace or environment("NAMESPACE"),
    token = options.token or environment("TOKEN"),
    http = http.new(place, tls),
  }, METATABLE)
  return client
end

return sdk
