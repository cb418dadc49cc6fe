--- The keyring provider that has Vault's transit engine wrap keys.
local api = require("vault.api")
local async = require("async")
local crypto = require("core.crypto")
local duration = require("util.duration")
local tables = require("util.tables")
local url = require("net.url")
local logger = require("log").named("server.keyring")

local TIMEOUT, RENEWAL_RETRY = 10 * duration.SECOND, 5 * duration.SECOND

--- Beside those that have a variable. `key_id_prefix` is only a label in Nomad; here the block's name tells keyrings apart.
local OWN_SETTINGS = tables.set({ "key_name", "key_id_prefix", "mount_path", "disable_renewal" })

---@class server.Transit: server.KeyProvider
---@field package settings table<string, any>
---@field package vault vault.Api?
---@field package renewer async.Task?
local Transit = {}
Transit.__index = Transit

---@param config table<string, any>
---@return table<string, any>? settings, string? problem
local function read_settings(config)
  local settings = {}
  for name, value in tables.sorted(config) do
    if not (OWN_SETTINGS[name] or api.VARIABLES[name]) then
      return nil, ("%q is not a setting of this provider"):format(name)
    elseif type(value) == "table" or tostring(value):find("%c") then
      return nil, name .. " must be one line of text"
    end
    settings[name] = value ~= "" and tostring(value) or nil
  end
  settings = tables.merge(api.environment(), settings, { patience = TIMEOUT })
  for _, name in ipairs({ "address", "key_name", "mount_path" }) do
    if not settings[name] then
      return nil, name .. " is required"
    end
  end
  for _, name in ipairs({ "disable_renewal", "tls_skip_verify" }) do
    settings[name] = api.switch(settings[name])
    if settings[name] == nil then
      return nil, name .. " must be true or false"
    end
  end
  local host, problem = api.locate(settings.address)
  return host and settings, not host and problem or nil
end

---@param config table<string, any>
---@return string? problem
function Transit.check(config)
  return (select(2, read_settings(config)))
end

---@param path string after /v1/
---@param body table
---@return table? reply, string? problem, integer? refusal
function Transit:post(path, body)
  local problem
  if not self.vault then
    self.vault, problem = api.new(self.settings)
  end
  if not self.vault then
    return nil, problem
  end
  return self.vault:call("PUT", path, { body = body })
end

---@param action "encrypt"|"decrypt"
---@param body table
---@param field string of the reply's data
---@return string?, string?
function Transit:transform(action, body, field)
  local mount = api.escape(self.settings.mount_path)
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

---@param settings table<string, any>
---@param vault vault.Api? by default it is opened for the first request
function Transit:use(settings, vault)
  self.settings, self.vault = settings, vault
  self.renewer = settings.token and not settings.disable_renewal and async.spawn(self.keep_renewing, self)
    or nil
end

--- As `Providers:prepare`.
---@param config table<string, any> that `check` has passed
---@param replaced table<tls.Material, true>
---@return fun()?, string?
function Transit:prepare(config, replaced)
  local settings = assert(read_settings(config))
  local vault, problem = api.new(settings)
  if self.vault and self.vault.material then
    replaced[self.vault.material] = true
  end
  return vault and function()
    self:close()
    self:use(settings, vault)
  end, problem
end

---@param config table<string, any> that `check` has passed
---@return server.Transit
function Transit.new(config)
  local self = setmetatable({}, Transit)
  self:use(assert(read_settings(config)))
  return self
end

function Transit:close()
  if self.renewer then
    self.renewer:cancel()
  end
  if self.vault then
    self.vault:close()
  end
end

return Transit
