--- What a newer Consul is sent. The expectations are what Nomad sends to the same stand-in.
local Consul = require("tests.lib.consul")
local StandIn = require("tests.lib.consul_stand_in")
local cluster = require("tests.lib.cluster")
local jobs = require("tests.lib.consul_jobs")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, task, wait_equal = cluster.block, cluster.task, jobs.wait_equal

local IDENTITY = 'aud = ["consul.io"]\nttl = "1h"'
local CONFIG = Consul.FINGERPRINT
  .. jobs.EAGER
  .. block(
    "consul",
    ('token = "%s"'):format(Consul.ROOT),
    block("service_identity", IDENTITY),
    block("task_identity", IDENTITY, "file = true")
  )

local SITE = [[
service {
  name = "site"
  port = "p"
  tags = ["a", "${NOMAD_ALLOC_INDEX}"]
  enable_tag_override = true
  meta { k = "${NOMAD_GROUP_NAME}" }
  tagged_addresses {
    wan   = "127.0.0.8"
    other = "127.0.0.9:99"
  }
  weights { passing = 5 }
  check {
    name = "page"
    type = "http"
    protocol = "https"
    path = "health?x=1"
    method = "POST"
    body = "hi"
    header { A = ["b", "c"] }
    tls_skip_verify = true
    tls_server_name = "n"
    initial_status = "warning"
    success_before_passing = 2
    failures_before_critical = 3
    failures_before_warning = 1
    interval = "90s"
    timeout = "1s"
  }
  check {
    name = "port"
    type = "tcp"
    interval = "1s"
    timeout = "1s"
  }
  check {
    name = "rpc"
    type = "grpc"
    grpc_service = "svc"
    grpc_use_tls = true
    interval = "1s"
    timeout = "1s"
  }
  SCRIPT
}]]

-- stylua: ignore
local REGISTERED = {
  Name = "site", Address = "127.0.0.1", Port = 8080, Tags = { "a", "0" }, EnableTagOverride = true,
  Meta = { k = "g", ["external-source"] = "nomad" },
  TaggedAddresses = { wan = { Address = "127.0.0.8", Port = 8080 }, other = { Address = "127.0.0.9", Port = 99 } },
  Weights = { Passing = 5, Warning = 1 },
  Checks = {
    { Name = "page", HTTP = "https://127.0.0.1:8080/health?x=1", Method = "POST", Body = "hi", Header = { A = { "b", "c" } },
      TLSSkipVerify = true, TLSServerName = "n", Status = "warning", SuccessBeforePassing = 2, FailuresBeforeCritical = 3,
      FailuresBeforeWarning = 1, Interval = "1m30s", Timeout = "1s" },
    { Name = "port", TCP = "127.0.0.1:8080", Interval = "1s", Timeout = "1s" },
    { Name = "rpc", GRPC = "127.0.0.1:8080/svc", GRPCUseTLS = true, Interval = "1s", Timeout = "1s" },
    { Name = "script", TTL = "32s", Timeout = "1s" },
  },
}

