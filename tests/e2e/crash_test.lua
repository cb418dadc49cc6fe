--- What survives the death of an agent.
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local sdk = require("sdk")
local tables = require("util.tables")
local test = require("tests.lib.test")

test.case(
  "after kill -9 at any moment, every acknowledged write is there and tasks keep their PIDs",
  function()
    local agent = cluster.single()
    agent:run(
      cluster.job(
        "web",
        cluster.group("g", "count = 2", cluster.task("t", "echo $$ >> $DIR/pids; exec sleep 600"))
      )
    )
    local allocs = agent:wait_allocs("web", "running", 2)
    local pids = test.wait_for("both tasks", function()
      return agent:lines("pids")[2] and agent:lines("pids")
    end)

    math.randomseed(20)
    local acknowledged, count = {}, 0
    local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
    for _ = 1, cluster.subject == "nomad" and 2 or 8 do
      local enough, writers = count + math.random(5, 60), {}
      for number = 1, 6 do
        writers[number] = function()
          local client <close> = assert(sdk.connect({ address = agent.address }))
          repeat
            count = count + 1
            local id = "job-" .. count
            local reply = client.Job.Register({
              Job = { ID = id, TaskGroups = { { Name = "g", Count = 0, Tasks = { task } } } },
            })
            acknowledged[id] = reply
          until not reply
        end
      end
      writers[#writers + 1] = function()
        test.wait_for("some writes", function()
          return count > enough
        end)
        async.sleep(math.random(0, 3 * duration.MILLISECOND)) -- to vary the moment, not to wait
        agent:kill()
      end
      async.all(writers)

      agent:start():wait_ready()
      local jobs, evals = agent:get("/v1/jobs"), agent:get("/v1/evaluations")
      for id, reply in pairs(acknowledged) do
        test.equal((tables.find(jobs, "ID", id) or {}).JobModifyIndex, reply.JobModifyIndex, id)
        assert(tables.find(evals, "ID", reply.EvalID), id .. " lost its evaluation")
      end
      for _, stub in ipairs(jobs) do
        assert(tables.find(evals, "JobID", stub.ID), stub.ID .. " was stored without its evaluation")
      end
    end

    test.wait_for("the evaluations that were cut off", function()
      return #agent:get("/v1/evaluations?status=pending") == 0
    end)
    test.equal(agent:lines("pids"), pids)
    assert(cluster.is_running(pids[1]) and cluster.is_running(pids[2]))
    test.equal(agent:wait_allocs("web", "running", 2)[1].ID, allocs[1].ID)
  end,
  240
)

test.case("the resources in use are still counted after a restart", function()
  local agent = cluster.single()
  local function big(name)
    return cluster.job(
      name,
      cluster.group("g", cluster.task("t", nil, cluster.block("resources", "memory = 3000")))
    )
  end
  agent:run(big("first"))
  agent:wait_allocs("first", "running")
  test.equal(agent:stop("SIGTERM"), 1, "the exit status")
  agent:start():wait_ready()
  test.equal(agent:wait_eval(agent:run(big("second"))).FailedTGAllocs.g.DimensionExhausted, { memory = 1 })
  agent:kill()
  agent:start():wait_ready()
  agent:cli({ "job", "stop", "-detach", "first" })
  agent:wait_allocs("second", "running", 1, 60)
end)

return test.run()
