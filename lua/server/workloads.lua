--- Workload identities. None is stored: the claims are drawn up on a snapshot when a node asks, and
--- signed afterwards.
local async = require("async")
local codec = require("core.codec")
local duration = require("util.duration")
local errors = require("api.errors")
local identities = require("server.identities")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local workloads = {}

local NONE = {}
local OF_SERVICE = 1

--- Claims to be signed, and where the JWT is to go.
---@class server.Order
---@field claims table
---@field key string? the active key if absent
---@field into table
---@field field string

--- Serves one request.
---@class server.Workloads
---@field package db server.Db
---@field package jobs table<string, table>
---@field package orders server.Order[]
local Workloads = {}
Workloads.__index = Workloads

---@param db server.Db
---@return server.Workloads
function workloads.new(db)
  return setmetatable({ db = db, jobs = {}, orders = {} }, Workloads)
end

---@param alloc table
---@return integer
local function create_time(alloc)
  return (schema.type("int"):unpack(assert(codec.field(alloc.packed, "CreateTime"))))
end

---@param alloc table
---@return table job, table group
function Workloads:definition(alloc)
  local key = state.keys.job_versions(alloc.Namespace, alloc.JobID, state.keys.number(alloc.JobIndex))
  self.jobs[key] = self.jobs[key] or state.allocs.job_version(self.db, alloc)
  return self.jobs[key], tables.find(self.jobs[key].TaskGroups, "Name", alloc.TaskGroup) or NONE
end

--- The key that the allocation keeps in use, unless that has been removed by force.
---@param alloc table
---@return string?
function Workloads:key_of(alloc)
  local id = schema.text_of(alloc.packed, "SigningKeyID")
  return id ~= "" and self.db:get(state.keys.root_keys(id)) and id or nil
end

---@param alloc table
---@param block table a WorkloadIdentity
---@param workload string the name of the task or the service
---@param claims table those that only it has
---@return table claims
function Workloads:claims(alloc, block, workload, claims)
  local job, settings, audience = self:definition(alloc), self.db.settings, block.Audience or NONE
  claims.nomad_namespace, claims.nomad_allocation_id = alloc.Namespace, alloc.ID
  claims.nomad_job_id = job.ParentID ~= "" and job.ParentID or job.ID
  claims.sub = table.concat(
    { settings.region, alloc.Namespace, claims.nomad_job_id, alloc.TaskGroup, workload, block.Name },
    ":"
  )
  identities.stamp(settings, claims, block.TTL).aud = audience[2] and audience or audience[1]
  return claims
end

--- A template that is given in the job shows whether it calls a `nomad...` function.
---@param task table
---@return boolean
local function can_use_default(task)
  for _, template in ipairs(task.Templates or NONE) do
    if template.SourcePath ~= "" or template.EmbeddedTmpl:find("nomad", 1, true) then
      return true
    end
  end
  return task.Identity.Env or task.Identity.File or (task.Secrets or NONE)[1] ~= nil
end

--- An ID in the form of a UUID, that is always the same for the same text.
---@param text string
---@return string
local function derived_id(text)
  local crypto = require("core.crypto")
  return ("%s-%s-%s-%s-%s"):format(
    crypto.hex(crypto.digest("sha256", text)):match("^(........)(....)(....)(....)(............)")
  )
end

--- Orders the default identity of each task that can use one. Its claims depend only on the
--- allocation, so a node that fetches that again gets the same token.
---@param alloc table
---@return table<string, string>? tokens by task, once `sign` has filled it
function Workloads:defaults(alloc)
  local tokens
  local group = state.allocs.has_ended(alloc) and NONE or select(2, self:definition(alloc))
  for _, task in ipairs(group.Tasks or NONE) do
    if task.Identity and can_use_default(task) then
      local claims = self:claims(alloc, task.Identity, task.Name, {
        nomad_task = task.Name,
        iat = create_time(alloc) // duration.SECOND,
        jti = derived_id(alloc.ID .. task.Name),
      })
      tokens = tokens or {}
      table.insert(
        self.orders,
        { claims = claims, key = self:key_of(alloc), into = tokens, field = task.Name }
      )
    end
  end
  return tokens
end

---@param owner table a task, or the group itself
---@param group table
---@return string?
local function consul_namespace(owner, group)
  local namespace = (owner.Consul or group.Consul or NONE).Namespace
  return namespace ~= "" and namespace or nil
end

---@param group table
---@param wanted table a WorkloadIdentityRequest
---@return table? block, any claims_or_reason, string? workload
local function of_task(group, wanted)
  local task = tables.find(group.Tasks, "Name", wanted.WorkloadIdentifier)
  local block = task and tables.find(task.Identities, "Name", wanted.IdentityName)
  if not (task and block) then
    return nil, task and "identity not found" or "task not found"
  end
  local role = task.Vault and task.Vault.Role or ""
  local claims = { nomad_task = task.Name, vault_role = role ~= "" and role or nil }
  claims.consul_namespace = block.Name:find("^consul_") and consul_namespace(task, group) or nil
  return block, claims, task.Name
end

---@param group table
---@param wanted table a WorkloadIdentityRequest
---@return table? block, any claims_or_reason, string? workload
local function of_service(group, wanted)
  for _, owner in ipairs({ group, table.unpack(group.Tasks or NONE) }) do
    for _, service in ipairs(owner.Services or NONE) do
      local block, name = service.Identity, service.Name
      if block and block.Name == wanted.IdentityName and name == wanted.WorkloadIdentifier then
        -- Only the node knows what a name with variables comes to.
        local expanded = name:find("${", 1, true) and wanted.InterpolatedWorkloadIdentifier or ""
        local claims = { nomad_service = expanded ~= "" and expanded or name }
        claims.consul_namespace = consul_namespace(owner, group)
        return block, claims, name
      end
    end
  end
  return nil, "identity not found"
end

--- Orders an identity that a task or a service names.
---@param alloc table
---@param wanted table a WorkloadIdentityRequest
---@return table? signed a SignedWorkloadIdentity, once `sign` has filled it
---@return string? reason
function Workloads:named(alloc, wanted)
  local find = wanted.WorkloadType == OF_SERVICE and of_service or of_task
  local block, own, workload = find(select(2, self:definition(alloc)), wanted)
  if not (block and workload) then
    return nil, own
  end
  local claims = self:claims(alloc, block, workload, own)
  local job, group = self:definition(alloc)
  local task = own.nomad_task and tables.find(group.Tasks, "Name", own.nomad_task)
  if task and task.Vault and block.Name == "vault_" .. task.Vault.Cluster then
    claims.extra_claims = require("vault.claims")(self.db, alloc, job, task)
  end
  local signed = tables.merge(wanted)
  signed.Expiration = claims.exp
    and math.min(claims.exp, math.maxinteger // duration.SECOND) * duration.SECOND
  -- One that is never renewed must not outlive its key.
  local key = not claims.exp and self:key_of(alloc) or nil
  table.insert(self.orders, { claims = claims, key = key, into = signed, field = "JWT" })
  return signed
end

--- Signs what was ordered, on the pool. The snapshot is no longer used.
---@param server server.Server
---@return string? problem
function Workloads:sign(server)
  local problem
  if self.orders[1] then
    async.all(tables.map(self.orders, function(order)
      return function()
        local token, failure = server.keyring:sign(order.claims, order.key)
        order.into[order.field], problem = token, problem or not token and failure or nil
      end
    end))
  end
  return problem and ("%s: %s"):format(errors.UNSIGNED, problem)
end

return workloads