local function claims_of(jwt)
  local text = jwt:match("%.(.-)%."):gsub("[-_]", { ["-"] = "+", _ = "/" })
  return json.decode(require("core.crypto").from_base64(text .. ("="):rep(-#text % 4)))
end

local function identity(name, service, file)
  local zeros = { ChangeMode = "", ChangeSignal = "", Env = false, Filepath = "" }
  return tables.merge(
    zeros,
    { Name = name, ServiceName = service, File = file, Audience = { "consul.io" }, TTL = 3600e9 }
  )
end

local function constraint(attribute, range)
  return { LTarget = "${attr." .. attribute .. "}", Operand = "semver", RTarget = range }
end

test.case("services and tasks log in with their identities, and log out", function()
  local consul = StandIn.start({ acl = true })
  local agent = cluster.dev({ config = CONFIG })
  local attributes = agent:get("/v1/node/" .. agent.node_id).Attributes
  for name in pairs(attributes) do
    attributes[name] = name:find("consul%.") and attributes[name] or nil
  end
  test.equal(attributes, {
    ["consul.connect"] = "true",
    ["consul.datacenter"] = "dc1",
    ["consul.dns.port"] = "8600",
    ["consul.ft.namespaces"] = "false",
    ["consul.grpc"] = "8502",
    ["consul.server"] = "true",
    ["consul.sku"] = "oss",
    ["consul.version"] = "1.20.0",
    ["unique.consul.name"] = "consul",
  })

  consul.real:put("kv/colour", "blue")
  local script =
    "echo $CONSUL_TOKEN $CONSUL_HTTP_TOKEN $(cat secrets/consul_token) > $DIR/token; exec sleep 600"
  agent:run(
    cluster.job(
      "web",
      cluster.group(
        "g",
        block("network", block('port "p"', "static = 8080")),
        (SITE:gsub("SCRIPT", jobs.script("script", "true"))),
        task("t", script, "consul {}", jobs.service("worker"), jobs.template('{{ key "colour" }}')),
        task("plain")
      )
    )
  )
  local group = agent:get("/v1/job/web").TaskGroups[1]
  test.equal(
    group.Constraints,
    { constraint("consul.version", ">= 1.8.0"), constraint("nomad.version", ">= 1.7.0-a") }
  )
  test.equal(group.Services[1].Identity, identity("consul-service_site-p", "site", false))
  test.equal(group.Tasks[1].Services[1].Identity, identity("consul-service_t-worker-p", "worker", false))
  test.equal(
    { group.Tasks[1].Identities, group.Tasks[2].Identities },
    { { identity("consul_default", "", true) }, json.null }
  )

  local alloc = agent:wait_allocs("web", "running")[1]
  wait_equal(function()
    return { consul.real:checks("site").script, #consul.real:instances("worker"), #agent:lines("token") }
  end, { "passing", 1, 1 })
  local tokens = {}
  for secret, login in pairs(consul.logins) do
    local claims = claims_of(login.BearerToken)
    test.equal(
      { login.AuthMethod, claims.aud, claims.nomad_job_id },
      { "nomad-workloads", "consul.io", "web" }
    )
    test.equal(
      login.Meta.requested_by,
      claims.nomad_task and "nomad_task_t" or "nomad_service_" .. claims.nomad_service
    )
    tokens[claims.nomad_task or claims.nomad_service] = secret
  end
  test.equal(tables.keys(tokens), { "site", "t", "worker" })
  test.equal(agent:lines("token"), { (tokens.t .. " "):rep(2) .. tokens.t })
  test.equal(consul:seen("GET /v1/kv/colour")[1].token, tokens.t)
  local sent = tables.find(consul:seen("PUT /v1/agent/service/register"), "token", tokens.site).body
  sent.Check = nil
  for _, check in ipairs(sent.Checks) do
    test.contains(check.CheckID, "_nomad-check-")
    check.CheckID = nil
  end
  test.equal(sent, tables.merge(REGISTERED, { ID = ("_nomad-task-%s-group-g-site-p"):format(alloc.ID) }))

  if cluster.subject == "drover" then -- Nomad does not replace a token that is gone
    consul.real:api("DELETE", "acl/token/" .. consul:accessor(tokens.t))
    consul.real:put("kv/colour", "green")
    jobs.wait_rendered(agent, alloc, "green")
    consul.real:put("kv/colour", "red")
    jobs.wait_rendered(agent, alloc, "red")
  end
  agent:api("DELETE", "/v1/job/web")
  wait_equal(function()
    return { #consul:seen("POST /v1/acl/logout"), consul.real:get("agent/services") }
  end, { 3, {} })
end)

test.case("a restarted agent keeps its tokens, sends nothing again, and finishes logging out", function()
  cluster.only_drover("Nomad's requests after a restart vary")
  local consul = StandIn.start({ acl = true })
  local agent = cluster.single({ config = CONFIG })
  agent:run(jobs.of("web", jobs.service("site", jobs.script("well", "true")), task("t", nil, "consul {}")))
  wait_equal(function()
    return consul.real:checks("site")
  end, { well = "passing" })
  agent:wait_allocs("web", "running")
  agent:stop()
  consul.requests = {}
  agent:start()
  test.wait_for("the script to be reported", function()
    return consul:seen("PUT /v1/agent/check/update")[2]
  end)
  test.equal({ consul:seen("PUT /v1/agent/service"), consul:seen("POST") }, { {}, {} })

  local logout = consul.routes["POST /v1/acl/logout"]
  consul.routes["POST /v1/acl/logout"] = function()
    return 500, "No cluster leader"
  end
  agent:api("DELETE", "/v1/job/web")
  jobs.wait_log(agent, "POST /v1/acl/logout: status 500: No cluster leader")
  agent:wait_allocs("web", "complete")
  agent:stop()
  consul.requests, consul.routes["POST /v1/acl/logout"] = {}, logout
  agent:start()
  wait_equal(function()
    return { #consul:seen("POST /v1/acl/logout"), consul.real:instances("site") }
  end, { 2, {} })
end)

test.case("templates read peerings, partitions and exported services", function()
  local consul = StandIn.start()
  for path, value in pairs({
    peerings = { { ID = "2", Name = "b", State = "ACTIVE" }, { ID = "1", Name = "a", State = "PENDING" } },
    partitions = { { Name = "y" }, { Name = "x", Description = "first" } },
    ["imported-services"] = { { Service = "far", SourcePartition = "y" } },
    ["exported-services"] = { { Service = "db", Consumers = { Peers = { "a" } } } },
  }) do
    consul.routes["GET /v1/" .. path] = function()
      return 200, value
    end
  end
  local agent = cluster.dev({ config = Consul.FINGERPRINT .. jobs.EAGER })
  local text = "{{ range peerings }}{{ .Name }} {{ .PeeringState }};{{ end }} {{ range partitions }}{{ .Name }} {{ .Description }};{{ end }} "
    .. '{{ range exportedServices "x" }}{{ .Service }} {{ .Consumers.Peers }}{{ end }} '
    .. '{{ range importedServices "x" }}{{ .Service }} {{ .SourcePartition }}{{ end }}'
  agent:run(jobs.of("all", task("t", nil, jobs.template(text))))
  jobs.wait_rendered(
    agent,
    agent:wait_allocs("all", "running")[1],
    "b ACTIVE;a PENDING; x first;y ; db [a] far y"
  )
  test.contains(consul:seen("GET /v1/exported-services")[1].target, "partition=x")
end)

--- Makes the stand-in keep auth methods and binding rules, and returns them.
local function keep_methods(consul)
  local kept = { ["auth-method"] = json.array(), ["binding-rule"] = json.array() }
  for kind, list in pairs(kept) do
    consul.routes[("GET /v1/acl/%ss"):format(kind)] = function()
      return 200, list
    end
    consul.routes["PUT /v1/acl/" .. kind] = function(noted)
      local made = tables.merge(noted.body, { ID = noted.body.Name or noted.body.BindType })
      table.insert(list, made)
      consul.routes[("DELETE /v1/acl/%s/%s"):format(kind, made.ID)] = function()
        return 200, table.remove(list) ~= nil
      end
      return 200, made
    end
  end
  return kept
end

local function without_zeros(value)
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = item ~= "" and item ~= 0 and item ~= json.null and without_zeros(item) or nil
  end
  return value
end

test.case("setup consul makes what Nomad's makes, once, and removes it", function()
  local consul = StandIn.start({ acl = true })
  local kept = keep_methods(consul)
  local function setup(program, flags, options)
    local command = tables.extend({ program, "setup", "consul" }, flags)
    consul.requests = {}
    local result = assert(
      require("process").run(command, tables.merge({ env = { CONSUL_HTTP_TOKEN = Consul.ROOT } }, options))
    )
    return result,
      tables.map(consul:seen("PUT"), function(noted)
        return { noted.line, without_zeros(noted.body) }
      end)
  end
  local flags = { "-y", "-jwks-url=http://127.0.0.1:4646/keys" }
  local _, expected = setup(test.need("nomad"), flags)
  test.equal({ #expected, setup(cluster.DROVER, { "-y", "-destroy" }).code }, { 5, 0 })
  test.equal(
    { kept, consul.real:get("acl/roles"), #consul.real:get("acl/policies") },
    { { ["auth-method"] = {}, ["binding-rule"] = {} }, {}, 1 }
  )

  local result, sent = setup(cluster.DROVER, {}, { stdin = "y\nn\n" })
  test.equal({ result.code, sent }, { 1, {} })
  result, sent = setup(cluster.DROVER, flags)
  test.equal({ result.code, sent }, { 0, expected })
  result, sent = setup(cluster.DROVER, flags)
  test.equal({ result.code, sent }, { 0, {} })
  test.contains(
    setup(cluster.DROVER, flags, { env = { CONSUL_HTTP_TOKEN = "wrong" } }).stderr,
    "ACL not found"
  )
end)

return test.run()
