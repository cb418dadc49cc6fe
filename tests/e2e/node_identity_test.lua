--- Introducing nodes, their identities, and what a node may do.
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local files = require("util.files")
local identity = require("tests.lib.identity")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local verified = identity.verified

local INTRODUCE = "/v1/acl/identity/client-introduction-token"
local DENIED = "Permission denied"

local function start(enforcement, program, ...)
  local rules = block("client_introduction", ('enforcement = "%s"'):format(enforcement), ...)
  return cluster.server({ program = program, config = block("server", 'min_heartbeat_ttl = "1s"', rules) })
end

local function introduction(server, fields)
  return server:api("POST", INTRODUCE, fields or {}).JWT
end

local function claims_of(client)
  return client:get("/v1/client/identity").Claims
end

local function runs_a_job(server, ...)
  server:run(job("web", table.concat({ ... }, "\n"), group("g", task("t"))))
  server:wait_allocs("web", "running")
end

identity.pairings(
  "under strict an introduced node joins, renews, and rejoins once purged",
  function(servers, clients)
    local server = start("strict", servers)
    local made =
      server:cli({ "node", "intro", "create", "-json", "-node-name=gpu1", "-node-pool=gpu", "-ttl=5h" })
    local token = json.decode(made.stdout).JWT
    local claims = verified(server, token)
    test.equal(
      { claims.sub, claims.nomad_node_name, claims.nomad_node_pool, claims.exp - claims.iat },
      { "node-introduction:global:gpu:gpu1:default", "gpu1", "gpu", 1800 }
    )
    local args = { "-node-pool=gpu", "-node-class=big", "-client-intro-token=" .. token }
    local client = cluster.client(server, { program = clients, name = "gpu1", args = args })
    local id = client.node_id
    assert(client.kind == "nomad" or not client:http("GET", "/v1/agent/self").body:find(token, 1, true))

    local first = json.decode(server:cli({ "node", "identity", "get", "-json", id:sub(1, 8) }).stdout)
    test.equal(first, {
      aud = "nomadproject.io",
      sub = ("node:global:gpu:%s:default"):format(id),
      nomad_node_id = id,
      nomad_node_pool = "gpu",
      nomad_node_class = "big",
      nomad_node_datacenter = "dc1",
      jti = assert(first.jti),
      iat = first.iat,
      nbf = first.iat,
      exp = first.iat + 24 * 3600,
    })
    test.contains(server:cli({ "node", "identity", "get", id }).stdout, "nomad_node_pool        gpu")

    local new_key = server:put("/v1/operator/keyring/rotate").Key.KeyID
    local old_key = server:get("/v1/node/" .. id).IdentitySigningKeyID
    test.contains(server:http("DELETE", "/v1/operator/keyring/key/" .. old_key).body, "in use")
    server:cli({ "node", "identity", "renew", id })
    test.wait_for("an identity under the new key", function()
      return server:get("/v1/node/" .. id).IdentitySigningKeyID == new_key
    end)
    -- The client may not have that one yet, and claims do not name their key; but any that it takes from now on will do.
    local held = claims_of(client).jti
    test.wait_for("the client to have one", function()
      server:cli({ "node", "identity", "renew", id })
      return claims_of(client).jti ~= held
    end)
    server:api("DELETE", "/v1/operator/keyring/key/" .. old_key)

    client:stop()
    server:put(("/v1/node/%s/purge"):format(id))
    table.remove(client.args)
    client:start():wait_ready(server)
    runs_a_job(server, 'node_pool = "gpu"')
  end
)

