-- Policies, roles and tokens, on servers, clients and other regions.
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local json = require("json")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local READ = 'namespace "default" { policy = "read" }'

local function status(agent, token, path)
  return agent:as(token, "GET", path or "/v1/jobs").status
end

local function wait_status(agent, token, want, path)
  test.wait_for("the status " .. want, function()
    return status(agent, token, path) == want
  end)
end

local function acl(agent, text, options)
  local args = { "acl" }
  for word in text:gmatch("%S+") do
    args[#args + 1] = word
  end
  local result = agent:cli(args, options)
  return result.stdout .. result.stderr
end

local function field(output, name)
  return (assert(output:match(name .. " *= (%S+)"), output))
end

test.case("the bootstrap works once, and again after a reset", function()
  local agent = cluster.server({ config = block("acl", "enabled = true") })
  test.equal(status(agent, ""), 403)
  test.contains(acl(agent, "bootstrap -", { stdin = "weak", code = 1 }), "invalid acl token")
  local secret = sys.uuid()
  local first = json.decode(acl(agent, "bootstrap -json -", { stdin = secret .. "\n" }))
  test.equal(
    { first.SecretID, first.Type, first.Global, status(agent, secret) },
    { secret, "management", true, 200 }
  )
  test.contains(acl(agent, "bootstrap", { code = 1 }), ("reset index: %d"):format(first.CreateIndex))
  agent:write("data/server/acl-bootstrap-reset", tostring(first.CreateIndex))
  test.equal(status(agent, field(acl(agent, "bootstrap"), "Secret ID")), 200)
  acl(agent, "bootstrap", { code = 1 })
end)

test.case("with access control off, its routes say so", function()
  local agent = cluster.server()
  test.equal({ status(agent, "", "/v1/acl/tokens"), status(agent, sys.uuid()) }, { 400, 200 })
  test.equal(agent:get("/v1/acl/token/self").AccessorID, "acls-disabled")
end)

test.case("the commands keep policies, roles and tokens, and a change applies at once", function()
  local agent = cluster.server({ acl = true })
  acl(agent, "policy apply -description Jobs jobs -", { stdin = READ })
  acl(agent, "policy apply nodes -", { stdin = '{"node": {"policy": "read"}}' })
  test.contains(acl(agent, "policy list"), "jobs   Jobs\nnodes  <none>")
  test.contains(acl(agent, "policy info jobs"), READ)
  acl(agent, "policy apply bad -", { stdin = 'namespace "default" { policy = "root" }', code = 1 })

  local role = field(acl(agent, "role create -name dev -policy jobs"), "ID")
  test.contains(acl(agent, "role create -name dev -policy jobs", { code = 1 }), "already exists")
  local made = acl(agent, "token create -name ann -role-name dev")
  local accessor, secret = field(made, "Accessor ID"), field(made, "Secret ID")
  local as_ann = { env = { NOMAD_TOKEN = secret } }
  test.equal(
    { status(agent, secret), status(agent, secret, "/v1/nodes"), status(agent, accessor) },
    { 200, 403, 403 }
  )

  test.contains(acl(agent, "role update -name ops -policy nodes " .. role), "jobs,nodes")
  test.equal(status(agent, secret, "/v1/nodes"), 200)
  test.contains(acl(agent, "token self", as_ann), role .. "  ops")
  test.contains(acl(agent, "role info -by-name ops", as_ann), role)
  test.contains(acl(agent, "policy self", as_ann), "nodes")
  acl(agent, "policy delete nodes")
  test.equal(status(agent, secret, "/v1/nodes"), 403)
  acl(agent, "role delete " .. role)
  test.equal(status(agent, secret), 403)
  test.equal(field(acl(agent, "token update -policy jobs " .. accessor), "Secret ID"), secret)
  test.equal(status(agent, secret), 200)

  local page = agent:http("GET", "/v1/acl/tokens?per_page=1")
  local rest = agent:get("/v1/acl/tokens?next_token=" .. page.headers["x-nomad-nexttoken"])
  test.equal({ json.decode(page.body)[1].Name, #rest, rest[1].Name }, { "Bootstrap Token", 1, "ann" })
  test.equal(agent:get("/v1/acl/tokens?filter=Name+%3D%3D+ann")[1].AccessorID, accessor)
  test.contains(acl(agent, "token list"), accessor)
  acl(agent, "token delete " .. accessor)
  test.equal(status(agent, secret), 403)
end)

test.case("expired tokens are collected, and a one-time token works once", function()
  local agent = cluster.server({ acl = true })
  local secret = agent:grant(READ)
  local brief =
    assert(agent.client.ACL.UpsertTokens({ Type = "management", ExpirationTTL = duration.SECOND }))
  local link = agent:cli({ "ui", "-authenticate", "-show-url" }, { env = { NOMAD_TOKEN = secret } }).stdout
  local offer = { OneTimeSecretID = link:match("ott=([%x-]+)") }
  local exchanged = agent:as("", "POST", "/v1/acl/token/onetime/exchange", offer)
  test.equal(json.decode(exchanged.body).Token.SecretID, secret)
  test.equal(agent:as("", "POST", "/v1/acl/token/onetime/exchange", offer).status, 403)
  wait_status(agent, brief.SecretID, 403)
  test.wait_for("the token to be collected", function()
    agent:put("/v1/system/gc")
    return status(agent, agent.token, "/v1/acl/token/" .. brief.AccessorID) == 404
  end)
  test.equal(status(agent, secret), 200)
end)

test.case("a job needs the rights to what it mounts, however large it is", function()
  local agent = cluster.server({ acl = true })
  local token =
    agent:grant('namespace "default" { policy = "write" }\nhost_volume "logs*" { policy = "read" }')
  for _, padding in ipairs({ "", ("x"):rep(40000) }) do
    local function submit(source, read_only, more)
      local tasks = { { Name = "t", Driver = "raw_exec", Config = { command = "true" } } }
      local volumes = { v = { Name = "v", Type = "host", Source = source, ReadOnly = read_only } }
      local spec = {
        ID = "j",
        Meta = { pad = padding },
        TaskGroups = { { Name = "g", Volumes = volumes, Tasks = tasks } },
      }
      return agent:as(token, "PUT", "/v1/jobs", tables.merge({ Job = spec }, more)).status
    end
    test.equal({
      submit("logs-1", true),
      submit("logs-1", false),
      submit("data", true),
      submit("logs", true, { PolicyOverride = true }),
    }, { 200, 403, 403, 403 })
  end
end)

test.case("searches and a pool's jobs show all that a token may see, whatever else there is", function()
  cluster.only_drover("Nomad's search across namespaces shows what is denied")
  local limits =
    block("search", "fuzzy_enabled = true", "limit_query = 1", "limit_results = 9", "min_term_length = 2")
  local agent = cluster.server({ acl = true, config = block("server", limits) })
  for _, namespace in ipairs({ "hidden", "team" }) do
    agent:put("/v1/namespace/" .. namespace, { Name = namespace })
    agent:put("/v1/var/web?namespace=" .. namespace, { Items = { a = "b" } })
    local idle = { Name = "t", Driver = "raw_exec", Config = { command = "true" } }
    local groups = { { Name = "g", Tasks = { idle }, Scaling = { Max = 2 } } }
    agent:put("/v1/jobs", { Job = { ID = "web-" .. namespace, Namespace = namespace, TaskGroups = groups } })
  end
  local function ask(rules, path, body)
    return json.decode(agent:as(agent:grant(rules), body and "PUT" or "GET", path, body).body)
  end
  local reader =
    'namespace "team" {\npolicy = "read"\nvariables {\npath "*" { capabilities = ["list"] }\n}\n}'
  local query = { Context = "jobs", Prefix = "web" }
  test.equal(agent:put("/v1/search?namespace=*", query).Matches.jobs, { "web-hidden", "web-team" })
  test.equal(ask(reader, "/v1/search?namespace=*", query).Matches.jobs, { "web-team" })
  local found = ask(reader, "/v1/search/fuzzy?namespace=*", { Context = "all", Text = "web" })
  test.equal(found.Matches.jobs, { { ID = "web-team", Scope = { "team", "web-team" } } })
  test.equal(found.Matches.vars, { { ID = "web", Scope = { "team", "web" } } })
  test.equal({ found.Truncations.jobs, found.Truncations.vars }, { false, false })

  local only = 'namespace "team" { capabilities = ["%s"] }\nnode_pool "default" { policy = "read" }'
  query = { Context = "scaling_policy" }
  test.equal(
    #ask(only:format("list-scaling-policies"), "/v1/search?namespace=*", query).Matches.scaling_policy,
    1
  )
  local jobs = ask(only:format("list-jobs"), "/v1/node/pool/default/jobs?namespace=*")
  test.equal({ #jobs, jobs[1].ID }, { 1, "web-team" })
end)

test.case("no server accepts a token once its revocation is acknowledged", function()
  local servers = cluster.servers(3, { acl = true })
  for round = 1, 20 do
    local asked = servers[round % 3 + 1]
    local secret, token = servers[1]:grant(READ .. '\nagent { policy = "read" }')
    -- Nomad's followers answer the second from their own copy, which may lag.
    local own = cluster.subject == "drover" and "/v1/agent/self" or "/v1/jobs"
    test.equal({ status(asked, secret, own), status(asked, secret) }, { 200, 200 })
    assert(servers[1].client.ACL.DeleteTokens({ InPath = token.AccessorID }))
    test.equal({ status(asked, secret, own), status(asked, secret) }, { 403, 403 })
  end
end)

test.case("a server with no leader passes nothing to a node, but still answers about itself", function()
  cluster.only_drover("Nomad goes by the server's own copy")
  local servers = cluster.servers(3, { acl = true })
  local path = "/v1/client/stats?node_id=" .. cluster.client(servers[1], { acl = true }).node_id
  wait_status(servers[1], servers[1].token, 200, path)
  local left = servers[1]
  servers[2]:kill()
  servers[3]:kill()
  test.contains(left:http("GET", path).body, "No cluster leader")
  test.equal(
    { status(left, left.token, "/v1/agent/members"), status(left, "", "/v1/agent/members") },
    { 200, 403 }
  )
end)

for _, kinds in ipairs({ {}, { "drover", "nomad" }, { "nomad", "drover" } }) do
  local name = kinds[1] and (", with %s's server and %s's client"):format(kinds[1], kinds[2]) or ""
  test.case("a client checks tokens itself, and forgets them in time" .. name, function()
    if kinds[1] then
      cluster.only_drover("it names both programs")
    end
    local server = cluster.server({ acl = true, program = kinds[1] })
    local ttl = block("acl", 'token_ttl = "1s"', 'policy_ttl = "1s"', 'role_ttl = "1s"')
    local client = cluster.client(server, { acl = true, program = kinds[2], config = ttl })
    server:run(job("web", group("g", task("t"))))
    local id = server:wait_allocs("web", "running")[1].ID
    local files = "/v1/client/fs/ls/" .. id
    acl(
      server,
      "policy apply files -",
      { stdin = 'namespace "default" { capabilities = ["read-fs", "alloc-exec"] }' }
    )
    acl(server, "role create -name files -policy files")
    local token = json.decode(acl(server, "token create -json -role-name files"))
    local reader = server:grant(READ)
    for _, agent in ipairs({ server, client }) do
      test.equal({
        status(agent, token.SecretID, files),
        status(agent, agent.token, files),
        status(agent, reader, files),
        status(agent, "", files),
      }, { 200, 200, 403, 403 })
    end
    local on_node = server:cli(
      { "alloc", "exec", "-task", "t", id, "true" },
      { code = 1, env = { NOMAD_TOKEN = server:grant('namespace "default" { policy = "write" }') } }
    )
    test.contains(on_node.stderr, "Permission denied")
    test.equal({ status(client, reader), status(client, reader, "/v1/agent/self") }, { 200, 403 })
    acl(server, "token delete " .. token.AccessorID)
    test.wait_for("the client to forget the token", function()
      return status(client, token.SecretID, files) ~= 200
    end, 10)
  end)
end

test.case("another region copies what the authoritative one decides", function()
  local authority = block("server", 'authoritative_region = "global"')
  local home = cluster.server({ acl = true, config = authority })
  local replication = block("acl", ('replication_token = "%s"'):format(home.token))
  local away = cluster.agent(
    block("server", "enabled = true", "bootstrap_expect = 1"),
    { acl = true, config = 'region = "away"\n' .. authority .. replication }
  )
  away:start()
  home:put("/v1/agent/join?address=" .. away.ip .. ":4648") -- the other knows no token yet
  wait_status(away, home.token, 200)

  away:put("/v1/namespace/team", { Name = "team" })
  acl(away, "policy apply jobs -", { stdin = READ })
  acl(away, "role create -name dev -policy jobs")
  local everywhere = json.decode(acl(away, "token create -json -global -role-name dev"))
  local only_home = json.decode(acl(home, "token create -json -policy jobs"))
  test.equal({ status(home, everywhere.SecretID), home:get("/v1/namespace/team").Name }, { 200, "team" })
  wait_status(away, everywhere.SecretID, 200)
  wait_status(away, home.token, 200, "/v1/namespace/team")
  if cluster.subject == "drover" then
    away:put("/v1/quota", { Name = "q", Limits = { { Region = "away", RegionLimit = { CPU = -1 } } } })
    away:put("/v1/namespace/team", { Name = "team", Quota = "q" })
    test.wait_for("the namespace to have its quota there", function()
      local usage = away:get("/v1/quota/usage/q")
      return next(usage.Used) and away:get("/v1/namespace/team").Quota == "q"
    end)
    test.equal(home:get("/v1/quota/usage/q").Used, {})
  end
  local only_away = json.decode(acl(away, "token create -json -policy jobs"))
  test.equal({ status(away, only_home.SecretID), status(home, only_away.SecretID) }, { 403, 403 })

  acl(away, "token delete " .. everywhere.AccessorID)
  wait_status(away, everywhere.SecretID, 403)
  test.equal(status(away, only_away.SecretID), 200)
  acl(home, "policy delete jobs")
  wait_status(away, only_away.SecretID, 403)

  if cluster.subject == "drover" then -- Nomad needs a restart for a new replication_token
    local successor = json.decode(acl(home, "token create -json -global -type management")).SecretID
    away:configure(
      'region = "away"\n' .. authority .. block("acl", ('replication_token = "%s"'):format(successor))
    )
    away:signal("SIGHUP")
    test.wait_for("the reload", function()
      return away:log():find("reloaded the configuration")
    end)
    assert(not away:log():find("needs a restart"))
    acl(home, "token delete -token " .. successor .. " " .. home:get("/v1/acl/token/self").AccessorID)
    wait_status(away, home.token, 403)
    local later = json.decode(acl(home, "token create -json -global -type management -token " .. successor))
    wait_status(away, later.SecretID, 200)
  end
end)

return test.run()
