--- The step that tells a task that speaks to the mesh itself how to reach Consul.
local connect = require("consul.connect")
local events = require("client.events")
local files = require("util.files")
local paths = require("client.paths")
local sockets = require("consul.connect.sockets")
local tables = require("util.tables")
local logger = require("log").named("consul.connect")

--- By variable: the setting that names the agent's file, and the name of the task's copy.
local SHARED = {
  CONSUL_CACERT = { "CAFile", "consul_ca_file.pem" },
  CONSUL_CLIENT_CERT = { "CertFile", "consul_cert_file.pem" },
  CONSUL_CLIENT_KEY = { "KeyFile", "consul_key_file.pem" },
}

--- Copies the agent's certificates into the task's secrets, if `share_ssl` allows.
---@param member connect.Member
---@return table<string, string>? variables
---@return string?
local function share_tls(member)
  local task, settings = member.task, member.cluster.settings
  if settings.ShareSSL == false then
    return {}
  end
  local variables, secrets = connect.tls_variables(member.cluster), task:environment().NOMAD_SECRETS_DIR
  for variable, shared in pairs(SHARED) do
    if settings[shared[1]] ~= "" then
      local content, problem = files.read(settings[shared[1]])
      if content then
        problem =
          select(2, paths.write(task, "secrets/" .. shared[2], content, { mode = tonumber("644", 8) }))
      end
      if problem then
        return nil, problem
      end
      variables[variable] = secrets .. "/" .. shared[2]
    end
  end
  return variables
end

---@param member connect.Member
---@return table<string, string>
local function address_variables(member)
  if not connect.is_enclosed(member.task.owner.group) then
    return { CONSUL_HTTP_ADDR = connect.http_address(member.cluster) }
  end
  local shared = member.task:environment().NOMAD_ALLOC_DIR
  return {
    CONSUL_HTTP_ADDR = ("unix://%s/%s"):format(shared, sockets.path(member.cluster, "http")),
    CONSUL_TLS_SERVER_NAME = "localhost",
  }
end

---@param task client.TaskRunner
---@return table? failure, boolean? transient
local function prepare(task)
  local member, problem = connect.member(task)
  if not member then
    return events.setup_failure("connect: " .. problem)
  end
  local tls, failure = share_tls(member)
  if not tls then
    return events.hook_failed("cannot share Consul's certificates: " .. failure), true
  end
  local variables =
    tables.merge(tls, address_variables(member), { CONSUL_HTTP_TOKEN = connect.token(member) })
  for name, value in pairs(variables) do
    if not (task.definition.Env or {})[name] then
      task.added_env[name] = value
    end
  end
end

--- The copies follow the agent's files, for a task that reads them again.
---@param task client.TaskRunner
local function attend(task)
  local member = connect.member(task)
  while member do
    member.cluster.reloaded:wait()
    local _, problem = share_tls(member)
    if problem then
      logger:warn("cannot share Consul's certificates", "alloc_id", task.owner.id, "error", problem)
    end
  end
end

---@type client.TaskStep
return { prepare = prepare, attend = attend }