test.case("a client takes its introduction from the environment before the flag, or from a file", function()
  local server = start("strict")
  local token = introduction(server)
  cluster.client(
    server,
    { args = { "-client-intro-token=other" }, env = { NOMAD_CLIENT_INTRO_TOKEN = token } }
  )
  local client = cluster.agent(
    block("client", "enabled = true", 'network_interface = "lo"', ('servers = ["%s"]'):format(server.ip))
  )
  assert(files.make_directories(client.data_dir .. "/client"))
  if client.kind == "drover" then
    client:start()
    test.wait_for("a refusal", function()
      return server:log():find("a node was refused", 1, true)
    end)
  end
  client:write("data/client/intro_token.jwt", token)
  if not client:alive() then
    client:start()
  end
  test.wait_for("both nodes", function()
    return #server:get("/v1/nodes") == 2
  end)
end)

test.case("each enforcement admits what the manual says", function()
  for enforcement, expected in
    tables.sorted({
      none = "good none name pool",
      warn = "good none",
      strict = "good",
    })
  do
    local server, admitted = start(enforcement), {}
    local good = introduction(server, { NodeName = "by-hand" })
    local tokens = {
      { "good", good },
      { "none", "" },
      { "name", introduction(server, { NodeName = "other" }) },
      { "pool", introduction(server, { NodePool = "other", TTL = "1m" }) },
    }
    if enforcement ~= "none" then
      local other = identity.node(server)
      tables.extend(tokens, {
        { "junk", "junk" },
        { "resigned", good:match("^.*%.") .. tokens[3][2]:match("[^.]*$") },
        cluster.subject == "drover" and { "another's", assert(other:register(good)).SignedIdentity } or nil,
      })
    end
    for _, each in ipairs(tokens) do
      local reply, problem = identity.node(server):register(each[2])
      assert(reply or problem:find(DENIED .. "$"), problem)
      admitted[#admitted + 1] = reply and each[1] or nil
    end
    test.equal(table.concat(admitted, " "), expected, enforcement)
  end
end)

test.case("an introduction expires, binds the pool for good, and is no API token", function()
  cluster.only_drover("Nomad lets a node change its pool")
  local server = start("strict")
  local node, brief = identity.node(server), introduction(server, { TTL = "1s" })
  local signed = assert(node:register(introduction(server))).SignedIdentity
  test.fails(DENIED, node:beat({ AuthToken = introduction(server) }))
  assert(node:register())
  node.record.NodePool = "other"
  test.fails(DENIED, node:register(signed))
  signed = assert(node:register(introduction(server, { NodePool = "other" }))).SignedIdentity
  test.equal(verified(server, signed).nomad_node_pool, "other")
  test.wait_for("the token to expire", function()
    return not identity.node(server):register(brief)
  end)
  test.contains(server:log(), "the token is expired")

  for body, problem in pairs({
    ['{"TTL": "soon"}'] = "TTL must be a duration",
    ['{"TTL": -1}'] = "TTL cannot be negative",
    ['{"NodePool": "all"}'] = 'a node cannot be in the node pool "all"',
    ['{"NodeName": "a\\nb"}'] = "NodeName must be text of at most 1024 bytes",
  }) do
    local response = server:http("POST", INTRODUCE, body)
    test.equal({ response.status, response.body }, { 400, problem })
  end
end)

test.case("a heartbeat brings an identity only when one is needed", function()
  local server = start("none")
  local node, old =
    identity.node(server), identity.node(server, { Attributes = { ["nomad.version"] = "1.10.5" } })
  node.token = assert(node:register()).SignedIdentity
  test.equal(verified(server, node.token).nomad_node_id, node.record.ID)
  test.equal(assert(node:beat()).SignedIdentity, nil)
  assert(assert(node:beat({ ForceIdentityRenewal = true })).SignedIdentity)
  assert(assert(node:beat({ AuthToken = node.record.SecretID })).SignedIdentity)
  test.equal({ assert(old:register()).SignedIdentity, assert(old:beat()).SignedIdentity }, {})
end)

test.case("a short identity is renewed in time, and a node that outlasts it comes back", function()
  cluster.only_drover("Nomad's clients send their first heartbeat too late for it")
  local server = cluster.server()
  server:put("/v1/node/pools", { Name = "brief", NodeIdentityTTL = "4s" })
  local client = cluster.client(server, { args = { "-node-pool=brief" } })
  local first = claims_of(client)
  test.equal(first.exp - first.iat, 4)
  local second = test.wait_for("a new identity", function()
    return claims_of(client).jti ~= first.jti and claims_of(client)
  end)
  assert(second.iat < first.exp, "the identity lapsed")

  client:signal("SIGSTOP")
  local node = identity.node(server, { NodePool = "brief", Drivers = {} })
  node.token = assert(node:register()).SignedIdentity
  local problem = test.wait_for("a later identity to expire", function()
    return select(2, node:beat())
  end)
  test.equal(problem, "node not found by its identity: " .. DENIED)
  client:signal("SIGCONT")
  runs_a_job(server, 'node_pool = "brief"')
end)

test.case("before the first key a node registers and runs plain tasks, and identities follow it", function()
  cluster.only_drover("Nomad's nodes wait for the key")
  local vault = require("tests.lib.vault").start()
  local provider = ('address = "%s"\ntoken = "%s"'):format(vault.address, vault.token)
  local config =
    block('keyring "transit"', provider, 'mount_path = "transit/"', 'key_name = "root"', "active = true")
  local server = cluster.joining_server(1, {}, { config = config }):start()
  local client = cluster.client(server)
  runs_a_job(server)
  test.equal(server:get("/v1/node/" .. client.node_id).IdentitySigningKeyID, "")
  server:run(job("needy", group("g", task("t", nil, block("identity", "env = true")))))
  server:wait_allocs("needy", "pending")
  server:run(job("later", group("g", task("t"))))
  server:wait_allocs("later", "running")

  vault:api("POST", "sys/mounts/transit", { type = "transit" })
  vault:api("POST", "transit/keys/root", {})
  server:wait_allocs("needy", "running")
  test.equal(claims_of(client).nomad_node_id, client.node_id)
end)

test.case("a node gets identities for its own tasks and services, and acts for no other", function()
  local server = cluster.server({ config = block("server", 'heartbeat_grace = "1h"') })
  local owner, other = identity.node(server), identity.node(server)
  owner.token = assert(owner:register()).SignedIdentity
  assert(owner:beat())
  local named = block("identity", 'name = "ext"', 'aud = ["x"]', 'ttl = "1m"')
  local service = block("service", 'name = "db-${NOMAD_DC}"', block("identity", 'aud = ["consul.io"]'))
  local uses = task("uses", nil, named, block("identity", "env = true"))
  server:wait_eval(server:run(job("web", group("g", service, uses, task("plain")))))
  other.token = assert(other:register()).SignedIdentity
  local id = server:allocs("web")[1].ID

  local alloc = assert(owner:call("Alloc.GetAllocs", { AllocIDs = { id } })).Allocs[1]
  test.equal(verified(server, alloc.SignedIdentities.uses).nomad_task, "uses")
  local of_task = { AllocID = id, WorkloadIdentifier = "uses", IdentityName = "ext" }
  local of_service = {
    AllocID = id,
    WorkloadType = 1,
    WorkloadIdentifier = "db-${NOMAD_DC}",
    InterpolatedWorkloadIdentifier = "db-dc1",
    IdentityName = alloc.Job.TaskGroups[1].Services[1].Identity.Name,
  }
  local wrong = {
    tables.merge(of_task, { IdentityName = "none" }),
    tables.merge(of_task, { WorkloadIdentifier = "none" }),
  }
  local reply =
    assert(owner:call("Alloc.SignIdentities", { Identities = { of_task, of_service, table.unpack(wrong) } }))
  test.equal(
    reply.SignedIdentities[1].Expiration // duration.SECOND,
    verified(server, reply.SignedIdentities[1].JWT, "x").exp
  )
  local claims = verified(server, reply.SignedIdentities[2].JWT, "consul.io")
  test.equal(
    { claims.nomad_service, claims.sub, claims.nomad_task },
    { "db-dc1", "global:default:web:g:db-${NOMAD_DC}:" .. of_service.IdentityName }
  )
  test.equal(
    { reply.Rejections[1].Reason, reply.Rejections[2].Reason },
    { "identity not found", "task not found" }
  )

  cluster.only_drover("Nomad signs for every task")
  test.equal(tables.keys(alloc.SignedIdentities), { "uses" })
  local victim, entry =
    owner.record.ID, { ID = ("_nomad-task-%s-db"):format(id), AllocID = id, ServiceName = "db" }
  local requests = {
    ["Alloc.GetAllocs"] = { AllocIDs = { id } },
    ["Alloc.SignIdentities"] = { Identities = { of_task } },
    ["CSIVolume.Claim"] = { NodeID = victim, AllocationID = id, VolumeID = "absent" },
    ["Node.EmitEvents"] = { NodeEvents = { [victim] = { { Message = "hello" } } } },
    ["Node.GetClientAllocs"] = { NodeID = victim, SecretID = owner.record.SecretID },
    ["Node.UpdateAlloc"] = { Alloc = { { ID = id, NodeID = victim, ClientStatus = "running" } } },
    ["Node.UpdateStatus"] = { NodeID = victim, Status = "ready" },
    ["RestartTurn.Get"] = { AllocID = id },
    ["RestartTurn.Report"] = { AllocID = id, Ticket = "t", Status = "done" },
    ["ServiceRegistration.Upsert"] = { Services = { entry } },
  }
  for name, method in pairs(require("api").all()) do
    if method.allow == "client" then
      local request = assert(requests[name], name .. " is not tried")
      for _, token in ipairs({ other.token, other.record.SecretID, alloc.SignedIdentities.uses, "" }) do
        test.fails(
          DENIED,
          other:call(name, tables.merge(request, { AuthToken = token, CallingNode = victim }))
        )
      end
      local done, problem = owner:call(name, request)
      -- The allocation has no volume, so its own node gets as far as being told that.
      assert(done or name == "CSIVolume.Claim" and problem:find("absent", 1, true), problem)
    end
  end
  other.record.ID = victim
  test.fails("secret ID does not match", other:register(owner.token))
end)

test.case(
  "with ACLs a node drains, reads and withdraws only what is its own, or what it takes over",
  function()
    cluster.only_drover()
    local server = cluster.server({ acl = true })
    local function join()
      local node = identity.node(server)
      node.token = assert(node:register()).SignedIdentity
      assert(node:beat())
      return node
    end
    local first = join()
    server:run(job("web", group("g", task("t"))))
    local function placed_on(node)
      return test.wait_for("an allocation", function()
        return next(assert(node:call("Node.GetClientAllocs", { NodeID = node.record.ID })).Allocs)
      end)
    end
    local id, second = placed_on(first), join()
    local entry = { ID = ("_nomad-task-%s-db"):format(id), AllocID = id, ServiceName = "db" }
    assert(first:call("ServiceRegistration.Upsert", { Services = { entry } }))
    local requests = {
      { "Alloc.GetAlloc", { AllocID = id } },
      { "Node.GetNode", { NodeID = first.record.ID } },
      { "ServiceRegistration.DeleteByID", { ID = entry.ID } },
      { "Node.UpdateDrain", { NodeID = first.record.ID, DrainStrategy = { Deadline = -1 } } },
    }
    for _, each in ipairs(requests) do
      test.fails(DENIED, second:call(each[1], each[2]))
      assert(first:call(each[1], each[2]))
    end
    placed_on(second)
    assert(second:call(table.unpack(requests[1])))
    assert(second:call(table.unpack(requests[2])))
    test.fails(DENIED, second:call(table.unpack(requests[4])))
    test.fails(DENIED, second:call("Job.List", {}))
  end
)

return test.run()
