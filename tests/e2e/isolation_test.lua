--- One job's size or one rule's fault stays with that job.
local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local TASK = {
  Name = "t",
  Driver = "raw_exec",
  Config = { command = "/bin/true" },
  Resources = { CPU = 1, MemoryMB = 10 },
}

local function job(id, groups, count)
  local spec = { ID = id, TaskGroups = {} }
  for number = 1, groups do
    spec.TaskGroups[number] = { Name = "g" .. number, Count = count, Tasks = { TASK } }
  end
  return { Job = spec }
end

--- A node that takes allocations and never runs them.
local function add_idle_node(server, memory)
  local session <close> = assert(require("net.rpc").dial(server.ip .. ":4647", {}))
  local uuid = require("core.sys").uuid
  assert(require("api.remote").call(session, "Node.Register", {
    Node = {
      ID = uuid(),
      SecretID = uuid(),
      Name = "idle",
      Datacenter = "dc1",
      Status = "ready",
      Attributes = { ["kernel.name"] = "linux" },
      Drivers = { raw_exec = { Detected = true, Healthy = true } },
      NodeResources = {
        Cpu = { CpuShares = 1000000 },
        Memory = { MemoryMB = memory },
        Disk = { DiskMB = 100000000 },
      },
    },
  }))
end

test.case("a job of many groups or copies is planned and placed in slices, as one", function()
  cluster.only_drover("its node is simulated as drover needs")
  local server = cluster.server({ config = cluster.block("server", 'heartbeat_grace = "1h"') })
  add_idle_node(server, 10 * (1200 + 2500))
  local wide = job("wide", 1200, 1)
  test.equal(server:put("/v1/job/wide/plan", wide).Annotations.DesiredTGUpdates.g1200.Place, 1)
  test.equal(server:wait_eval(server:put("/v1/jobs", wide).EvalID).FailedTGAllocs, nil)
  server:wait_eval(server:put("/v1/jobs", wide).EvalID)
  test.equal(
    { server:get("/v1/job/wide").Version, #server:allocs("wide"), #server:get("/v1/job/wide/deployments") },
    { 0, 1200, 1 }
  )

  local eval = server:wait_eval(server:put("/v1/jobs", job("tall", 1, 4000)).EvalID)
  test.equal({ eval.QueuedAllocations.g1, eval.FailedTGAllocs.g1.CoalescedFailures }, { 1500, 1499 })
  local names = tables.set(tables.map(server:allocs("tall"), function(alloc)
    return alloc.Name
  end))
  test.equal(#tables.keys(names), 2500)
  test.contains(server:http("PUT", "/v1/jobs", job("absurd", 1, 1 << 40)).body, "50000")
end, 300)

test.case("an error in a rule fails one request or one evaluation, and is logged", function()
  cluster.only_drover()
  local tree = test.directory()
  assert(process.run({ "cp", "-r", "lua", "cmd", "policies", tree }).code == 0)
  for policy, hook in pairs({ reconcile = "reconcile", validate = "validate_job" }) do
    assert(
      os.rename(
        ("%s/policies/%s/init.lua"):format(tree, policy),
        ("%s/policies/%s/real.lua"):format(tree, policy)
      )
    )
    assert(fs.write(
      ("%s/policies/%s/init.lua"):format(tree, policy),
      ([[
        local script = require("policies.POLICY.real")
        local real = script.hooks.HOOK
        function script.hooks.HOOK(subject, ctx)
          assert((subject.job or subject).ID ~= "POLICY", "a planted fault")
          return real(subject, ctx)
        end
        return script]]):gsub("%u%u%u+", { POLICY = policy, HOOK = hook })
    ))
  end
  local server = cluster.server({ env = { DROVER_LUA_DIR = tree } })
  server.expect_errors = true
  local response = server:http("PUT", "/v1/jobs", job("validate", 1, 0))
  test.equal(response.status, 500)
  test.contains(response.body, "a planted fault")
  local eval = server:wait_eval(server:put("/v1/jobs", job("reconcile", 1, 0)).EvalID)
  test.equal(eval.Status, "failed")
  test.contains(eval.StatusDescription, "a planted fault")
  test.equal(server:wait_eval(server:put("/v1/jobs", job("sound", 1, 0)).EvalID).Status, "complete")
  test.contains(server:log(), "stack traceback")
end)

return test.run()
