-- Every method of the table, by each of its routes and over RPC, with every kind of credential.
local api = require("api")
local async = require("async")
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local duration = require("util.duration")
local files = require("util.files")
local json = require("json")
local jwt = require("jwt")
local remote = require("api.remote")
local rpc = require("net.rpc")
local schema = require("schema")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

--- What needs no credential at all. Without TLS, nothing shows that a caller is not a server.
local PUBLIC = [[ACL.Bootstrap ACL.ListAuthMethods ACL.Login ACL.OIDCAuthURL ACL.OIDCCompleteAuth Agent.Health
  Keyring.GetConfig Keyring.ListPublic Node.Register Region.List Status.Leader Status.Peers Status.Ping
  Status.HasNodeConn ACL.LastChange Agent.Metrics CSIPlugin.ListUntyped CSIVolume.ListUntyped ]]

--- What answers any user, with only what that user may see.
local FILTERED = PUBLIC
  .. [[ACL.WhoAmI ACL.ListPolicies ACL.GetPolicies ACL.GetClaimPolicies ACL.ListRoles ACL.GetRolesByID
  Namespace.ListNamespaces NodePool.List HostVolume.List ACL.Rights Quota.ListQuotaSpecs Quota.ListQuotaUsages ]]

--- By credential, all that it is not refused. A new method is refused to each unless it is added here.
local OPEN_TO = {
  none = FILTERED,
  unknown = PUBLIC,
  expired = PUBLIC,
  revoked = PUBLIC,
  unsigned = PUBLIC,
  ["keyed with the public key"] = PUBLIC,
  ["of an unknown key"] = PUBLIC,
  ["another namespace's"] = FILTERED .. "ACL.UpsertOneTimeToken",
  workload = FILTERED
    .. "ServiceRegistration.List ServiceRegistration.GetService ServiceRegistration.Health Variables.List",
  introduction = PUBLIC .. "ACL.WhoAmI",
  ["another node's"] = PUBLIC
    .. [[ACL.WhoAmI Alloc.GetAllocs Alloc.SignIdentities Node.UpdateAlloc Node.EmitEvents
    ServiceRegistration.Upsert]],
}

--- They go by a secret in the request, and not by a token.
local BY_OTHER_SECRETS = tables.set({ "ACL.ExchangeOneTimeToken", "Allocations.Snapshot" })

--- The least that suffices, where the rule is a function.
local LEAST = {
  ["Namespace.GetNamespace"] = { namespace = "any" },
  ["Quota.GetQuotaSpec"] = { quota = "read" },
  ["Quota.GetQuotaUsage"] = { quota = "read" },
  ["Event.Stream"] = { namespace = "read-job" },
  ["Search.PrefixSearch"] = { namespace = "read-job" },
  ["Search.FuzzySearch"] = { namespace = "read-job" },
  ["Recommendation.ApplyRecommendations"] = { namespace = "submit-job" },
  ["CSIVolume.Create"] = { namespace = "csi-write-volume", plugin = "read" },
  ["CSIVolume.Register"] = { namespace = "csi-write-volume", plugin = "read" },
  ["HostVolume.Create"] = { namespace = "host-volume-create" },
  ["HostVolume.Register"] = { namespace = "host-volume-register" },
  ["Allocations.Exec"] = { namespace = "alloc-exec+alloc-node-exec" },
  ["ACL.GetPolicy"] = "management",
  ["ACL.GetRoleByID"] = "management",
  ["ACL.GetRoleByName"] = "management",
  ["ACL.GetToken"] = "management",
}

--- Nomad lacks these, lets more callers in, does not say that it refuses, or waits for input.
local DIFFERENT = tables.set(words([[Agent.Join Operator.StateDigest ACL.Rights
  Recommendation.ListRecommendations
  Recommendation.GetRecommendation Recommendation.UpsertRecommendation Recommendation.ApplyRecommendations
  ACL.ListPolicies ACL.UpsertOneTimeToken ACL.WhoAmI FileSystem.Stream Job.Validate Variables.List
  Allocations.Exec ACL.ListRoles Event.Stream Sink.List Sink.Get Sink.Register
  Sink.Deregister Operator.SnapshotRestore Operator.Utilization Agent.MonitorExport Agent.Profile
  Job.Why Job.Dependencies Queue.List Queue.Get Queue.Jobs Queue.Apply Queue.Delete
  Quota.ListQuotaSpecs Quota.ListQuotaUsages Quota.GetQuotaSpec Quota.GetQuotaUsage Quota.UpsertQuotaSpecs
  Quota.DeleteQuotaSpecs ServiceRegistration.Health Job.GetServiceHealth Operator.SnapshotSchedule
  Move.List Move.RebalanceJob Move.RebalanceNodes Move.CancelJob Move.CancelNodes RestartTurn.List RestartTurn.Resume
  Script.Apply Script.Delete Script.History Script.Info Script.List Script.Logs
  Browse.Allocations Browse.Deployments Browse.Evaluations Browse.Events Browse.Jobs Browse.Nodes
  Totals.Jobs Totals.Nodes Script.Rollback]]))

