--- Consul's tokens for the tasks and services that have an identity. Each is got by logging in when it is first
--- needed, saved with the allocation, and given back when that ends.
local async = require("async")
local consul = require("consul")
local crypto = require("core.crypto")
local duration = require("util.duration")
local json = require("json")
local scope = require("consul.scope")
local tables = require("util.tables")
local logger = require("log").named("consul")

local tokens = {}

local OF_SERVICE, MOST_TRIES, LOGOUT_PATIENCE = 1, 4, 2 * duration.SECOND

--- In place of a status, since none would say that Consul is away.
local NOT_CONSULS_FAULT = 0

--- The fields of a token that say what it may do.
local GRANTS = {
  "Policies",
  "Roles",
  "ServiceIdentities",
  "NodeIdentities",
  "TemplatedPolicies",
  "Namespace",
  "Partition",
}

local turns = require("async.turns")()

---@param cluster consul.Cluster
---@param secret string
local function log_out(cluster, secret)
  for failures = 1, math.maxinteger do
    local reply, problem, status = cluster:call("POST", "acl/logout", { token = secret })
    if reply or status == 401 or status == 403 then
      return
    elseif failures == 1 then
      logger:warn("cannot give a token back to Consul; will try again", "error", problem)
    end
    cluster:back_off(failures)
  end
end

---@class consul.Login
---@field cluster consul.Cluster
---@field package runner client.AllocRunner
---@field package key string
---@field package namespace string?
---@field package identity table a WorkloadIdentityRequest
---@field package task client.TaskRunner? whose own it is
local Login = {}
Login.__index = Login

---@return table? ClientConsulToken
function Login:held()
  return (self.runner.state.ConsulTokens or {})[self.key]
end

---@param token table? a ClientConsulToken
function Login:keep(token)
  local state = self.runner.state
  state.ConsulTokens = state.ConsulTokens or {}
  state.ConsulTokens[self.key] = token
  self.runner:changed()
end

---@return string? jwt, string? problem
function Login:signed()
  local client, identity = self.runner.client, self.identity
  local _, reply, problem = async.timeout(self.cluster.settings.Timeout, function()
    client.presence:wait_until_registered()
    return client:call("Alloc.SignIdentities", { Identities = { identity } })
  end)
  local signed = reply and (reply.SignedIdentities or {})[1]
  problem = reply and ((reply.Rejections or {})[1] or {}).Reason or problem or "none answered"
  return signed and signed.JWT,
    ("the servers did not sign the identity %q: %s"):format(identity.IdentityName, problem)
end

--- A new token takes a moment to reach all of Consul's servers.
---@param secret string
function Login:await_known(secret)
  local request = { token = secret, namespace = self.namespace, query = { stale = "" } }
  for failures = 1, MOST_TRIES do
    if select(3, self.cluster:call("GET", "acl/token/self", request)) ~= 403 then
      return
    end
    self.cluster:back_off(failures)
  end
end

---@return string? problem, integer? status
function Login:log_in()
  local jwt, unsigned = self:signed()
  if not jwt then
    return unsigned, NOT_CONSULS_FAULT
  end
  local settings, identity = self.cluster.settings, self.identity
  local name = identity.InterpolatedWorkloadIdentifier or identity.WorkloadIdentifier
  local reply, problem, status = self.cluster:call("POST", "acl/login", {
    namespace = self.namespace,
    body = {
      AuthMethod = self.task and settings.TaskIdentityAuthMethod or settings.ServiceIdentityAuthMethod,
      BearerToken = jwt,
      Meta = { requested_by = (self.task and "nomad_task_" or "nomad_service_") .. name },
    },
    shape = function(token)
      return token.SecretID:find("^%g+$")
    end,
  })
  if not reply then
    return problem, status
  end
  local grants = json.encode(tables.map(GRANTS, function(field)
    return reply.value[field] or false
  end))
  if self.runner:is_over() then
    async.spawn(log_out, self.cluster, reply.value.SecretID)
    return "the allocation has ended", NOT_CONSULS_FAULT
  end
  self:keep({
    Secret = reply.value.SecretID,
    Cluster = self.cluster.name,
    Grants = crypto.hex(crypto.digest("sha256", grants)):sub(1, 32),
  })
  problem = self:write_file()
  -- This comes last, so that a caller that is cancelled while it waits does not lose the token.
  self:await_known(reply.value.SecretID)
  return problem or not self:held() and "the token was given up at once" or nil, NOT_CONSULS_FAULT
