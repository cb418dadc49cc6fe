--- A Consul that refuses, babbles or changes its keys; and what many tasks ask of one.
local Consul = require("tests.lib.consul")
local Pki = require("tests.lib.pki")
local StandIn = require("tests.lib.consul_stand_in")
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local jobs = require("tests.lib.consul_jobs")
local sys = require("core.sys")
local test = require("tests.lib.test")

local block, task, wait_equal = cluster.block, cluster.task, jobs.wait_equal

local AGENT_RULES = [[
agent_prefix "" { policy = "read" }
node_prefix "" { policy = "write" }
service_prefix "" { policy = "write" }]]

test.case("an agent looks for Consul only if it is told of one", function()
  cluster.only_drover("Nomad always looks")
  local consul, agent = StandIn.start(), cluster.single()
  agent:stop()
  agent:write(
    "offline.hcl",
    Consul.FINGERPRINT .. block("client", 'options = { "driver.denylist" = "docker,podman" }')
  )
  agent:start():wait_ready()
  agent:run(cluster.job("reader", cluster.group("g", task("t", nil, jobs.template('{{ key "a" }}')))))
  jobs.wait_event(agent, "reader", "the agent's configuration has no consul block")
  test.equal(consul.requests, {})

  agent:stop()
  agent.env.CONSUL_HTTP_ADDR = "http://" .. consul.real.address
  agent:start():wait_ready()
  wait_equal(function()
    return {
      #consul.real:instances("nomad"),
      agent:get("/v1/node/" .. agent.node_id).Attributes["consul.version"],
    }
  end, { 3, "1.7.3" })
  agent:stop()
  test.equal(consul.real:get("agent/services"), {})

  agent.env.CONSUL_HTTP_ADDR = "ftp://127.0.0.1"
  test.equal(agent:spawn().process:wait(), 1)
  test.contains(agent:log(), 'consul.address: "ftp://127.0.0.1" is not')
end)

test.case("a wrong token or a malformed reply is named, and tried again with back-off", function()
  cluster.only_drover("Nomad fails the task")
  local consul, times = StandIn.start({ acl = true }), {}
  local login = consul.routes["POST /v1/acl/login"]
  consul.routes["POST /v1/acl/login"] = function()
    table.insert(times, sys.steady())
    return 200, #times % 2 == 0 and "<html>" or { SecretID = 7 }
  end
  consul.routes["GET /v1/kv/colour"] = function()
    return 200, { { Key = 1 } }
  end
  consul.real:put("kv/colour", "blue")
  local function config(token)
    local identity = block("task_identity", 'aud = ["consul.io"]', 'ttl = "1h"')
    return Consul.FINGERPRINT .. jobs.EAGER .. block("consul", ('token = "%s"'):format(token), identity)
  end
  local agent = cluster.dev({ config = config("wrong") })
  jobs.wait_log(agent, "GET /v1/agent/services: status 403: ACL not found")
  agent:configure(config(consul.real:grant('agent_prefix "" { policy = "read" }').SecretID))
  agent:signal("SIGHUP")
  agent:run(jobs.of("web", jobs.service("site"), task("t")))
  agent:run(jobs.of("reader", task("t", nil, "consul {}", jobs.template('{{ key "colour" }}'))))
  jobs.wait_event(
    agent,
    "web",
    'cannot register the service "site": Consul: PUT /v1/agent/service/register: status 403'
  )
  jobs.wait_event(agent, "reader", "POST /v1/acl/login: a malformed reply")
  test.wait_for("five logins", function()
    return times[5]
  end)
  assert(times[5] - times[4] >= duration.SECOND, "the pauses do not grow")

  consul.routes["POST /v1/acl/login"] = login
  agent:configure(config(Consul.ROOT))
  agent:signal("SIGHUP")
  jobs.wait_event(agent, "reader", "GET /v1/kv/colour: a malformed reply")
  consul.routes["GET /v1/kv/colour"] = nil
  jobs.wait_rendered(agent, agent:wait_allocs("reader", "running")[1], "blue")
  wait_equal(function()
    return #consul.real:instances("site")
  end, 1)
  jobs.undisturbed(agent, "web")
  assert(not agent:log():find("needs a restart", 1, true))
end)

test.case("a service that Consul cannot hold, or could not remove, leaves nothing behind", function()
  cluster.only_drover("the messages are drover's, and Nomad ignores the namespace")
  local consul = Consul.start()
  local agent = cluster.dev({ config = Consul.FINGERPRINT })
  agent:run(
    cluster.job("dots", cluster.group("a/../b", Consul.OLD, block("service", 'name = "dots"'), task("t")))
  )
  jobs.wait_event(agent, "dots", "Consul could not remove one with the ID")
  test.equal(consul:instances("dots"), {})

  agent:run(jobs.of("spaced", block("consul", 'namespace = "other"'), jobs.service("spaced"), task("t")))
  jobs.wait_event(agent, "spaced", "status 400")
  agent:api("DELETE", "/v1/job/spaced")
  jobs.wait_log(agent, "Consul's services are up to date again")
end)