--- Nomad panics on the first, lets the second read what is not its own, and waits a second on the third.
local NOT_ON_NOMAD = tables.set({ "introduction", "another node's", "of an unknown key" })

local VARIABLE = '{"Items": {"a": "b"}, "Lock": {"ID": "none", "TTL": "15s", "LockDelay": "15s"}}'
local IDLE = { Name = "t", Driver = "raw_exec", Config = { command = "true" } }
local JOB = [[
job "web" {
  namespace = "team"
  group "g" {
    scaling {
      min = 1
      max = 2
    }
    service {
      name     = "web"
      provider = "nomad"
    }
    %s
  }
}]]

--- An agent with one of everything in the namespace "team", and the fields that name those.
local function populated(config)
  local agent = cluster.single({ acl = true, config = config })
  agent:put("/v1/namespace/team", { Name = "team" })
  agent.client.namespace = "team"
  agent:run(JOB:format(cluster.task("t", nil, cluster.block("identity", "file = true"))))
  local alloc = agent:wait_allocs("web", "running")[1]
  local service = test.wait_for("the service", function()
    return agent:get("/v1/service/web?namespace=team")[1]
  end)
  local common = {
    Namespace = "team",
    JobID = "web",
    AllocID = alloc.ID,
    EvalID = alloc.EvalID,
    NodeID = alloc.NodeID,
    DeploymentID = agent:get("/v1/job/web/deployment?namespace=team").ID,
    Task = "t",
    Path = "alloc",
    LogType = "stdout",
    Command = '["true"]',
    Action = "act",
    Context = "jobs",
    Name = "team",
    InPath = "team",
    NameInPath = "team",
    Version = 0,
    JobHCL = "job {}",
    Job = { ID = "web", Datacenters = { "none" }, TaskGroups = { { Name = "g", Tasks = { IDLE } } } },
    Jobs = { { ID = "web", Namespace = "team" } },
    MaxTokenTTL = duration.HOUR,
    OneTimeSecretID = sys.uuid(),
    Target = { Group = "g" },
    Volumes = { { ID = "v", PluginID = "absent" } },
  }
  local proposal = { JobID = "web", Group = "g", Task = "t", Resource = "CPU", Value = 50 }
  local recommendation = agent.client.Recommendation.UpsertRecommendation(proposal) or { ID = sys.uuid() }
  local absent = sys.uuid()
  local own = {
    ["Scaling.GetPolicy"] = { ID = agent:get("/v1/scaling/policies?namespace=team")[1].ID },
    ["Scaling.ListPolicies"] = { Job = "web" },
    ["Recommendation.GetRecommendation"] = { RecommendationID = recommendation.ID },
    ["Recommendation.ApplyRecommendations"] = { Dismiss = { recommendation.ID } },
    ["ServiceRegistration.DeleteByID"] = { ID = service.ID },
    ["ClientCSI.ControllerValidateVolume"] = { Context = {} },
    ["HostVolume.Create"] = { Volume = { Namespace = "team" } },
    ["HostVolume.Register"] = { Volume = { Namespace = "team" } },
    ["CSIVolume.Unpublish"] = { Claim = { NodeID = absent } },
    ["CSIVolume.ListSnapshots"] = { PluginID = "absent" },
    ["CSIVolume.ListExternal"] = { PluginID = "absent" },
    ["Job.Why"] = { NodeID = "" },
    ["Sink.Get"] = { Name = "hook" },
    ["Event.Stream"] = { Topic = { "Job" }, Topics = { Job = { "*" } } },
    ["Search.FuzzySearch"] = { Text = "web" },
    ["Variables.Apply"] = { Op = "set", Text = VARIABLE, Var = { Path = "alloc", Namespace = "team" } },
    ["Variables.RenewLock"] = { Text = VARIABLE },
    ["Agent.SetServers"] = { Addresses = { agent.ip } },
    ["ACL.UpsertTokens"] = { AccessorID = absent, InPath = absent },
    ["ACL.DeleteTokens"] = { InPath = absent },
    ["ACL.UpsertRoles"] = { ID = "team" },
    ["ACL.UpsertBindingRules"] = { ID = "team" },
    ["Node.UpdateEligibility"] = { Eligibility = "eligible" },
    ["Node.UpdateStatus"] = { Status = "ready" },
    ["NodeMeta.Apply"] = { Meta = { a = "b" } },
    ["Eval.Delete"] = { EvalIDs = { sys.uuid() } },
    ["Agent.ForceLeave"] = { Node = "absent" },
    ["Operator.RaftRemovePeerByID"] = { ID = sys.uuid() },
    ["Operator.TransferLeadershipToPeer"] = { ID = sys.uuid() },
    ["Operator.SnapshotRestore"] = { upload = "not a snapshot" },
    ["Deployment.Promote"] = { All = true },
    ["Deployment.SetAllocHealth"] = { HealthyAllocationIDs = { sys.uuid() } },
  }
  return agent, function(method)
    return tables.merge(common, own[method.name])
  end
