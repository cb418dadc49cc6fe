--- Rules for identities, secrets, and the vault and consul blocks.
local check = require("policies.validate.check")

local credentials = {}

local check_identity_mode = check.one_of("change_mode", "", "noop", "restart", "signal")
local check_vault_mode = check.one_of("change_mode", "noop", "restart", "signal")

---@param identity table
---@param at drover.Location
local function identity_warnings(identity, at)
  local audiences = #(identity.Audience or check.NONE)
  if audiences == 0 then
    at:warn("without aud, any service would accept this identity")
  elseif audiences > 1 then
    at:warn("with more than one aud, each audience can pass this identity to the others")
  end
  if identity.TTL == 0 then
    at:warn("without ttl, this identity never expires")
  elseif identity.Env and identity.ChangeMode ~= "restart" then
    at:warn('the environment keeps the expired token unless change_mode is "restart"')
  end
end

---@param identity table
---@param at drover.Location
function credentials.identity(identity, at)
  if #identity.Name > 128 or not identity.Name:find("^[%w_-]+$") then
    at:reject("name must be 1 to 128 letters, digits, dashes and underscores, not %q", identity.Name)
  end
  for _, audience in ipairs(identity.Audience or check.NONE) do
    if audience == "" then
      at:reject("aud must not hold an empty string")
    end
  end
  check_identity_mode(at, identity.ChangeMode)
  if (identity.ChangeMode == "signal") ~= (identity.ChangeSignal ~= "") then
    at:reject('change_signal and change_mode = "signal" go together')
  end
  if identity.Filepath ~= "" and not identity.File then
    at:reject("filepath needs file = true")
  end
  check.lasts(at, "ttl", identity.TTL, 0)
  if identity.Name ~= "default" then
    identity_warnings(identity, at)
  elseif identity.TTL > 0 then
    at:reject("the default identity cannot have a ttl")
  end
end

---@param secret table
---@param at drover.Location
---@param task table
local function secret_rules(secret, at, task)
  if #secret.Name > 128 or not secret.Name:find("^[%w_]+$") then
    at:reject("the name must be 1 to 128 letters, digits and underscores")
  end
  check.given(at, "provider", secret.Provider)
  check.given(at, "path", secret.Path)
  local built_in = secret.Provider == "nomad" or secret.Provider == "vault"
  if built_in and secret.Env or not built_in and secret.Config then
    at:reject("provider %q takes no %s block", secret.Provider, built_in and "env" or "config")
  end
  if secret.Provider == "vault" and not task.Vault then
    at:reject('provider "vault" needs a vault block')
  end
end

---@param task table
---@param at drover.Location
---@param group table
function credentials.task(task, at, group)
  if task.Identity then
    credentials.identity(task.Identity, at:inside("identity"))
  end
  for _, identity in ipairs(task.Identities or check.NONE) do
    local inside = at:inside("identity", identity.Name)
    credentials.identity(identity, inside)
    if identity.Name:find("^vault_") and not task.Vault then
      inside:warn("the name is that of a Vault identity, but the task has no vault block")
    end
  end
  check.each_named(at, "secret", task.Secrets, secret_rules, task)
  if task.Vault and check_vault_mode(at:inside("vault"), task.Vault.ChangeMode) then
    if task.Vault.ChangeMode == "signal" then
      check.given(at:inside("vault"), "change_signal", task.Vault.ChangeSignal)
    end
  end
  local own, shared =
    task.Consul and task.Consul.Partition or "", group.Consul and group.Consul.Partition or ""
  if own ~= "" and shared ~= "" and own ~= shared then
    at:inside("consul"):reject("partition %q differs from the group's, %q", own, shared)
  end
end

---@param task table
---@param at drover.Location
---@param vaults table<string, table>
local function vault_rules(task, at, vaults)
  local cluster = task.Vault.Cluster
  if not vaults[cluster] then
    return at:reject("Vault %q not enabled but used in the job", cluster)
  end
  for _, identity in ipairs(task.Identities or check.NONE) do
    if identity.Name == "vault_" .. cluster then
      return
    end
  end
  at:warn(
    'the task cannot log in: it has no identity "vault_%s", and the servers have no default_identity',
    cluster
  )
end

--- The rules that only servers can apply.
---@param job table
---@param at drover.Location
---@param vaults table<string, table>? their enabled clusters
function credentials.vaults(job, at, vaults)
  for _, group in ipairs(vaults and job.TaskGroups or check.NONE) do
    for _, task in ipairs(group.Tasks or check.NONE) do
      if task.Vault and vaults then
        vault_rules(task, at:inside("group", group.Name):inside("task", task.Name):inside("vault"), vaults)
      end
    end
  end
end

return credentials
