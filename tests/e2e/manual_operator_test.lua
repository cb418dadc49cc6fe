--- The commands of the manual's pages about setting up and looking after a cluster.
local Reader = require("tests.lib.reader")
local cluster = require("tests.lib.cluster")
local events = require("tests.lib.events")
local faults = require("tests.lib.faults")
local files = require("util.files")
local json = require("json")
local manual = require("tests.lib.manual")
local scripts = require("tests.lib.scripts")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local READY = "node registration complete"

test.case("an agent starts from the configuration that is shown", function()
  local page = Reader.open("docs/configuration.md", "Configuring an agent")
  local config, here = manual.example("docs/configuration.md", "Configuring an agent", "hcl"), page.directory
  page:shell("mkdir drover.d")
  page:write("drover.d/drover.hcl", manual.fill(config, { ["/var/lib"] = here }))
  test.contains(page:run("config validate", { ["/etc"] = here }), "valid")
  local host = faults.new_host()
  page.launcher = host.launcher
  page:start("drover agent", { ["/etc"] = here }):expect(READY)
  test.contains(page:shell(("drover node status -address http://%s:4646"):format(host.ip)), "ready")
end)

test.case("a service is found through DNS", function()
  local page = Reader.open("docs/dns.md", "DNS for services")
  page:start("agent -dev"):expect(READY)
  page:run("job run")
  local port = page:shell("drover service info -t '{{(index . 0).Port}}' web"):match("%d+")
  assert(page:run("dig"):find("\nweb.service.drover.%s+%d+%s+IN%s+SRV%s+%d+ %d+ " .. port))
end)

test.case("the certificates serve an agent and its caller", function()
  local page = Reader.open("docs/tls.md", "Setting it up")
  for _, words in ipairs({ "ca create", "-server", "-client", "-cli" }) do
    page:run(words)
  end
  local function pem(name)
    return ("%s/%s.pem"):format(page.directory, name)
  end
  local config = manual.example("docs/tls.md", "Setting it up", "hcl")
  local server = cluster.server({
    config = manual.fill(config, { ["/etc/drover.d"] = page.directory }),
    tls = {
      ca_cert = pem("nomad-agent-ca"),
      client_cert = pem("global-cli-nomad"),
      client_key = pem("global-cli-nomad-key"),
      tls_server_name = "server.global.nomad",
    },
  })
  test.contains(server:cli({ "server", "members" }).stdout, "alive")
  assert(files.read(pem("global-client-nomad")))
end)

test.case("access control is set up, and a node is introduced", function()
  cluster.only_drover()
  local server = cluster.server({ config = manual.example("docs/acl.md", "Access control", "hcl") })
  local page = Reader.open("docs/acl.md", "Access control", server)
  server.token = page:run("acl bootstrap"):match("Secret ID += (%S+)")
  page:run("export", { ["..."] = server.token })
  page:write("deploy.hcl", manual.example("docs/acl.md", "Policies", "hcl"))
  page:run("policy apply")
  page:run("role create")
  local secret = page:run("token create"):match("Secret ID += (%S+)")
  test.equal(json.decode(server:as(secret, "GET", "/v1/acl/token/self").body).ExpirationTTL, "8h0m0s")
  test.equal(server:as(secret, "GET", "/v1/nodes").status, 200)
  test.equal(server:as(secret, "GET", "/v1/acl/tokens").status, 403)

  page = Reader.open("docs/identity.md", "Introducing nodes", server)
  local token = page:run("node intro create"):match("eyJ[%w_.-]+")
  local claims = require("tests.lib.identity").verified(server, token)
  test.equal({ claims.nomad_node_name, claims.nomad_node_pool }, { "gpu1", "gpu" })
end)

