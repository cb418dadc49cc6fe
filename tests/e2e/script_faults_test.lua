-- Each mistake in each hook is contained, while other requests are served and the leader stays.
local api = require("scripting.declaration")
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local scripts = require("tests.lib.scripts")
local servers = require("tests.lib.servers")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local FIELDS = { on_event = 'topics = { "Job" },', on_timer = 'every = "1s",' }

--- A service with one canary, whose version is its memory.
local function canaried(id, memory)
  local body = servers.idle_job(id)
  local group = body.Job.TaskGroups[1]
  group.Count, group.Update = 1, { Canary = 1, MinHealthyTime = duration.MILLISECOND }
  group.Tasks[1].Config, group.Tasks[1].Resources =
    { command = "sleep", args = { "600" } }, { CPU = 10, MemoryMB = memory }
  return body
end

test.case("every mistake in every hook, all at once", function()
  cluster.only_drover("Nomad has no scripts")
  local all = cluster.servers(3)
  local leader = cluster.leader(all)
  cluster.client(all)
  local term = leader:get("/v1/agent/self").stats.raft.term

  -- With no namespace of its own, a validator that fails would refuse the jobs that show the other hooks.
  leader:put("/v1/namespace/closed", { Name = "closed" })
  local expected = {}
  local function apply(name, hook, mistake, terms)
    local source = scripts.text(name, FIELDS[hook] or "", ("%s = function() %s end"):format(hook, mistake[1]))
    local limit = mistake[2] == "time" and 30 * duration.MILLISECOND or 5 * duration.SECOND
    leader:put("/v1/scripts", tables.merge({ Source = source, TimeLimit = limit, MemoryMB = 8 }, terms))
    expected[name] = { hook = hook, kind = mistake[2], text = mistake[3] }
  end
  for number, mistake in ipairs(scripts.MISTAKES) do
    for _, hook in ipairs(api.hooks) do
      local name = hook.name:gsub("_", "-") .. "-" .. number
      apply(name, hook.name, mistake, { Namespaces = { "default" }, FailOpen = true })
      if hook.name == "deliver_events" then
        leader:put(
          "/v1/event/sinks",
          { Sink = { Name = name, Type = "script", Script = name, Topics = { "Job" } } }
        )
      end
    end
    apply("strict-" .. number, "validate_job", mistake, { Namespaces = { "closed" } })
  end

  local served, slowest = 0, 0
  local other <close> = assert(require("sdk").connect({ address = leader.address }))
  local bystander = async.spawn(function()
    while true do
      local began = sys.steady()
      assert(other.Namespace.UpsertNamespaces({ Name = "busy", Description = tostring(served) }))
      served, slowest = served + 1, math.max(slowest, sys.steady() - began)
      async.sleep(20 * duration.MILLISECOND)
    end
  end)

  local refusal = leader:http("PUT", "/v1/jobs?namespace=closed", servers.idle_job("web"))
  test.contains(refusal.body, "5 errors occurred")
  test.contains(
    refusal.body,
    'script "strict-1" failed: it used up its 30ms of processor time, at strict-1:4'
  )
  test.contains(leader:put("/v1/jobs", canaried("web", 10)).Warnings, "10 warnings")
  leader:wait_allocs("web", "running")
  leader:put("/v1/jobs", canaried("web", 11))
  local deployment = scripts.deployment(leader, "web")
  test.wait_for("a healthy canary", function()
    return leader:get("/v1/deployment/" .. deployment.ID).TaskGroups.g.HealthyAllocs == 1
  end)
  leader:put("/v1/deployment/promote/" .. deployment.ID, { All = true })
  test.wait_for("the end of the deployment", function()
    return leader:get("/v1/deployment/" .. deployment.ID).Status == "successful"
  end)

  local follower = servers.without(all, leader)[1]
  for name, want in pairs(expected) do
    local failure = test.wait_for("the failure of " .. name, function()
      local info = follower:get("/v1/script/" .. name)
      return info.Failures > 0 and info.LastFailure
    end)
    test.equal({ failure.Hook, failure.Failure }, { want.hook, want.kind }, name)
    test.contains(failure.Text, want.text)
  end
  scripts.says(follower, { "script", "info", "reconcile-4" }, "reconcile failed: reconcile-4:4: oops")
  local metrics = leader:http("GET", "/v1/metrics").body
  test.contains(metrics, "drover.script.failures")
  local failed = tables.find(scripts.events(leader, #tables.keys(expected) + 10), "Type", "ScriptFailed")
  test.equal(assert(failed).Payload.Health.LastFailure.Hook, expected[failed.Key].hook)

  bystander:cancel()
  bystander:join()
  print(("# %d other writes, the slowest in %s"):format(served, duration.format(slowest)))
  assert(served > 10 and slowest < 5 * duration.SECOND)
  test.equal(
    { cluster.leader(all).name, leader:get("/v1/agent/self").stats.raft.term },
    { leader.name, term }
  )
  leader:stop() -- with hooks in the middle of their loops
end)

return test.run()
