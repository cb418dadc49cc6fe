--- The HTTP API of one Consul cluster, through its local agent. A reload changes the settings in place, so
--- whoever holds a cluster goes on with the new address, token and certificates.
local async = require("async")
local crypto = require("core.crypto")
local duration = require("util.duration")
local http = require("net.http.client")
local json = require("json")
local net = require("net")
local tables = require("util.tables")
local url = require("net.url")

local MOST_QUOTED, MOST_IDLE = 300, 4
local FIRST_PAUSE, LONGEST_PAUSE = 250 * duration.MILLISECOND, 8 * duration.SECOND

--- Consul adds up to a sixteenth to the time of a blocking query.
local WAIT_SLACK = 16
--- What Consul takes a wait of 0 for.
local USUAL_WAIT = 5 * duration.MINUTE

---@class consul.Access
---@field address string "host:port" or "unix:PATH"
---@field tls net.TlsOptions?

---@class consul.Cluster
---@field name string
---@field settings table its ConsulConfig
---@field access consul.Access
---@field reloaded async.Signal
---@field registrar consul.Registrar? once it has had services
---@field package link net.HttpClient
local Cluster = {}
Cluster.__index = Cluster

---@param text string?
---@return string?
local function given(text)
  return text ~= "" and text or nil
end

--- Does all that can fail about a `consul` block: reads its address and its files.
---@param settings table a ConsulConfig
---@return consul.Access?, string?
function Cluster.access_for(settings)
  local text, problem = settings.Addr, nil
  if text:find("{{", 1, true) then
    text, problem = require("config.sockaddr").expand(text)
  end
  if not text then
    return nil, "consul.address: " .. problem
  end
  local scheme, rest = text:match("^(%a+)://(.-)/?$")
  local secure = scheme == "https" or settings.EnableSSL
  local host, port = net.split(rest or text, secure and 443 or 80)
  local access = {
    address = scheme == "unix" and "unix:" .. rest or host and net.join(host, port --[[@as integer]]),
  }
  if not access.address or scheme and not tables.set({ "http", "https", "unix" })[scheme] then
    return nil, ("consul.address: %q is not HOST:PORT, an HTTP URL or unix://PATH"):format(text)
  elseif secure then
    local material, unreadable = require("tls.registry").open({
      ca_file = given(settings.CAFile),
      ca_path = given(os.getenv("CONSUL_CAPATH")),
      cert_file = given(settings.CertFile),
      key_file = given(settings.KeyFile),
    })
    if not material then
      return nil, "consul: " .. unreadable
    end
    local name = given(os.getenv("CONSUL_TLS_SERVER_NAME"))
    access.tls = { material = material, skip_verify = settings.VerifySSL == false, server_name = name }
  end
  return access
end

---@param settings table a ConsulConfig
---@return consul.Cluster?, string?
function Cluster.open(settings)
  local access, problem = Cluster.access_for(settings)
  if not access then
    return nil, problem
  end
  local self = setmetatable({ name = settings.Name, settings = settings, reloaded = async.signal() }, Cluster)
  self:adopt(access)
  return self
end

---@param access consul.Access
function Cluster:adopt(access)
  self.access = access
  self:reconnect()
  if access.tls then
    access.tls.material.on_change = function()
      self:reconnect()
    end
  end
end

function Cluster:reconnect()
  if self.link then
    self.link:close()
  end
  self.link = http.new(self.access.address, self.access.tls)
  self.reloaded:notify()
  if self.registrar then
    self.registrar:doubt()
  end
end

---@param value any
---@return any
local function without_nulls(value)
  if value == json.null then
    return nil
  end
  for key, item in pairs(type(value) == "table" and value or {}) do
    if item == json.null or type(item) == "table" then
      value[key] = without_nulls(item)
    end
  end
  return value
end

---@class consul.Request
---@field query table<string, any>?
---@field body any a table is sent as JSON
---@field token string? in place of the agent's
---@field namespace string? in place of the agent's
---@field index integer? with `wait`, makes it a blocking query
---@field wait integer?
---@field optional boolean? a 404 is an answer, with no value
---@field shape (fun(value: any): any)? whether the JSON is what was asked for; it may raise an error

