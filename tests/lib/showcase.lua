--- A small cluster that looks like a real one, with things that work and things that do not, for screenshots.
local cluster = require("tests.lib.cluster")
local test = require("tests.lib.test")

local block, group, job = cluster.block, cluster.group, cluster.job

local NODES = { "fra-app-1", "fra-app-2", "ams-app-1", "ams-app-2" }
local SERVE = [[while :; do echo "$(date -u +%T) GET /health 200"; sleep 2; done]]
local QUICKLY = 'min_healthy_time = "100ms"'

local function task(name, script, cpu, memory, ...)
  return cluster.task(name, script, block("resources", "cpu = " .. cpu, "memory = " .. memory), ...)
end

local function service(name, count, cpu, memory, ...)
  local update = block("update", "max_parallel = 9", QUICKLY)
  return job(name, update, group(name, "count = " .. count, task("server", SERVE, cpu, memory)), ...)
end

local function storefront(release)
  return job(
    "storefront",
    block("meta", 'team = "web"', ('release = "%s"'):format(release)),
    block("ui", 'description = "The shop that customers see."'),
    group(
      "web",
      "count = 6",
      block("update", "canary = 2", "max_parallel = 6", "auto_revert = true", QUICKLY),
      block("network", 'port "http" {}'),
      block("service", 'name = "storefront"', 'provider = "nomad"', 'port = "http"', 'tags = ["public"]'),
      task("server", SERVE, 400, 384, block("env", ('RELEASE = "%s"'):format(release)))
    ),
    group("cache", "count = 2", block("update", "max_parallel = 2", QUICKLY), task("redis", SERVE, 200, 512))
  )
end

local function batch(name, script, ...)
  local once = block("restart", "attempts = 0") .. block("reschedule", "attempts = 0", "unlimited = false")
  return job(name, 'type = "batch"', group("run", once, task("run", script, 100, 64)), ...)
end

--- Starts it, and returns its server.
return function()
  local server = cluster.server({
    name = "fra-server-1",
    acl = true,
    config = block("server", "snapshots { enabled = true }"),
  })
  for _, name in ipairs(NODES) do
    local config = ('datacenter = "%s"\nacl { enabled = true }'):format(name:match("^%a+"))
    cluster.client(server, { name = name, config = config })
  end
  local limits = { CPU = 4000, MemoryMB = 1200, Cores = -1, Storage = { HostVolumesMB = 102400 } }
  server:put("/v1/quota", { Name = "data-team", Limits = { { Region = "global", RegionLimit = limits } } })
  server:put("/v1/namespace", { Name = "data", Quota = "data-team" })
  for _, text in ipairs({
    storefront("2.13.0"),
    service("checkout", 4, 500, 512),
    service("payments", 3, 300, 256),
    service("postgres", 1, 1000, 1024, 'namespace = "data"'),
    job("node-exporter", 'type = "system"', group("metrics", task("exporter", SERVE, 50, 32))),
    batch("nightly-backup", "echo done", block("periodic", 'crons = ["0 3 * * *"]'), 'namespace = "data"'),
    batch("resize-image", "sleep 1", block("parameterized", 'meta_required = ["width"]')),
    batch("import-prices", "echo 'no such file' >&2; exit 2"),
    service("search-index", 2, 500, 6144),
  }) do
    server:run(text)
  end
  for _, width in ipairs({ "320", "1280" }) do
    server:put("/v1/job/resize-image/dispatch", { Meta = { width = width } })
  end
  test.wait_for("the first release", function()
    return server:get("/v1/job/storefront/deployment").Status == "successful"
  end)
  server:run(storefront("2.14.0"))
  test.wait_for("its canaries", function()
    local deployment = server:get("/v1/job/storefront/deployment")
    return deployment.JobVersion == 1 and deployment.TaskGroups.web.HealthyAllocs == 2
  end)
  require("tests.lib.showcase_extras")(server)
  return server
end
