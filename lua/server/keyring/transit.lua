--- The keyring provider that has Vault's transit engine wrap keys.
local async = require("async")
local crypto = require("core.crypto")
local duration = require("util.duration")
local json = require("json")
local tables = require("util.tables")
local url = require("net.url")
local logger = require("log").named("server.keyring")

local TIMEOUT, RENEWAL_RETRY = 10 * duration.SECOND, 5 * duration.SECOND

--- Each setting, and the environment variable that stands in for it.
local SETTINGS = {
  address = "VAULT_ADDR",
  token = "VAULT_TOKEN",
  namespace = "VAULT_NAMESPACE",
  key_name = false,
  key_id_prefix = false, -- only a label in Nomad; here the block's name tells keyrings apart
  mount_path = false,
  disable_renewal = false,
  tls_ca_cert = "VAULT_CACERT",
  tls_client_cert = "VAULT_CLIENT_CERT",
  tls_client_key = "VAULT_CLIENT_KEY",
  tls_server_name = "VAULT_TLS_SERVER_NAME",
  tls_skip_verify = "VAULT_SKIP_VERIFY",
}
local BOOLEANS = { ["true"] = true, t = true, ["1"] = true, ["false"] = false, f = false, ["0"] = false }

---@class server.Transit: server.KeyProvider
---@field package settings table<string, any>
---@field package http net.HttpClient?
---@field package renewer async.Task?
local Transit = {}
Transit.__index = Transit

---@param config table<string, any>
---@return table<string, any>? settings, string? problem
local function read_settings(config)
  local settings = {}
  for name, value in tables.sorted(config) do
    if SETTINGS[name] == nil then
      return nil, ("%q is not a setting of this provider"):format(name)
    elseif type(value) == "table" or tostring(value):find("%c") then
      return nil, name .. " must be one line of text"
    end
    settings[name] = value ~= "" and tostring(value) or nil
  end
  for name, variable in pairs(SETTINGS) do
    local value = variable and os.getenv(variable)
    settings[name] = settings[name] or value ~= "" and value or nil
  end
  for _, name in ipairs({ "address", "key_name", "mount_path" }) do
    if not settings[name] then
      return nil, name .. " is required"
    end
  end
  for _, name in ipairs({ "disable_renewal", "tls_skip_verify" }) do
    settings[name] = BOOLEANS[(settings[name] or "false"):lower()]
    if settings[name] == nil then
      return nil, name .. " must be true or false"
    end
  end
  settings.scheme, settings.host, settings.base = settings.address:match("^(https?)://([^/]+)(.-)/*$")
  if not settings.scheme then
    return nil, "address must start with http:// or https://"
  end
  return settings
end

---@param config table<string, any>
---@return string? problem
function Transit.check(config)
  return (select(2, read_settings(config)))
end

---@param settings table<string, any>
---@return net.HttpClient?, string?
local function connect(settings)
  local secure, tls = settings.scheme == "https", nil
  if secure then
    local material, problem = require("tls.registry").open({
      ca_file = settings.tls_ca_cert,
      cert_file = settings.tls_client_cert,
      key_file = settings.tls_client_key,
    })
    if not material then
      return nil, problem
    end
    tls =
      { material = material, server_name = settings.tls_server_name, skip_verify = settings.tls_skip_verify }
  end
  local port = settings.host:find(":%d+$") and "" or secure and ":443" or ":80"
  return (require("net.http.client").new(settings.host .. port, tls))
end

---@param path string after /v1/
---@param body table
---@return table? reply, string? problem, integer? status
function Transit:post(path, body)
  local settings, problem = self.settings, nil
  if not self.http then
    self.http, problem = connect(settings)
  end
  if not self.http then
    return nil, problem
  end
  local headers = { ["X-Vault-Token"] = settings.token, ["X-Vault-Namespace"] = settings.namespace }
  local _, response, failure = async.timeout(TIMEOUT, function()
    return self.http:request("PUT", settings.base .. "/v1/" .. path, headers, json.encode(body))
  end)
  if not response then
    return nil, ("Vault at %s: %s"):format(settings.address, failure or "timed out")
  end
  local reply = json.decode(response.body)
  reply = type(reply) == "table" and reply or {}
  if response.status ~= 200 then
    local errors = tables.map(json.is_array(reply.errors) and reply.errors or {}, tostring)
    local reason = table.concat(errors, "; "):gsub("%s+", " ")
    return nil, ("Vault answered %d to %s: %s"):format(response.status, path, reason), response.status
  end
  return reply
end

---@param action "encrypt"|"decrypt"
---@param body table
---@param field string of the reply's data
---@return string?, string?
function Transit:transform(action, body, field)
  local mount = self.settings.mount_path:match("^/*(.-)/*$"):gsub("[^/]+", url.escape)
  local reply, problem =
    self:post(("%s/%s/%s"):format(mount, action, url.escape(self.settings.key_name)), body)
  local value = reply and type(reply.data) == "table" and reply.data[field]
  if type(value) ~= "string" then
    return nil, problem or ("Vault's reply has no %s"):format(field)
  end
  return value
end

---@param key string
---@return string?, string?
function Transit:wrap(key)
  return self:transform("encrypt", { plaintext = crypto.to_base64(key) }, "ciphertext")
end

---@param wrapped string
---@return string?, string?
function Transit:unwrap(wrapped)
  local text, problem = self:transform("decrypt", { ciphertext = wrapped }, "plaintext")
  if not text then
    return nil, problem
  end
  return crypto.from_base64(text)
end

--- Renews the token halfway through each lease, until Vault says that it cannot be renewed.
function Transit:keep_renewing()
  while true do
    local reply, problem, status = self:post("auth/token/renew-self", {})
    local lease = reply and type(reply.auth) == "table" and math.tointeger(reply.auth.lease_duration) or 0
    if status == 400 or status == 403 or reply and lease <= 0 then
      return logger:info("the keyring's Vault token is not renewed", "reason", problem or "it has no lease")
    elseif problem then
      logger:warn("the keyring's Vault token could not be renewed", "error", problem)
    end
    async.sleep(reply and math.min(lease, 86400) * duration.SECOND // 2 or RENEWAL_RETRY)
  end
end

---@param config table<string, any> that `check` has passed
---@return server.Transit
function Transit.new(config)
  local self = setmetatable({ settings = assert(read_settings(config)) }, Transit)
  if self.settings.token and not self.settings.disable_renewal then
    self.renewer = async.spawn(self.keep_renewing, self)
  end
  return self
end

function Transit:close()
  if self.renewer then
    self.renewer:cancel()
  end
  if self.http then
    self.http:close()
  end
end

return Transit
