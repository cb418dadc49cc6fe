--- Vault's HTTP API, for the keyring, for tasks and for `setup vault`. No problem that it reports quotes a token, a
--- request's body, or more of a reply than Vault's own errors.
local async = require("async")
local duration = require("util.duration")
local http = require("net.http.client")
local json = require("json")
local tables = require("util.tables")
local url = require("net.url")

local api = {}

local PATIENCE = 30 * duration.SECOND
local LONGEST_REASON = 1000
--- These tell of the server, not of the request: a timeout, data that has not reached it, a quota, and two standbys.
local PASSING = tables.set({ 408, 412, 429, 472, 473 })
local BOOLEANS = { ["true"] = true, t = true, ["1"] = true, ["false"] = false, f = false, ["0"] = false }

--- An empty text is as good as none.
---@class vault.Settings
---@field address string
---@field token string? for a request that has none of its own
---@field namespace string? likewise
---@field tls_ca_cert string?
---@field tls_ca_path string?
---@field tls_client_cert string?
---@field tls_client_key string?
---@field tls_server_name string?
---@field tls_skip_verify boolean?
---@field patience integer? for each request

--- The variables that Vault's own tools take settings from.
api.VARIABLES = {
  address = "VAULT_ADDR",
  token = "VAULT_TOKEN",
  namespace = "VAULT_NAMESPACE",
  tls_ca_cert = "VAULT_CACERT",
  tls_ca_path = "VAULT_CAPATH",
  tls_client_cert = "VAULT_CLIENT_CERT",
  tls_client_key = "VAULT_CLIENT_KEY",
  tls_server_name = "VAULT_TLS_SERVER_NAME",
  tls_skip_verify = "VAULT_SKIP_VERIFY",
}

---@class vault.Api
---@field settings vault.Settings
---@field material tls.Material?
---@field package base string what comes before /v1/
---@field package tls net.TlsOptions?
---@field package http net.HttpClient
local Api = {}
Api.__index = Api

---@param text string?
---@return string?
local function given(text)
  return text ~= "" and text or nil
end

--- A switch as the environment gives it; off if it is absent.
---@param text string?
---@return boolean? nil if it is neither on nor off
function api.switch(text)
  return BOOLEANS[(text or "false"):lower()]
end

---@return table<string, any> settings all as text
function api.environment()
  local settings = {}
  for name, variable in pairs(api.VARIABLES) do
    settings[name] = given(os.getenv(variable))
  end
  return settings
end

---@param address string
---@return string? host with its port
---@return string path or the problem
---@return boolean? secure
function api.locate(address)
  local scheme, host, path = address:match("^(https?)://([^/%s]+)(%S-)/*$")
  if not scheme then
    return nil, "address must start with http:// or https://"
  elseif host:find("@") then
    return nil, "address must not hold a user or a password" -- each failure would quote it
  end
  return host .. (host:find(":%d+$") and "" or scheme == "https" and ":443" or ":80"), path, scheme == "https"
end

--- A path of Vault's, as it goes in a request.
---@param path string
---@return string
function api.escape(path)
  return (path:gsub("^/+", ""):gsub("%f[/]/+$", ""):gsub("[^/]+", url.escape))
end

--- Reads the files for TLS, and does not connect yet.
---@param settings vault.Settings
---@return vault.Api?, string?
function api.new(settings)
  local host, base, secure = api.locate(settings.address)
  if not host then
    return nil, base
  end
  local material, problem
  if secure then
    material, problem = require("tls.registry").open({
      ca_file = given(settings.tls_ca_cert),
      ca_path = given(settings.tls_ca_path),
      cert_file = given(settings.tls_client_cert),
      key_file = given(settings.tls_client_key),
    })
    if not material then
      return nil, problem
    end
  end
  local tls = material
    and {
      material = material,
      server_name = given(settings.tls_server_name),
      skip_verify = settings.tls_skip_verify,
    }
  local self =
    { settings = settings, base = base, material = material, tls = tls, http = http.new(host, tls) }
  return setmetatable(self, Api), nil
end

--- A standby that does not forward names the active server. That is followed once, and never out of TLS.
---@param verb string
---@param target string
---@param headers table<string, string>
---@param body string?
---@return net.Response?, string?
function Api:send(verb, target, headers, body)
  local response, problem = self.http:request(verb, target, headers, body)
  if not response or response.status ~= 307 then
    return response, problem
  end
  local host, elsewhere, secure = api.locate(response.headers.location or "")
  if not host or secure ~= (self.material ~= nil) then
    return nil, "it redirects to another protocol"
  end
  local active <close> = http.new(host, self.tls)
  return active:request(verb, elsewhere, headers, body)
end

---@class vault.Request
---@field body table?
---@field token string?
---@field namespace string?

--- Without a reply there is a problem and, only if Vault itself turned the request down, the status of that.
--- Any other failure is an outage, which says nothing about the request.
---@param verb string
---@param path string after /v1/, and escaped
---@param request vault.Request?
---@return table? reply, string? problem, integer? refusal
function Api:call(verb, path, request)
  local settings, own = self.settings, request or {}
  local headers = {
    ["X-Vault-Request"] = "true",
    ["X-Vault-Token"] = given(own.token or settings.token),
    ["X-Vault-Namespace"] = given(own.namespace) or given(settings.namespace),
  }
  local _, response, failure = async.timeout(settings.patience or PATIENCE, function()
    return self:send(verb, self.base .. "/v1/" .. path, headers, own.body and json.encode(own.body))
  end)
  if not response then
    return nil, ("Vault at %s: %s"):format(settings.address, failure or "timed out")
  elseif response.status == 204 then
    return {}
  end
  local status, reply = response.status, json.decode(response.body)
  local answered = ("Vault answered %d to %s"):format(status, path:match("^[^?]*"))
  if type(reply) ~= "table" or json.is_array(reply) then
    return nil, answered .. " with a malformed reply: it is not a JSON object"
  elseif status == 200 then
    return reply
  end
  local reason = table.concat(tables.map(json.is_array(reply.errors) and reply.errors or {}, tostring), "; ")
  reason =
    reason:sub(1, LONGEST_REASON):gsub("[%s%c]+", " "):gsub("^1 error occurred: %* ", ""):gsub(" $", "")
  local refused = status // 100 == 4 and not PASSING[status]
  return nil, answered .. (reason ~= "" and ": " .. reason or ""), refused and status or nil
end

function Api:close()
  self.http:close()
end
Api.__close = Api.close

--- A field of a reply, if it has the type that is expected.
---@param reply any
---@param kind "string"|"table"|"number"|"boolean"
---@param ... string the way to it
---@return any
function api.field(reply, kind, ...)
  for _, name in ipairs({ ... }) do
    if type(reply) ~= "table" then
      return nil
    end
    reply = reply[name]
  end
  if type(reply) == kind then
    return reply
  end
end

--- A number of seconds in a reply, as a duration that no sum overflows with; 0 if there is none.
---@param reply any
---@param ... string the way to it
---@return integer
function api.lifetime(reply, ...)
  local seconds = api.field(reply, "number", ...) or 0
  return math.floor(math.max(math.min(seconds, 1 << 31), 0)) * duration.SECOND
end

return api