end

local function is_refusal(problem, status)
  -- Nomad answers some refusals with a 500.
  local disguised = "Permission denied|Unknown allocation|(?i:acl token)|signature|JWT|signed by"
  return status == 403
    or cluster.subject == "nomad" and status == 500 and require("core.regex")
      .compile(disguised)
      :match(problem) and true
    or false
end

local function over_http(agent, method, route, request)
  request = tables.merge(request, route.set)
  for field in route.path:gmatch("{(%w+)}") do
    request[field] = request[field] or sys.uuid()
  end
  local response, problem, status = agent.client:send(tables.merge(method, { routes = { route } }), request)
  if response and method.converses then
    local socket <close> = require("net.http.websocket").from_response(response)
    problem = select(2, socket:receive())
    status = (problem or ""):find("Permission denied") and 403
  elseif response then
    response:close()
  end
  return is_refusal(problem, status), problem
end

local function for_rpc(method, request)
  local sent = { Region = "global", AuthToken = request.AuthToken }
  for _, field in ipairs(schema.get(method.request_record).fields) do
    sent[field.name] = sent[field.name] or request[field.name]
  end
  return sent
end

local function over_rpc(session, method, request)
  local sent = for_rpc(method, request)
  local _, problem, status
  if method.streams then
    _, problem, status = remote.stream(
      session,
      method.name,
      sent,
      function() end,
      (method.uploads or method.converses) and function() end
    )
  else
    _, problem, status = remote.call(session, method.name, sent)
  end
  return is_refusal(problem, status), problem
end

--- Calls a method in every way that it can be called, and notes each that is not as `refused` says.
local function attempt(world, method, request, refused, what)
  local function judge(way, call, ...)
    local arguments = table.pack(...)
    local in_time, was_refused, problem = async.timeout(20 * duration.SECOND, function()
      return call(table.unpack(arguments))
    end)
    assert(in_time, ("%s, %s, %s: no answer"):format(what, method.name, way))
    world.tried = world.tried + 1
    if was_refused ~= refused then
      table.insert(world.wrong, ("%s, %s, %s: %s"):format(what, method.name, way, problem or "accepted"))
    end
  end
  if cluster.subject == "nomad" and DIFFERENT[method.name] then
    return
  end
  for _, route in ipairs(method.routes) do
    -- A route that implies another operation needs other rights.
    if refused or not (route.set or {}).Op or route.set.Op == request.Op then
      judge(route.verb .. " " .. route.path, over_http, world.agent, method, route, request)
    end
  end
  if cluster.subject == "drover" and method.kind ~= "agent" then
    judge("RPC", over_rpc, world.session, method, request)
  end
end

local function new_world(config)
  local agent, sample = populated(config)
  local session = assert(rpc.dial(agent.ip .. ":4647", {
    call = function()
      return nil, "this is no client"
    end,
    streaming = function() end,
  }))
  test.cleanup(function()
    session:close()
  end)
  return { agent = agent, sample = sample, session = session, wrong = {}, tried = 0 }
end

local function conclude(world, least)
  assert(not world.wrong[1], table.concat(world.wrong, "\n"))
  assert(world.tried > least, "too few calls were made")
end

