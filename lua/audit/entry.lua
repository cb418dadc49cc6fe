--- An entry of the audit log, in the format of Nomad's manual, and who it says the caller is.
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")

local entry = {}

schema.record("AuditEntry", {
  { "created_at", "time" },
  { "event_type", "string" },
  { "payload", "AuditEvent" },
})

schema.record("AuditEvent", {
  { "id", "string" },
  { "stage", "string" },
  { "type", "string" },
  { "timestamp", "time" },
  { "version", "int" },
  { "auth", "?AuditAuth", omitempty = true },
  { "request", "AuditRequest" },
  { "response", "?AuditResponse", omitempty = true },
})

schema.record("AuditAuth", {
  { "accessor_id", "string" },
  { "name", "string" },
  { "policies", "[]string", omitempty = true },
  { "roles", "[]string", omitempty = true },
  { "global", "bool", omitempty = true },
  { "create_time", "time" },
  { "node_id", "string", omitempty = true },
  { "workload", "map[string]", omitempty = true },
})

schema.record("AuditRequest", {
  { "id", "string" },
  { "operation", "string" },
  { "endpoint", "string" },
  { "namespace", "map[string]" },
  { "request_meta", "map[string]" },
  { "node_meta", "map[string]" },
})

schema.record("AuditResponse", { { "status_code", "int" }, { "error", "string", omitempty = true } })

---@param event table an AuditEvent
---@param now integer
---@return string
function entry.line(event, now)
  return schema.type("AuditEntry"):to_json({ created_at = now, event_type = "audit", payload = event })
    .. "\n"
end

---@param server server.Server
---@param token string
---@param again boolean? it has waited for the leader once already
---@return acl.Caller?
local function resolve_on_server(server, token, again)
  local function resolve(db)
    return (server.callers:resolve(db, token))
  end
  local caller = server:look(resolve)
  if caller or again or not server.settings.acl then
    return caller
  end
  server.callers:catch_up_briefly() -- the leader may honour a token that has not reached this copy yet
  return server:look(resolve)
end

---@param token string a workload identity that has been verified
---@return table<string, string>
local function workload_of(token)
  local claims = json.decode(require("jwt").from_base64(token:match("%.(.-)%.")) or "") or {}
  return {
    namespace = claims.nomad_namespace,
    job_id = claims.nomad_job_id,
    allocation_id = claims.nomad_allocation_id,
    task = claims.nomad_task,
  }
end

--- It may wait for the servers.
---@param agent api.Agent
---@param token string
---@param again boolean? after an answer that was unsure
---@return table? AuditAuth nil for a token that stands for nobody, and for no token without access control
---@return boolean? unsure this agent may yet learn whose the token is
function entry.auth(agent, token, again)
  local server = agent.server
  local caller, unsure
  if token == "" then
    local enabled = server and server.settings.acl or not server and assert(agent.config).ACL.Enabled
    return enabled and { accessor_id = "anonymous", name = "Anonymous Token", policies = { "anonymous" } }
      or nil
  elseif server then
    caller = resolve_on_server(server, token, again)
    unsure = not caller
  else
    local found, _, status = agent.client.callers:resolve(token)
    caller, unsure = found, status == 500
  end
  local kind = caller and caller.kind
  if caller and kind == "token" then
    local held = assert(caller.token)
    return {
      accessor_id = held.AccessorID,
      name = held.Name,
      policies = held.Policies,
      roles = tables.map(held.Roles, function(role)
        return role.Name ~= "" and role.Name or role.ID
      end),
      global = held.Global,
      create_time = held.CreateTime,
    }
  elseif kind == "workload" then
    return { name = "Workload Identity", workload = workload_of(token) }
  elseif caller and kind == "node" then
    return { name = "Node", node_id = caller.node_id }
  end
  return kind == "introduction" and { name = "Node Introduction" } or nil, unsure
end

return entry
