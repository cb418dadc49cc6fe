--- Adds to the cluster of tests/lib/showcase.lua what the pages other than those of jobs show.
local cluster = require("tests.lib.cluster")
local scripts = require("tests.lib.scripts")
local volumes = require("tests.lib.volumes")

local block = cluster.block

local POLICIES = {
  deploy = { "Runs jobs, and reads their logs.", 'namespace "default" {\n  policy = "write"\n}\n' },
  observe = { "Reads everything.", 'namespace "*" {\n  policy = "read"\n}\n\nnode {\n  policy = "read"\n}\n' },
}

local VARIABLES = {
  ["nomad/jobs/storefront"] = { session_key = "3f9c1e7a5b", database_url = "postgres://shop@db:5432/shop" },
  ["nomad/jobs/payments"] = { api_key = "pk_7c2d" },
  ["shared/tls/wildcard"] = { certificate = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----" },
}

local SHIPPER = [[
printf '{"buffer": 4096}\n' > local/config.json
while :; do
  printf '%s \033[32mINFO\033[0m  shipped %d records to s3://audit/eu\n' "$(date -u +%FT%TZ)" $((i * 37 % 900))
  [ $((i % 7)) = 3 ] && printf '%s \033[33mWARN\033[0m  the upstream is slow, retrying\n' "$(date -u +%FT%TZ)"
  i=$((i + 1)); [ $i -gt 40 ] && sleep 1
done]]

local BROKEN_HOOK = [[
  validate_job = function(job)
    assert(job.Meta.cost_centre:match("^%d+$"))
  end,]]

return function(server)
  for name, policy in pairs(POLICIES) do
    server:put("/v1/acl/policy/" .. name, { Name = name, Description = policy[1], Rules = policy[2] })
  end
  local both = { { Name = "deploy" }, { Name = "observe" } }
  server:put("/v1/acl/role", { Name = "on-call", Description = "Whoever has the pager.", Policies = both })
  server:put("/v1/acl/token", { Name = "ci", Type = "client", Policies = { "deploy" }, ExpirationTTL = "8h" })
  server:put("/v1/acl/token", { Name = "maria", Type = "client", Roles = { { Name = "on-call" } } })
  for path, items in pairs(VARIABLES) do
    server:put("/v1/var/" .. path, { Items = items })
  end
  server:put("/v1/node/pools", { Name = "gpu", Description = "Machines for training." })
  volumes.create(server, "uploads", "mkdir")

  server:cli({ "sink", "register", "-file", "events.ndjson", "archive" })
  server:cli({ "sink", "register", "-url", server.address .. "/nowhere", "-topic", "Job", "audit" })
  for _, name in ipairs({ "limit-resources", "spread-by-default" }) do
    scripts.apply(server, assert(require("util.files").read("examples/scripts/" .. name .. ".lua")))
  end
  local summary = 'summary = "Checks that a job names who pays for it.",'
  scripts.apply(server, scripts.text("cost-centre", summary, BROKEN_HOOK), "-warn-only")

  local check = block("check", 'name = "listens"', 'type = "tcp"', 'interval = "5s"', 'timeout = "1s"')
  server:run(
    cluster.job(
      "log-shipper",
      cluster.group(
        "ship",
        block("network", 'port "admin" {}'),
        block("service", 'name = "shipper"', 'provider = "nomad"', 'port = "admin"', check),
        cluster.task("prepare", "true", block("lifecycle", 'hook = "prestart"')),
        cluster.task("shipper", "i=0; " .. SHIPPER)
      )
    )
  )
  server:wait_allocs("log-shipper", "running")
end