test.case("a server's keys, scheduler and quotas are changed", function()
  cluster.only_drover()
  local old = "b2xkIG9sZCBvbGQgb2xkIG9sZCBvbGQgb2xkIG9sZCE="
  local server = cluster.server({ config = block("server", ('encrypt = "%s"'):format(old)) })

  local page = Reader.open("docs/cluster.md", "Gossip", server)
  local new = page:shell("drover operator gossip keyring generate"):match("%S+")
  page:run("install", { NEW = new })
  page:run("use", { NEW = new })
  page:run("remove", { OLD = old })
  test.equal(tables.keys(server:get("/v1/agent/keyring/list").Keys), { new })

  page = Reader.open("docs/keyring.md", "Keyring", server)
  local function key(state)
    return tables.find(server:get("/v1/operator/keyring/keys"), "State", state)
  end
  server:put("/v1/var/db", { Items = { password = "sesame" } })
  local first = key("active").KeyID
  test.contains(page:run("keyring list"), first:sub(1, 8))
  page:run("-prepublish")
  test.equal({ key("active").KeyID, key("prepublished") ~= nil }, { first, true })
  page:run("-now -full")
  test.wait_for("the old key to be out of use", function()
    return not key("rekeying")
  end)
  page:run("keyring remove", { KEY_ID = first })
  test.equal(tables.find(server:get("/v1/operator/keyring/keys"), "KeyID", first), nil)
  test.equal(server:get("/v1/var/db").Items, { password = "sesame" })

  page = Reader.open("docs/scheduler-settings.md", "The scheduler's settings", server)
  test.contains(page:run("get-config"), "binpack")
  page:run("set-config")
  local config = server:get("/v1/operator/scheduler/configuration").SchedulerConfig
  test.equal(
    { config.SchedulerAlgorithm, config.PreemptionConfig.ServiceSchedulerEnabled },
    { "spread", true }
  )

  page = Reader.open("docs/quotas.md", "Quotas", server)
  page:run("quota apply")
  page:run("namespace apply")
  test.equal(server:get("/v1/namespace/web").Quota, "team")
  test.contains(page:run("quota status"), "0 / 2000")
end)

test.case("events are streamed, and sinks deliver them", function()
  cluster.only_drover()
  local agent = cluster.single()

  local page = Reader.open("docs/events.md", "Events", agent)
  for _, words in ipairs({ "event stream", "curl" }) do
    local stream = page:start(words, words == "curl" and { ["127.0.0.1"] = agent.ip } or {})
    stream:expect("JobRegistered", function()
      agent:api("DELETE", "/v1/job/idle?purge=true")
      agent:put("/v1/jobs", servers.idle_job("idle"))
    end)
    agent:run(job("web", ('meta { read_by = "%s" }'):format(words), task("t")))
    stream:expect("AllocationUpdated")
    stream:stop()
  end

  page = Reader.open("docs/sinks.md", "Sinks", agent)
  local audit, chat = events.webhook(), scripts.service()
  local source = manual.example("docs/sinks.md", "Scripts", "lua")
  scripts.apply(
    agent,
    manual.fill(source, { ["https://chat.example.com"] = chat.origin }),
    "-grant",
    chat.origin
  )
  agent:put("/v1/namespace", { Name = "prod" })
  page:run("-url", { ["https://audit.example.com/drover"] = audit.url })
  page:run("-file")
  page:run("-script")
  local once = block("restart", "attempts = 0")
  agent:run(job("doomed", 'namespace = "prod"', 'type = "batch"', group("g", once, task("t", "false"))))
  audit:wait({ Type = "JobRegistered", Key = "doomed" })
  test.wait_for("the alert", function()
    return chat.requests[1].body == "doomed.g[0] has failed"
  end)
  test.wait_for("the archive", function()
    return assert(files.read(agent.data_dir .. "/server/sinks/events.ndjson")):find("doomed")
  end)
  assert(page:run("sink list"):find("alerts.*archive.*audit"))
  test.contains(page:run("sink info"), "127.0.0.1")
  page:run("sink deregister")
  test.equal(#agent:get("/v1/event/sinks"), 2)
end)

return test.run()