end

--- Gives a task's own token to it.
---@return string? problem
function Login:write_file()
  local paths, task = require("client.paths"), self.task
  if task then
    local attributes = { mode = tonumber("640", 8), uid = paths.sole_reader(task) }
    return (select(2, paths.write(task, "secrets/consul_token", assert(self:held()).Secret, attributes)))
  end
end

---@return string? secret, string? problem, integer? status
function Login:token()
  local _ <close> = turns:take(self.runner.id .. self.key)
  local problem, status
  if not self:held() then
    problem, status = self:log_in()
  end
  return not problem and assert(self:held()).Secret or nil, problem, status
end

--- As `Cluster:call`, with this token. One that Consul no longer knows is replaced at the next call.
---@param verb string
---@param path string
---@param request consul.Request
---@return consul.Reply?, string?, integer?
function Login:call(verb, path, request)
  local reply
  local secret, problem, status = self:token()
  if secret then
    reply, problem, status = self.cluster:call(verb, path, tables.merge(request, { token = secret }))
  end
  if
    secret
    and status == 403
    and tostring(problem):find("ACL not found", 1, true)
    and (self:held() or {}).Secret == secret
  then
    self:keep(nil)
  end
  return reply, problem, status
end

---@param runner client.AllocRunner
---@param cluster_name string
---@param fields table
---@return consul.Login?, string?
local function login_of(runner, cluster_name, fields)
  local cluster, problem = consul.cluster(runner.client.settings.agent, cluster_name)
  fields.identity.AllocID = runner.id
  fields.key = ("%s/%s/%s"):format(
    cluster_name,
    fields.identity.IdentityName,
    fields.task and fields.task.name or ""
  )
  return cluster and setmetatable(tables.merge(fields, { runner = runner, cluster = cluster }), Login),
    problem
end

--- Nil with no problem if the task has no identity for Consul.
---@param task client.TaskRunner
---@return consul.Login?, string?
function tokens.of_task(task)
  local cluster, namespace = scope(task.owner, task)
  if tables.find(task.definition.Identities, "Name", "consul_" .. cluster) then
    local identity = { WorkloadIdentifier = task.name, IdentityName = "consul_" .. cluster }
    return login_of(task.owner, cluster, { task = task, namespace = namespace, identity = identity })
  end
end

--- Nil with no problem if the service has no identity.
---@param runner client.AllocRunner
---@param task client.TaskRunner? nil for a group's service
---@param service table
---@return consul.Login?, string?
function tokens.of_service(runner, task, service)
  if service.Identity then
    local cluster, namespace = scope(runner, task, service)
    local identity = {
      WorkloadType = OF_SERVICE,
      WorkloadIdentifier = service.Name,
      InterpolatedWorkloadIdentifier = require("client.services.entries").expander(runner, task)(
        service.Name
      ),
      IdentityName = service.Identity.Name,
    }
    return login_of(runner, cluster, { namespace = namespace, identity = identity })
  end
end

--- What a task's token adds to its environment.
---@param task client.TaskRunner
---@return table<string, string>
function tokens.variables(task)
  local login = tokens.of_task(task)
  local secret = login and (login:held() or {}).Secret
  if not (login and secret) then
    return {}
  end
  local namespace = login.namespace or login.cluster.settings.Namespace
  return {
    CONSUL_TOKEN = secret,
    CONSUL_HTTP_TOKEN = secret,
    CONSUL_NAMESPACE = namespace ~= "" and namespace or nil,
  }
end

--- The token stays saved until Consul has taken it, so that a later agent can finish the job.
---@param runner client.AllocRunner
---@param key string
---@param cluster consul.Cluster
---@param secret string
local function give_back(runner, key, cluster, secret)
  local state = runner.state
  log_out(cluster, secret)
  state.ConsulTokens[key] = nil
  if not state.Collected then
    runner:changed()
  end
end

--- Gives back all of an allocation's. If Consul is away, it goes on trying after it returns.
---@param runner client.AllocRunner
function tokens.release(runner)
  local leaving = {}
  for key, token in tables.sorted(runner.state.ConsulTokens or {}) do
    local cluster = consul.cluster(runner.client.settings.agent, token.Cluster)
    leaving[#leaving + 1] = cluster and async.spawn(give_back, runner, key, cluster, token.Secret)
  end
  async.timeout(LOGOUT_PATIENCE, function()
    for _, each in ipairs(leaving) do
      each:join()
    end
  end)
end

return tokens