---@class consul.Reply
---@field value any the decoded body, without its nulls
---@field index integer
---@field last_contact integer how stale it may be

---@param request consul.Request
---@return table<string, string>
function Cluster:headers(request)
  local auth = given(self.settings.Auth)
  return {
    ["X-Consul-Token"] = given(request.token or self.settings.Token),
    ["Content-Type"] = type(request.body) == "table" and "application/json" or nil,
    Authorization = auth and "Basic " .. crypto.to_base64(auth:find(":", 1, true) and auth or auth .. ":"),
  }
end

---@param response net.Response
---@param request consul.Request
---@return consul.Reply?, string?
local function read_reply(response, request)
  local value, problem
  local quoted = response.body:sub(1, MOST_QUOTED):gsub("[%c\128-\255]+", " "):match("^%s*(.-)%s*$")
  if response.status // 100 ~= 2 and not (response.status == 404 and request.optional) then
    return nil, ("status %d: %s"):format(response.status, quoted)
  elseif response.status ~= 404 then
    if response.body:find("%S") then
      value, problem = json.decode(response.body)
      value = without_nulls(value)
    end
    local ran, fits = pcall(request.shape or tostring, value)
    if problem or not (ran and fits) then
      -- The body is not quoted, since it may hold a token or a key's value.
      return nil, "a malformed reply: " .. (problem or "it is JSON of another form")
    end
  end
  local function number(header)
    return math.tointeger(tonumber(response.headers[header] or "")) or 0
  end
  local last_contact = number("x-consul-lastcontact") * duration.MILLISECOND
  return { value = value, index = number("x-consul-index"), last_contact = last_contact }
end

---@param verb string
---@param path string after "/v1/", not escaped
---@param request consul.Request?
---@return consul.Reply? reply
---@return string? problem names the request and the cause
---@return integer? status nil if Consul did not answer
function Cluster:call(verb, path, request)
  request = request or {}
  local namespace, wait = given(request.namespace or self.settings.Namespace), request.wait or 0
  -- Consul's free edition refuses the parameter, and "default" needs none.
  local query = tables.merge(request.query, { ns = namespace ~= "default" and namespace or nil })
  if (request.index or 0) > 0 then
    wait = wait >= duration.MILLISECOND and wait or USUAL_WAIT
    query.index, query.wait = request.index, ("%dms"):format(wait // duration.MILLISECOND)
  end
  local target = "/v1/" .. path:gsub("[^/]+", url.escape) .. url.format_query(query)
  local body = type(request.body) == "table" and json.encode(request.body) or request.body
  local link, patience = self.link, self.settings.Timeout + (query.index and wait + wait // WAIT_SLACK or 0)
  local in_time, response, problem = async.timeout(patience, function()
    return link:request(verb, target, self:headers(request), body)
  end)
  if link ~= self.link or link.idle[MOST_IDLE + 1] then
    link:close()
  end
  local reply
  if response then
    reply, problem = read_reply(response, request)
  end
  -- The HTTP client names the request in some of its problems.
  problem = problem and problem:gsub("^%u+ /%S*: ", "")
  problem = in_time and problem or "no answer in " .. duration.format(patience)
  return reply,
    not reply and ("Consul: %s /v1/%s: %s"):format(verb, path, problem) or nil,
    (response or {}).status
end

--- How long to wait after a failure.
---@param failures integer how many in a row, from 1
---@return integer
function Cluster.pause(failures)
  local pause = math.min(FIRST_PAUSE << math.min(failures - 1, 10), LONGEST_PAUSE)
  return pause // 2 + math.random(pause // 2)
end

--- Waits after a failure, or until the settings or certificates change.
---@param failures integer how many in a row, from 1
function Cluster:back_off(failures)
  self.reloaded:wait(Cluster.pause(failures))
end

return Cluster