test.case("the authority, the certificates and the token are replaced under load", function()
  cluster.only_drover("Nomad does not reload Consul's certificates")
  local directory, consul = test.directory(), Consul.start({ acl = true, pki = Pki.new() })
  local function install(extra)
    local pki = consul.options.pki
    local cert, key = pki:pair("cli")
    local lines = { "ssl = true", ('token = "%s"'):format(consul:grant(AGENT_RULES).SecretID), extra }
    for name, path in pairs({ ca_file = pki.ca, cert_file = cert, key_file = key }) do
      assert(files.replace(directory .. "/" .. name, assert(files.read(path))))
      lines[#lines + 1] = ('%s = "%s/%s"'):format(name, directory, name)
    end
    local readers =
      consul:put("acl/policy", { Name = sys.uuid(), Rules = 'key_prefix "" { policy = "read" }' })
    consul:put("acl/token/00000000-0000-0000-0000-000000000002", { Policies = { { ID = readers.ID } } })
    return Consul.FINGERPRINT .. jobs.EAGER .. block("consul", table.unpack(lines))
  end
  local agent = cluster.dev({ config = install() })
  consul:put("kv/round", "0")
  agent:run(
    jobs.of(
      "web",
      jobs.service("site", jobs.script("well", "true")),
      task("t", nil, jobs.template('{{ key "round" }}'))
    )
  )
  local alloc, round = agent:wait_allocs("web", "running")[1], 0
  local load <close> = async.spawn(function()
    while true do
      round = round + 1
      agent:run(jobs.of("busy", jobs.service("busy", ('tags = ["%d"]'):format(round)), task("t")))
      async.try(consul.put, consul, "kv/round", tostring(round))
      async.sleep(100 * duration.MILLISECOND)
    end
  end)
  local function carries_on()
    local since = round
    test.wait_for("fresh registrations and templates", function()
      local rendered = agent:http("GET", ("/v1/client/fs/cat/%s?path=t/local/out"):format(alloc.ID)).body
      local tagged = consul:instances("busy")[1].Tags[1]
      return tonumber(rendered) > since
        and tonumber(tagged) > since
        and consul:checks("site").well == "passing"
    end)
  end
  carries_on()

  local pki = Pki.new()
  consul:stop()
  consul:launch({ acl = true, pki = pki })
  agent:configure(install('client_service_name = "other"'))
  agent:signal("SIGHUP")
  carries_on()
  jobs.wait_log(agent, "consul.client_service_name")

  agent:configure(block("consul", "ssl = true", 'token = "wrong"', 'ca_file = "/no/such.pem"'))
  agent:signal("SIGHUP")
  jobs.wait_log(agent, "/no/such.pem")
  carries_on()
  assert(not load.done)
  jobs.undisturbed(agent, "web")
  jobs.undisturbed(agent, "busy")
end)

test.case("a thousand tasks that watch one key hold one watch", function()
  cluster.only_drover("Nomad holds one for each")
  local consul = StandIn.start()
  local agent = cluster.dev({
    config = 'log_level = "warn"\n'
      .. block("client", "memory_total_mb = 100000", "disk_total_mb = 1000000", "gc_max_allocs = 2000"),
  })
  -- The second template keeps them from starting.
  local templates = jobs.template('{{ key "a" }}')
    .. jobs.template('{{ if key "a" }}{{ key "never" }}{{ end }}', "later")
  local tasks = {}
  for number = 1, 25 do
    tasks[number] = task("t" .. number, nil, block("resources", "cpu = 1", "memory = 10"), templates)
  end
  agent:run(cluster.job("many", cluster.group("g", "count = 40", table.unpack(tasks))))
  local function count(path)
    local found = 0
    for _, id in ipairs(fs.list(agent.data_dir .. "/alloc")) do
      for number in ipairs(tasks) do
        found = found + (fs.stat(("%s/alloc/%s/t%d/%s"):format(agent.data_dir, id, number, path)) and 1 or 0)
      end
    end
    return found
  end
  test.wait_for("the tasks to wait", function()
    return count("secrets/api.sock") == 1000
  end, 180)
  consul.real:put("kv/a", "1")
  test.wait_for("their files", function()
    return count("local/out") == 1000
  end, 180)
  local asked = #consul:seen("GET /v1/kv/a")
  assert(asked <= 4, asked .. " requests for the key")
end, 400)

return test.run()
