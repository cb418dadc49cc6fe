--- The step that readies a sidecar or a gateway: its image, and its secrets/envoy_bootstrap.json. The node's `consul`
--- program writes that, since its form follows Consul's version.
local async = require("async")
local connect = require("consul.connect")
local duration = require("util.duration")
local entries = require("client.services.entries")
local events = require("client.events")
local image_of = require("consul.connect.image")
local json = require("json")
local paths = require("client.paths")
local process = require("process")
local sockets = require("consul.connect.sockets")
local tables = require("util.tables")

local BOOTSTRAP = "secrets/envoy_bootstrap.json"
local READABLE = { mode = tonumber("644", 8) }
local PATIENCE, TRIES, MOST_QUOTED = 30 * duration.SECOND, 3, 500

--- A group's proxies share a network, so each adds its task's place to these. On the host any free port is taken.
local ADMIN_PORT, READY_PORT = 19000, 19100

--- All that the program gets of the agent's environment, since a job can have it copy any variable into the bootstrap.
local INHERITED = {
  "PATH",
  "HOME",
  "SSL_CERT_DIR",
  "SSL_CERT_FILE",
  "CONSUL_CAPATH",
  "CONSUL_GRPC_CAPATH",
  "CONSUL_PARTITION",
  "CONSUL_TLS_SERVER_NAME",
}

---@param member connect.Member
---@return string admin, string ready
local function addresses(member)
  local group, offset = member.task.owner.group, 0
  while group.Tasks[offset + 1].Name ~= member.task.name do
    offset = offset + 1
  end
  local enclosed = connect.is_enclosed(group)
  return "127.0.0.2:" .. (enclosed and ADMIN_PORT + offset or 0),
    "127.0.0.1:" .. (enclosed and READY_PORT + offset or 0)
end

--- The ID under which Consul knows the proxy.
---@param member connect.Member
---@return string
local function proxy_id(member)
  local runner, service = member.task.owner, member.service
  local expand = entries.expander(runner, nil)
  return entries.id(runner, nil, expand(service.Name), expand(service.PortLabel))
    .. (member.role == "proxy" and "-sidecar-proxy" or "")
end

---@param member connect.Member
---@return string[]?, string?
local function command(member)
  local cluster, admin, ready = member.cluster, addresses(member)
  local settings, grpc, problem = cluster.settings, connect.grpc_address(cluster)
  if connect.is_enclosed(member.task.owner.group) then
    grpc = "unix://alloc/" .. sockets.path(cluster, "grpc")
  end
  -- stylua: ignore
  local words = {
    "consul", "connect", "envoy",
    "-grpc-addr", grpc or "",
    "-http-addr", connect.http_address(cluster),
    "-admin-bind", admin,
    "-address", ready,
    "-proxy-id", proxy_id(member),
    "-bootstrap",
  }
  local namespace = member.namespace or settings.Namespace
  for _, option in ipairs({
    { "-gateway", member.role ~= "proxy" and member.role or "" },
    { "-grpc-ca-file", settings.GRPCCAFile },
    { "-ca-file", settings.CAFile },
    { "-client-cert", settings.CertFile },
    { "-client-key", settings.KeyFile },
    { "-namespace", namespace ~= "default" and namespace or "" },
  }) do
    tables.extend(words, option[2] ~= "" and option or nil)
  end
  return grpc and words, problem
end

---@param member connect.Member
---@param token string?
---@return table<string, string|false>
local function variables(member, token)
  local own, auth = {}, member.cluster.settings.Auth
  for _, name in ipairs(INHERITED) do
    own[name] = os.getenv(name)
  end
  for name, value in pairs(member.task:environment(true, true)) do
    -- Bootstrap templates and `envoy_dogstatsd_url` can refer to these.
    own[name] = name:find("^NOMAD_") and not name:find("^NOMAD_TOKEN") and value or own[name]
  end
  return tables.merge(own, connect.tls_variables(member.cluster), {
    CONSUL_HTTP_AUTH = auth ~= "" and auth,
    CONSUL_HTTP_TOKEN = token,
  })
end

---@param member connect.Member
---@param token string?
---@return string? problem
local function bootstrap(member, token)
  local task, words, problem = member.task, command(member)
  if not words then
    return problem
  end
  paths.write(task, "secrets/.envoy_bootstrap.cmd", table.concat(words, " ", 2) .. "\n", READABLE)
  local in_time, result, failure = async.timeout(PATIENCE, function()
    return process.run(words, { env = variables(member, token), clear_env = true })
  end)
  if not result then
    return in_time and "the consul program must be in the agent's PATH: " .. failure
      or "the consul program did not end in " .. duration.format(PATIENCE)
  end
  paths.write(task, "../alloc/logs/envoy_bootstrap.stderr.0", result.stderr, READABLE)
  if result.code ~= 0 then
    local said = result.stderr:sub(1, MOST_QUOTED):gsub("[%c\128-\255]+", " "):gsub(" $", "")
    return ("the consul program ended with status %d: %s"):format(result.code, said)
  elseif type(json.decode(result.stdout)) ~= "table" then
    return "what the consul program printed is not JSON"
  end
  return (select(2, paths.write(task, BOOTSTRAP, result.stdout, READABLE)))
end

---@param member connect.Member
---@param token string?
local function await_registration(member, token)
  local path, request = "agent/service/" .. proxy_id(member), { token = token, namespace = member.namespace }
  local misses = 0
  connect.persist(member, "find the proxy's service in Consul", function()
    local reply, problem, status = member.cluster:call("GET", path, request)
    misses = misses + 1
    -- It is being registered meanwhile, so at first its absence is no news.
    return reply, (status ~= 404 or misses > TRIES) and problem or nil
  end)
end

---@param member connect.Member
---@return string? problem
local function first_bootstrap(member)
  local token, problem = connect.token(member), nil
  await_registration(member, token)
  for failures = 1, TRIES do
    problem = bootstrap(member, token)
    if not problem then
      break
    elseif failures < TRIES then
      member.cluster:back_off(failures)
    end
  end
  return problem
end

---@param task client.TaskRunner
---@return table? failure, boolean? transient
local function prepare(task)
  local member, problem = connect.member(task)
  if not member then
    return events.setup_failure("connect: " .. problem)
  end
  local name, admin, ready = member.service.Name:gsub("[^%w_.]", "_"), addresses(member)
  task.added_env["NOMAD_ENVOY_ADMIN_ADDR_" .. name] = admin
  task.added_env["NOMAD_ENVOY_READY_ADDR_" .. name] = ready
  task.added_config = task.added_config or { image = image_of(member) }
  if paths.reader(task, BOOTSTRAP)() then
    -- A restart takes up new certificates if it can, but does not wait for a Consul that is away.
    bootstrap(member, connect.token(member))
    return nil
  end
  problem = first_bootstrap(member)
  return problem and events.hook_failed("cannot make Envoy's bootstrap: " .. problem), true
end

---@type client.TaskStep
return { prepare = prepare }
