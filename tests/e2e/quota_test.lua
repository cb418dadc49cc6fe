--- Quotas through the API and both command lines. tests/unit/quota_test.lua has each limit on allocations.
local async = require("async")
local cluster = require("tests.lib.cluster")
local events = require("tests.lib.events")
local files = require("util.files")
local json = require("json")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")
local volumes = require("tests.lib.volumes")

local PAID = "quotas are in Nomad's paid edition only"
local TEAM = assert(files.read("examples/quotas/team.hcl"))

local function job(namespace, name, count)
  local group = cluster.group("g", "count = " .. count, cluster.task("t"))
  return cluster.job(name, ('namespace = "%s"'):format(namespace), group)
end

local function used(agent)
  return select(2, next(agent:get("/v1/quota/usage/team").Used)).RegionLimit
end

local function live(agent)
  return tables.filter(agent:get("/v1/allocations?namespace=*"), function(alloc)
    return alloc.DesiredStatus == "run"
  end)
end

test.case("namespaces that race for one quota share it exactly, across a change of leader", function()
  cluster.only_drover(PAID)
  local all = cluster.servers(3)
  cluster.client(all)
  local leader = cluster.leader(all)
  local agent = servers.without(all, leader)[1]
  agent:cli({ "quota", "apply", "-" }, { stdin = TEAM })
  test.contains(
    agent:cli({ "namespace", "apply", "-quota", "none", "a" }, { code = 1 }).stderr,
    "non-existent quota"
  )
  for _, namespace in ipairs({ "a", "b" }) do
    agent:cli({ "namespace", "apply", "-quota", "team", namespace })
  end
  local plan = agent:cli({ "job", "plan", "-" }, { stdin = job("a", "big", 5), code = 1 }).stdout
  test.contains(plan, 'Quota limit hit "memory exhausted (160 needed > 128 limit)"')
  test.equal(used(agent).MemoryMB, 0)

  async.all(tables.map({ "a", "b" }, function(namespace)
    return function()
      agent:run(job(namespace, "web", 3))
    end
  end))
  local blocked = test.wait_for("one of them to be blocked", function()
    return tables.find(agent:get("/v1/evaluations?namespace=*"), "Status", "blocked")
  end)
  test.equal(agent:get(("/v1/evaluation/%s"):format(blocked.ID)).QuotaLimitReached, "team")
  test.equal({ #live(agent), used(agent).MemoryMB }, { 4, 128 })
  agent:run(job("default", "free", 2))
  agent:wait_allocs("free", "running", 2)

  leader:kill()
  cluster.leader(all)
  local status = agent:cli({ "job", "status", "-namespace", blocked.Namespace, "web" }).stdout
  test.contains(status, 'Quota limit hit "memory exhausted (160 needed > 128 limit)"')
  assert(not status:find("No nodes"), status)
  local why = agent:cli(
    { "job", "why", "-namespace", blocked.Namespace, "web" },
    { code = false, program = cluster.DROVER }
  )
  test.contains(why.stdout, "memory exhausted (160 needed > 128 limit)")
  test.contains(agent:cli({ "namespace", "status", "a" }).stdout, "80 / 2000  0 / 0       128 / 128")
  agent:cli({ "job", "stop", "-detach", "-namespace", blocked.Namespace == "a" and "b" or "a", "web" })
  agent.client.namespace = blocked.Namespace
  agent:wait_allocs("web", "running", 3)
  test.equal({ #live(agent), used(agent).MemoryMB }, { 5, 96 })
  servers.wait_identical(servers.without(all, leader))
end)

test.case("storage, rights, events, search, metrics and the commands", function()
  cluster.only_drover(PAID)
  local agent = cluster.dev({ acl = true })
  local inbox = events.stream(agent, { Topic = { "Quota" } })
  for _, program in ipairs({ cluster.DROVER, test.need("nomad") }) do
    local function quota(...)
      return agent:cli({ "quota", ... }, { program = program }).stdout
    end
    quota("init")
    quota("init", "-json")
    quota("apply", "-json", "spec.json")
    test.contains(quota("apply", "spec.hcl"), 'Successfully applied quota specification "default-quota"!')
    test.contains(quota("list"), "default-quota  Limit the shared default namespace")
    test.contains(
      quota("status", "def"),
      "global  0 / 2500   0 / inf     0 / 1000      0 / 1000          0 / 1000\n"
    )
    test.contains(quota("status", "def"), "global  nvidia/gpu/1080ti  0 / 1")
    local shown = json.decode(quota("inspect", "default-quota"))
    test.equal(shown.Usages.global.Used[shown.Spec.Limits[1].Hash].RegionLimit.CPU, 0)
    test.contains(quota("delete", "default-quota"), 'Successfully deleted quota "default-quota"!')
    os.remove(agent.directory .. "/spec.hcl")
    os.remove(agent.directory .. "/spec.json")
  end
  inbox:wait({ Type = "QuotaSpecUpserted", Key = "default-quota" })
  inbox:wait({ Type = "QuotaSpecDeleted", Key = "default-quota" })

  local function put_variable(path)
    return agent:http("PUT", "/v1/var/" .. path, { Items = { a = ("x"):rep(60000) } })
  end
  test.equal(put_variable("v0").status, 200)
  agent:cli({ "quota", "apply", "-" }, { stdin = TEAM })
  agent:put("/v1/quota/other", { Name = "other" })
  agent:cli({ "namespace", "apply", "-quota", "team", "default" })
  for number = 1, 16 do
    test.equal(put_variable("v" .. number).status, 200)
  end
  local refusal = put_variable("last")
  test.equal(refusal.status, 400)
  test.contains(refusal.body, 'quota "team" exceeded: variables exhausted (2 MiB needed > 1 MiB limit)')
  test.equal(put_variable("v1").status, 200, "one that does not grow")
  agent:cli({ "var", "purge", "v0" })
  test.equal(put_variable("last").status, 200)

  local first = volumes.create(agent, "first", "mkdir", 'capacity_max = "6GiB"')
  local second = { stdin = volumes.spec("second", "mkdir", 'capacity_min = "5GiB"'), code = 1 }
  test.contains(agent:cli({ "volume", "create", "-" }, second).stderr, "(11264 MiB needed > 10240 MiB limit)")
  test.equal(used(agent).Storage, { VariablesMB = 1, HostVolumesMB = 6144 })
  local gauge = tables.find(
    agent:get("/v1/metrics").Gauges,
    "Name",
    "nomad.nomad.quota.utilization.storage.host_volumes_mb"
  )
  test.equal({ gauge.Value, gauge.Labels.quota_name, gauge.Labels.namespace }, { 6144, "team", "default" })
  agent:cli({ "volume", "delete", "-type", "host", first.ID })
  test.equal(used(agent).Storage.HostVolumesMB, 0)

  local function listed(rules)
    local token = agent:grant(rules)
    local names = tables.map(json.decode(agent:as(token, "GET", "/v1/quota-usages").body), function(usage)
      return usage.Name
    end)
    return {
      names,
      agent:as(token, "GET", "/v1/quota/team").status,
      agent:as(token, "GET", "/v1/quota/other").status,
    }
  end
  test.equal(listed('quota { policy = "read" }'), { { "other", "team" }, 200, 200 })
  test.equal(listed('namespace "default" { policy = "read" }'), { { "team" }, 200, 403 })
  test.equal(listed('namespace "elsewhere" { policy = "write" }'), { {}, 403, 403 })
  test.equal(agent:put("/v1/search", { Prefix = "te", Context = "quotas" }).Matches.quotas, { "team" })
end)

return test.run()
