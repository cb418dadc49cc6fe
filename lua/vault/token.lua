--- The step that gives a task a Vault token, by logging in with its identity, and keeps that token alive.
---
--- The token is saved with the task's progress, so a restart of the agent does not change it. It is not revoked
--- when the task ends, since the other tasks may use what it leased.
local api = require("vault.api")
local async = require("async")
local drivers = require("drivers")
local duration = require("util.duration")
local events = require("client.events")
local identities = require("client.identities")
local paths = require("client.paths")
local session = require("vault.session")
local tables = require("util.tables")

local PRIVATE, OPEN = tonumber("600", 8), tonumber("644", 8)
local CHANGED = "Vault: new Vault token acquired"

--- How long a start waits to hear that its token is still good, and a restart for its templates' new secrets.
local PATIENCE = 5 * duration.SECOND

---@class vault.token: client.TaskStep
local token = {}

---@param task client.TaskRunner
---@return string
local function identity_name(task)
  return "vault_" .. task.definition.Vault.Cluster
end

---@param self vault.Session
---@return table? held a ClientVaultToken
---@return string? problem, integer? refusal
local function log_in(self)
  local task, cluster, problem = self.task, self:cluster()
  local unsigned = identities.prepare(task) -- it may have expired while the task waited to start
  if not cluster or unsigned then
    return nil, problem or assert(unsigned).SetupError, 400
  end
  local jwt, role = task.progress.Identities[identity_name(task)].JWT, task.definition.Vault.Role
  role = role ~= "" and role or cluster.config.Role
  self:hide("vault identity", jwt)
  local path = ("auth/%s/login"):format(api.escape(cluster.config.JWTAuthBackendPath))
  local reply, failure, refusal = self:call("PUT", path, { jwt = jwt, role = role ~= "" and role or nil }, "")
  local secret = api.field(reply, "string", "auth", "client_token")
  if not secret or not secret:find("^%g+$") then
    return nil, failure or "Vault's reply is malformed: it has no token", refusal
  end
  local renewed = api.field(reply, "boolean", "auth", "renewable")
    and not task.definition.Vault.AllowTokenExpiration
  return { Token = secret, Term = renewed and api.lifetime(reply, "auth", "lease_duration") or 0 }
end

--- Puts the token where the task finds it.
---@param self vault.Session
---@return string? problem
local function hand_over(self)
  local task, secret = self.task, assert(self.token)
  self:hide("vault token", { secret, (task.progress.Vault or {}).Token })
  if not task.definition.Vault.DisableFile then
    local owner = paths.sole_reader(task)
    local attributes = { mode = owner and PRIVATE or OPEN, uid = owner }
    return (select(2, paths.write(task, "secrets/vault_token", secret, attributes)))
  end
end

--- Logs in. What the old token leased ends with it, so templates fetch theirs again before the task is told.
---@param self vault.Session
---@return string? problem
local function replace(self)
  local task = self.task
  local held, problem = self:persist("log in", function()
    return log_in(self)
  end)
  if not held then
    return problem
  end
  self.token = held.Token
  self:hide("vault token", { held.Token, (task.progress.Vault or {}).Token })
  self.replaced:notify()
  async.pause()
  async.timeout(PATIENCE, function()
    while self.fetching > 0 do
      self.fetched:wait()
    end
  end)
  task.progress.Vault, task.outdated_templates = held, true
  task.owner:changed()
end

---@param task client.TaskRunner
local function react(task)
  local block = task.definition.Vault
  if not task:await_launched() then
    return
  elseif block.ChangeMode == "restart" then
    task:restart(CHANGED)
  elseif block.ChangeMode == "signal" then
    task:emit(events.signaling(block.ChangeSignal, CHANGED))
    task.handle:signal(drivers.signals[block.ChangeSignal] or 0)
  end
end

---@param self vault.Session
---@param left integer of the token's term; 0 if that is not known
local function keep(self, left)
  local task = self.task
  while task.progress.Vault.Term > 0 do
    self:keep("its token", task.progress.Vault.Term, left, function()
      return self:renew_token(assert(self.token))
    end, self.doubted)
    local problem = replace(self)
    if problem then
      return task:fail(events.vault_failed(problem))
    end
    problem = hand_over(self)
    if problem then
      task:emit(events.vault("Vault: " .. problem))
    end
    -- Aside, so that the new token is renewed while the task is still starting.
    if not self.teller or self.teller.done then
      self.teller = async.spawn(react, task)
    end
    left = task.progress.Vault.Term
  end
end

--- Whether Vault says that the token is no more. In an outage it is taken to be good, so that the task can restart.
---@param self vault.Session
---@return boolean
local function is_lost(self)
  local _, _, _, refusal = async.timeout(PATIENCE, function()
    return self:call("GET", "auth/token/lookup-self")
  end)
  return refusal ~= nil
end

function token.prepare(task)
  local self = session.of(task)
  if not tables.find(task.definition.Identities, "Name", identity_name(task)) then
    local problem = "Vault: the task has no identity named %q, and the servers have no default_identity"
    return events.vault_failed(problem:format(identity_name(task)))
  elseif not self.keeper or self.keeper.done then
    local lacking = not self.token or is_lost(self)
    local problem = lacking and replace(self)
    if problem then
      return events.vault_failed(problem)
    end
    task.owner:saved() -- so that no agent finds the task running with a token that it does not know
    -- It is renewed from now, since templates and images may take longer than a term.
    self.keeper = async.spawn(keep, self, lacking and task.progress.Vault.Term or 0)
  end
  local problem = hand_over(self)
  return problem and events.setup_failure(problem) or nil
end

function token.attend(task)
  local self = session.of(task)
  if not self.keeper then
    self:hide("vault token", self.token)
    self.keeper = async.spawn(keep, self, 0)
  end
end

token.release = session.close

---@param task client.TaskRunner
---@return table<string, string>?
function token.variables(task)
  local self, block = session.of(task), task.definition.Vault
  local cluster = self:cluster()
  local namespace = block.Namespace == "" and cluster and cluster.config.Namespace or block.Namespace
  return block.Env
      and self.token
      and { VAULT_TOKEN = self.token, VAULT_NAMESPACE = namespace ~= "" and namespace or nil }
    or nil
end

return token