local function forgeries(agent, genuine)
  local claims, id = genuine:match("%.(.*)%."), jwt.key_id(genuine)
  local text, public =
    jwt.from_base64(claims), jwt.from_jwk(tables.find(agent:get("/.well-known/jwks.json").keys, "kid", id))
  local function header(fields)
    return jwt.to_base64(json.encode(fields)) .. "."
  end
  return {
    unsigned = header({ alg = "none", typ = "JWT", kid = id }) .. claims .. ".",
    ["keyed with the public key"] = assert(
      crypto.jwt_sign(text, "HS256", public.pem, json.encode({ kid = id }))
    ),
    ["of an unknown key"] = header({ alg = "RS256", typ = "JWT", kid = sys.uuid() })
      .. genuine:match("%.(.*)"),
  }
end

local function credentials(world)
  local agent, client = world.agent, world.agent.client
  local expiring = assert(client.ACL.UpsertTokens({ Type = "management", ExpirationTTL = duration.SECOND }))
  local revoked = assert(client.ACL.UpsertTokens({ Type = "management" }))
  test.equal(agent:as(revoked.SecretID, "GET", "/v1/jobs").status, 200)
  assert(client.ACL.DeleteTokens({ InPath = revoked.AccessorID }))
  local path = ("%s/alloc/%s/t/secrets/nomad_token"):format(agent.data_dir, world.sample({}).AllocID)
  local workload = assert(files.read(path))
  local stranger =
    { ID = sys.uuid(), SecretID = sys.uuid(), Name = "other", Datacenter = "far", Attributes = { a = "b" } }
  assert(remote.call(world.session, "Node.Register", { Region = "global", Node = stranger }))
  test.wait_for("the token to expire", function()
    return sys.now() > expiring.ExpirationTime
  end)
  return tables.merge(forgeries(agent, workload), {
    none = "",
    unknown = sys.uuid(),
    expired = expiring.SecretID,
    revoked = revoked.SecretID,
    ["another namespace's"] = agent:grant([[namespace "default" {
      policy       = "write"
      capabilities = ["alloc-node-exec"]
      variables {
        path "*" { capabilities = ["read", "write", "destroy"] }
      }
    }]]),
    workload = workload,
    introduction = agent:put("/v1/acl/identity/client-introduction-token", { NodeName = "new" }).JWT,
    ["another node's"] = stranger.SecretID,
  })
end

test.case("a credential without the right is refused everything else", function()
  local world = new_world()
  for what, token in tables.sorted(credentials(world)) do
    local open = tables.set(words(OPEN_TO[what]))
    local tried = cluster.subject == "drover" or not NOT_ON_NOMAD[what]
    for name, method in tables.sorted(tried and api.all() or {}) do
      local request = tables.merge(world.sample(method), { AuthToken = token })
      attempt(world, method, request, not open[name], what)
    end
  end
  conclude(world, 1000)
end, 300)

local function choices(record)
  require("schema.acl_rules")
  return tables.filter(schema.get(record).by_name.Capabilities.choices, function(choice)
    return choice ~= "deny"
  end)
end

