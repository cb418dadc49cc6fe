--- A cluster with one of everything, every kind of credential, and who may call what.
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

return {
  words = words,
  FILTERED = FILTERED,
  OPEN_TO = OPEN_TO,
  BY_OTHER_SECRETS = BY_OTHER_SECRETS,
  LEAST = LEAST,
  NOT_ON_NOMAD = NOT_ON_NOMAD,
  for_rpc = for_rpc,
  attempt = attempt,
  new_world = new_world,
  conclude = conclude,
  credentials = credentials,
}
