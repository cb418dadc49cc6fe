--- Finds whom a token stands for, in this server's copy of the state, and decides on their requests.
local Caller = require("acl.caller")
local Db = require("server.db")
local async = require("async")
local duration = require("util.duration")
local errors = require("api.errors")
local identities = require("server.identities")
local remote = require("api.remote")
local rule = require("acl.rule")
local state = require("server.state")
local sys = require("core.sys")

local MOST_KNOWN = 10000

local LEADER_PATIENCE, ELECTION_PATIENCE = duration.SECOND, 5 * duration.SECOND
local RETRY_PAUSE = 50 * duration.MILLISECOND

---@class server.Callers
---@field package server server.Server
---@field through fun()? how a further API loop has the main one catch up
---@field package known table<string, acl.Caller> by token
---@field package count integer
---@field package stamp integer the last change that `known` reflects
---@field package index integer? of the snapshot that `stamp` was read from
local Callers = {}
Callers.__index = Callers

---@param server server.Server
---@return server.Callers
function Callers.new(server)
  return setmetatable({ server = server, known = {}, count = 0, stamp = -1 }, Callers)
end

---@param db server.Db
---@param token string
---@return table? identity the fields of a caller
function Callers:identify(db, token)
  if token == "" then
    return { kind = "anonymous" }
  elseif token:find(".", 1, true) then
    local identity = identities.resolve(self.server, db, token)
    if identity then
      return identity
    end
  end
  local node_id = state.nodes.with_secret(db, token)
  local stored = not node_id and db.settings.acl and state.tokens.with_secret(db, token)
  return node_id and { kind = "node", node_id = node_id }
    or stored and { kind = "token", token = stored }
    or nil
end

---@param db server.Db
---@param identity table
---@return acl.Caller
local function endow(db, identity)
  local claims, fields = identity.claims, require("util.tables").merge(identity)
  if identity.kind == "anonymous" then
    fields.policies = { state.policies.rows:get(db, "anonymous") }
  elseif identity.token then
    fields.policies = state.policies.of_token(db, identity.token)
  elseif identity.kind == "workload" then
    local group = assert(state.allocs.get(db, claims.nomad_allocation_id)).TaskGroup
    local path = "nomad/jobs"
    fields.own_variables = { [path] = true }
    for _, part in ipairs({ claims.nomad_job_id, group, claims.nomad_task }) do
      path = path .. "/" .. part
      fields.own_variables[path] = true
    end
    fields.policies =
      state.policies.of_workload(db, claims.nomad_namespace, claims.nomad_job_id, group, claims.nomad_task)
  end
  return Caller.new(fields)
end

--- What it reads does not count towards the index of `db`, or its watches. Never waits.
---@param db server.Db
---@param token string
---@return acl.Caller? caller, string? problem
function Callers:resolve(db, token)
  local stamp = db.index == self.index and self.stamp or state.tokens.last_change(db)
  self.index = db.index
  if stamp ~= self.stamp or self.count >= MOST_KNOWN then
    self.known, self.count, self.stamp = {}, 0, stamp
  end
  local caller = self.known[token]
  -- A node or a workload can end without any change to the tables of access control.
  if not (caller and (caller.token or token == "")) then
    db = Db.reading(db.store, db.settings)
    local identity = self:identify(db, token)
    if not identity then
      return nil, errors.DENIED
    elseif not caller then
      caller = endow(db, identity)
      self.known[token], self.count = caller, self.count + 1
    end
  end
  if caller:has_expired(sys.now()) then
    return nil, errors.DENIED
  end
  return caller
end

--- The node whose secret or identity a token is.
---@param db server.Db
---@param token string
---@return string?
function Callers:node_of(db, token)
  return (self:identify(db, token) or {}).node_id
end

---@param db server.Db
---@param method api.Method
---@param request table
---@param client client.Client?
---@return string? problem
function Callers:check(db, method, request, client)
  if not (method.guarded and (db.settings.acl or method.allow == "valid")) then
    return nil
  end
  local caller, problem = self:resolve(db, request.AuthToken)
  if not db.settings.acl then -- identities still count
    request.caller = request.AuthToken ~= "" and caller or Caller.OPEN
    return not caller and request.AuthToken:find(".", 1, true) and problem or nil
  end
  return problem
    or not rule.admits(method.allow, assert(caller), request, { db = db, client = client }) and errors.DENIED
    or nil
end

--- Waits until this server's copy has every change to access control that was acknowledged.
---@return boolean current false if no leader answers
function Callers:catch_up()
  local server = self.server
  local address = server.status.role ~= "leader" and server.status.leader_address
  if not address then
    return server:catch_up()
  end
  local session = server.peers:session(address)
  local reply = session and remote.call(session, "ACL.LastChange", { Forwarded = true })
  while reply do
    local index = server:look(function(db)
      return db.index
    end)
    if index >= reply.Index then
      return true
    end
    server:await_change(state.tokens.TABLES, index)
  end
  return false
end

--- The same, for as long as a leader should take. A further API loop has the main one do it.
function Callers:catch_up_briefly()
  local through = self.through
  if through then
    through()
  else
    async.timeout(LEADER_PATIENCE, function()
      self:catch_up()
    end)
  end
end

--- Decides on a request that this server answers, or passes to a node, whether or not it leads. Operators
--- need the agent's own methods most when there is no leader, so those then go by this server's copy.
---@param method api.Method
---@param request table
---@param client client.Client?
---@return string? problem, integer? status
function Callers:check_anywhere(method, request, client)
  if not (method.guarded and self.server.settings.acl) then
    return nil
  end
  local insists = method.kind == "node"
  local current = request.AllowStale
    or async.timeout(insists and ELECTION_PATIENCE or LEADER_PATIENCE, function()
      while not self:catch_up() and insists do
        self.server.changed:wait(RETRY_PAUSE)
      end
    end)
  if insists and not current then
    return errors.NO_LEADER, 500
  end
  return self.server:look(function(db)
    return self:check(db, method, request, client), 403
  end)
end

return Callers