local function rules_text(held)
  local function capabilities(list)
    return "capabilities = " .. json.encode(json.array(list or {}))
  end
  local function level(scope)
    local set = tables.set(held[scope])
    local policy = set.write and "write" or set.read and "read"
    local more = scope == "operator"
      and tables.filter(held[scope], function(word)
        return word:find("-")
      end)
    return (policy or more and more[1])
        and cluster.block(
          scope,
          policy and ('policy = "%s"'):format(policy) or "",
          more and capabilities(more) or ""
        )
      or ""
  end
  local paths = held.variables
    and held.variables[1]
    and cluster.block("variables", cluster.block('path "*"', capabilities(held.variables)))
  return cluster.block('namespace "team"', capabilities(held.namespace), paths or "")
    .. cluster.block('node_pool "*"', capabilities(held.node_pool))
    .. level("node")
    .. level("agent")
    .. level("operator")
    .. level("quota")
    .. (
      held.plugin and held.plugin[1] and ('plugin { policy = "%s" }'):format(held.plugin[#held.plugin]) or ""
    )
end

--- Every right but those that would give `wanted` in a scope.
local function all_but(scope, wanted)
  local all = {
    namespace = choices("NamespaceRule"),
    node_pool = choices("NodePoolRule"),
    variables = { "list", "read", "write", "destroy" },
    node = { "read", "write" },
    agent = { "read", "write" },
    plugin = { "list", "read" },
    quota = { "read", "write" },
    operator = tables.extend({ "read", "write" }, choices("OperatorRule")),
  }
  local gone = tables.set(words((wanted or ""):gsub("%+%S+", "")))
  local implies = scope ~= "namespace" and scope ~= "node_pool"
  gone.destroy = scope == "variables"
  gone.read = gone.read or gone.list or gone["keyring-read"]
  gone.write = gone.write or implies and (scope ~= "variables" or gone.list)
  for _, right in ipairs({ "read", "create", "register" }) do
    local stronger = ({ read = "create", create = "register", register = "write" })[right]
    gone["host-volume-" .. stronger] = gone["host-volume-" .. stronger] or gone["host-volume-" .. right]
  end
  gone["host-volume-write"] = gone["host-volume-write"] or gone["host-volume-delete"]
  all[scope or "none"] = tables.filter(all[scope], function(word)
    return wanted ~= "any" and not gone[word]
  end)
  return all
end

--- What a method's rule asks for, by scope.
local function needs(method, request)
  local rule = LEAST[method.name] or method.allow
  if type(rule) == "string" then
    return {}
  end
  local found = { variables = rule.variables or rule.variable and rule.variable(request) }
  for _, scope in ipairs({ "namespace", "node_pool", "node", "agent", "operator", "plugin", "quota" }) do
    found[scope] = rule[scope]
  end
  return found
end

test.case("the least right suffices, and all the others together do not", function()
  local world, tokens = new_world(), {}
  local function try(method, request, held, refused)
    local text = rules_text(held)
    tokens[text] = tokens[text] or world.agent:grant(text)
    attempt(
      world,
      method,
      tables.merge(request, { AuthToken = tokens[text] }),
      refused,
      refused and "too little" or text:gsub("%s+", " ")
    )
  end
  local unruled = tables.set(words(FILTERED .. "ACL.UpsertOneTimeToken"))
  for name, method in tables.sorted(api.all()) do
    local request = world.sample(method)
    local needed = needs(method, request)
    -- What is allowed must change nothing that later calls need.
    local harmless = (method.routes[1] or {}).verb == "GET" and request
      or tables.merge(request, {
        AllocID = sys.uuid(),
        NodeID = sys.uuid(),
        JobID = "absent",
        Job = tables.merge(request.Job, { ID = "absent" }),
        Name = "absent",
        InPath = "absent",
        NameInPath = "absent",
        ID = sys.uuid(),
      })
    if not next(needed) and not unruled[name] and not BY_OTHER_SECRETS[name] then
      try(method, request, all_but(), true)
      if method.guarded then
        attempt(world, method, tables.merge(request, { AuthToken = world.agent.token }), false, "management")
      end
    end
    for scope, wanted in tables.sorted(needed) do
      try(method, request, all_but(scope, wanted), true)
      for _, one in ipairs(words(wanted == "any" and "read-logs" or wanted)) do
        local held = {}
        for other, theirs in pairs(needed) do
          held[other] = words((other == scope and one or theirs:match("%S+")):gsub("%+", " "))
        end
        try(method, harmless, held, false)
      end
    end
  end
  conclude(world, 300)
end, 300)

test.case("no list, search or count shows a namespace that is denied", function()
  local world = new_world()
  local agent, client = world.agent, world.agent.client
  agent:put("/v1/var/web?namespace=team", { Items = { a = "b" } })
  local token = agent:grant(rules_text(all_but()):gsub('"team"', '"*"') .. [[namespace "team" {
    policy = "deny"
    variables {
      path "*" { capabilities = ["deny"] }
    }
  }]])
  local marks, seen = { "team", world.sample({}).AllocID, '"Count":[1-9]', '"web"' }, 0
  local function reveals(method, request)
    local response <close> = client:send(method, request)
    local _, body = async.timeout(duration.SECOND, function()
      return response and response:read_all()
    end)
    return tables.filter(marks, function(mark)
      return (body or ""):find((mark:gsub("(%x)%-(%x%x)", "%1%%-%2")))
    end)[1]
  end
  for name, method in tables.sorted(api.all()) do
    local searches = name:find("^Search")
    for _, context in
      ipairs(
        method.kind == "read"
            and method.routes[1]
            and (searches and { "all", "jobs", "allocs", "namespaces", "vars" } or { "" })
          or {}
      )
    do
      local request =
        { Namespace = "*", NodeID = agent.node_id, Name = "default", Context = context, Text = "web" }
      local leaky = cluster.subject == "nomad" and searches -- they show what is denied
      if not (name:find("^ACL") or leaky) and reveals(method, request) then
        seen = seen + 1
        test.equal(reveals(method, tables.merge(request, { AuthToken = token })), nil, name .. " " .. context)
      end
    end
  end
  assert(seen >= 10, seen)
end)

test.case("no reply, error or log holds a secret that it is not for", function()
  cluster.only_drover("Nomad shows some of them")
  local planted = {
    gossip = crypto.to_base64(sys.random(32)),
    replication = sys.uuid(),
    variable = sys.uuid(),
    provider = sys.uuid(),
    signing = sys.uuid(),
    header = sys.uuid(),
  }
  local config = 'log_level = "trace"\nserver { encrypt = "%s" }\nacl { replication_token = "%s" }'
  local world = new_world(config:format(planted.gossip, planted.replication))
  local agent = world.agent
  local held = credentials(world)
  planted.workload, planted.introduction, planted.node =
    held.workload, held.introduction, held["another node's"]
  planted.root, planted.token = agent.token, held["another namespace's"]
  planted.one_time = agent:put("/v1/acl/token/onetime").OneTimeToken.OneTimeSecretID
  agent:put("/v1/var/alloc?namespace=team", { Items = { key = planted.variable } })
  local settings =
    { OIDCDiscoveryURL = "http://127.0.0.1:1", OIDCClientID = "id", OIDCClientSecret = planted.provider }
  agent:put(
    "/v1/acl/auth-method",
    { Name = "team", Type = "OIDC", TokenLocality = "local", MaxTokenTTL = "1h", Config = settings }
  )
  local hook = require("tests.lib.events").webhook()
  local sink = { Name = "hook", Type = "webhook", URL = hook.url, Secret = planted.signing }
  sink.Headers = { Authorization = planted.header }
  agent:put("/v1/event/sinks", { Sink = sink, FromIndex = 1 })
  local ids =
    { MethodName = "team", AuthMethodName = "team", AccessorID = agent:get("/v1/acl/tokens")[2].AccessorID }

  local found = {}
  local function sweep(where, text)
    for kind, secret in pairs(planted) do
      if text:find(secret, 1, true) then
        found[where .. ": " .. kind] = true
      end
    end
  end
  for name, method in tables.sorted(api.all()) do
    local reads = method.kind == "read" or (method.routes[1] or {}).verb == "GET"
    for _, token in ipairs({
      reads and agent.token or "",
      planted.workload,
      planted.introduction,
      planted.node,
    }) do
      for _, node in ipairs({ agent.node_id, tables.find(agent:get("/v1/nodes"), "Name", "other").ID }) do
        local request =
          tables.merge(world.sample(method), ids, { AuthToken = token, NodeID = node, Region = "global" })
        if method.routes[1] and not method.converses then
          local response <close>, problem = agent.client:send(method, request)
          sweep(name, problem or select(
            2,
            async.timeout(duration.SECOND // 10, function()
              return response:read_all()
            end)
          ) or "")
        end
        if reads and not method.streams and method.kind ~= "agent" then
          local reply, problem = remote.call_packed(world.session, name, for_rpc(method, request))
          sweep(name, reply or problem)
        end
      end
    end
  end
  local file = ("/v1/client/fs/cat/%s?path=t/secrets/nomad_token"):format(world.sample({}).AllocID)
  sweep("the file", agent:http("GET", file).body)
  -- Every event since the cluster began, and those of the deletions too.
  agent:api("DELETE", "/v1/acl/auth-method/team")
  agent:api(
    "DELETE",
    "/v1/acl/token/" .. json.decode(agent:as(planted.token, "GET", "/v1/acl/token/self").body).AccessorID
  )
  agent:put(("/v1/node/%s/purge"):format(tables.find(agent:get("/v1/nodes"), "Name", "other").ID))
  local stream = require("tests.lib.events").stream(agent, { Index = 1, Namespace = "*" })
  for name, inbox in pairs({ ["the stream"] = stream, ["a sink"] = hook }) do
    inbox:wait({ Type = "NodeDeregistration" })
    for _, topic in ipairs(words("Allocation ACLToken ACLAuthMethod Sink")) do
      assert(inbox:matching({ Topic = topic })[1], topic)
    end
    sweep(name, json.encode(inbox.frames))
  end
  sweep("the log", agent:log())
  test.equal(tables.keys(found), { "ACL.WhoAmI: root", "Agent.ListKeys: gossip", "Variables.Read: variable" })
end, 300)

return test.run()
