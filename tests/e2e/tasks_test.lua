local cluster = require("tests.lib.cluster")
local probe = require("tests.lib.task_probe")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local BATCH, ONCE, RAN = 'type = "batch"', probe.ONCE, "Received,Task Setup,Started,"

local function hook(name, sidecar)
  return block("lifecycle", ('hook = "%s"'):format(name), sidecar and "sidecar = true" or "")
end

test.case("a task gets its environment, directory and interpolated arguments", function()
  local agent = cluster.dev({
    config = block("client", block("meta", 'rack = "r7"')),
    env = { FROM_AGENT = "yes", VAULT_TOKEN = "secret" },
  })
  local env_block =
    block("env", 'WHERE = "${node.unique.name}/${attr.kernel.name}"', 'KEPT = "${NOMAD_nothing}"')
  local script = "env > $DIR/env; pwd > $DIR/out; echo ${meta.rack}.${NOMAD_TASK_NAME} >> $DIR/out"
  local network = block("network", block('port "http"', "static = 8123"))
  agent:run(job("j", BATCH, block("meta", 'a-b = "c"'), group("g", network, task("t", script, env_block))))
  local alloc, env = agent:wait_allocs("j", "complete")[1], {}
  for _, line in ipairs(agent:lines("env")) do
    env[line:match("^[^=]*")] = line:match("=(.*)")
  end
  local home = ("%s/alloc/%s/t"):format(agent.data_dir, alloc.ID)
  for name, value in pairs({
    NOMAD_ALLOC_ID = alloc.ID,
    NOMAD_ALLOC_NAME = "j.g[0]",
    NOMAD_TASK_DIR = home .. "/local",
    NOMAD_ADDR_http = "127.0.0.1:8123",
    NOMAD_CPU_LIMIT = "20",
    NOMAD_META_a_b = "c",
    WHERE = agent.name .. "/linux",
    KEPT = "${NOMAD_nothing}",
    FROM_AGENT = "yes",
  }) do
    test.equal(env[name], value, name)
  end
  test.equal(env.VAULT_TOKEN, nil)
  test.equal(agent:lines("out"), { home, "r7.t" })
  test.equal(probe.events(agent, alloc), RAN .. "Terminated")
end)

test.case("a program of the allocation's own is made executable, and no other file is", function()
  local agent = cluster.dev()
  local function running(command, destination)
    local script = block(
      "template",
      'data = "#!/bin/sh\\necho ran >> $DIR/ran"',
      ('destination = "%s"'):format(destination)
    )
    return group("g", ONCE, (task("t", "", script):gsub("/bin/sh", command, 1)))
  end
  agent:run(job("own", BATCH, running("run.sh", "local/run.sh")))
  agent:run(job("shared", BATCH, running("${NOMAD_ALLOC_DIR}/run.sh", "../alloc/run.sh")))
  test.equal(probe.lines(agent, "ran", 2), { "ran", "ran" })
  if cluster.subject == "drover" then -- Nomad changes any file
    agent:run(job("host", BATCH, running(agent:write("plain", "#!/bin/sh\n"), "local/unused")))
    test.contains(probe.events(agent, agent:wait_allocs("host", "failed")[1]), "Driver Failure")
  end
end)

test.case("the restart policy counts exits, and not a task that cannot start", function()
  local agent = cluster.dev()
  local policy = block("restart", "attempts = 1", 'delay = "50ms"', 'interval = "10m"', 'mode = "fail"')
    .. block("reschedule", "attempts = 0", "unlimited = false")
  agent:run(job("crash", BATCH, group("g", policy, task("t", "exit 3"))))
  agent:run(job("flaky", BATCH, group("g", policy, task("t", "[ -e once ] || { touch once; exit 1; }"))))
  agent:run(job("missing", BATCH, group("g", policy, (task("t"):gsub("/bin/sh", "/no/such/program")))))
  agent:run(job("typo", BATCH, group("g", policy, (task("t"):gsub("args =", "argz =")))))

  local crashed = agent:wait_allocs("crash", "failed")[1]
  test.equal(probe.events(agent, crashed), RAN .. "Terminated,Restarting,Started,Terminated,Not Restarting")
  test.equal(probe.exit_code(agent, crashed), 3)
  test.equal(probe.state(agent, agent:wait_allocs("flaky", "complete")[1]).Restarts, 1)
  for name, event in pairs({ missing = "Driver Failure", typo = "Failed Validation" }) do
    test.equal(
      probe.events(agent, agent:wait_allocs(name, "failed")[1]),
      "Received,Task Setup," .. event .. ",Not Restarting"
    )
  end
end)

test.case("tasks start and stop in the order of their hooks", function()
  local agent = cluster.dev()
  local function note(word)
    return ("echo %s >> $DIR/order"):format(word)
  end
  agent:run(
    job(
      "j",
      BATCH,
      group(
        "g",
        task("init", "sleep 0.1; " .. note("init"), hook("prestart")),
        task(
          "side",
          ("trap '%s; exit' INT; touch $DIR/side; while :; do sleep 0.02; done"):format(note("side")),
          hook("prestart", true)
        ),
        task(
          "t",
          table.concat({ note("main"), probe.until_exists("post"), probe.until_exists("side") }, "; ")
        ),
        task("post", "touch $DIR/post", hook("poststart")),
        task("last", note("last"), hook("poststop"))
      )
    )
  )
  local alloc = agent:wait_allocs("j", "complete")[1]
  test.equal(agent:lines("order"), { "init", "main", "side", "last" })
  test.contains(probe.events(agent, alloc, "side"), "Main Tasks Dead")
end)

test.case("a failed task, a failed hook or a dead leader ends the rest", function()
  local agent = cluster.dev()
  local function ending(name, code)
    return probe.until_exists(name) .. "; exit " .. code
  end
  local function bystander(name)
    return task("other", ("touch $DIR/%s; exec sleep 600"):format(name))
  end
  agent:run(job("sibling", BATCH, group("g", ONCE, task("t", ending("a", 1)), bystander("a"))))
  agent:run(
    job("leader", BATCH, group("g", ONCE, task("t", ending("b", 0), "leader = true"), bystander("b")))
  )
  agent:run(job("hook", BATCH, group("g", ONCE, task("t", "exit 1", hook("prestart")), bystander("never"))))
  for name, want in pairs({
    sibling = { "failed", "Sibling Task Failed" },
    leader = { "complete", "Leader Task Dead" },
    hook = { "failed", "Sibling Task Failed" },
  }) do
    local alloc = agent:wait_allocs(name, want[1])[1]
    test.wait_for("the other task to end", function()
      return probe.state(agent, alloc, "other").State == "dead"
    end)
    test.contains(probe.events(agent, alloc, "other"), want[2])
  end
  test.equal(require("core.fs").stat(agent.directory .. "/never"), nil)
end)

test.case("stopping sends kill_signal, then SIGKILL, and ends every descendant", function()
  local agent = cluster.dev()
  local script = "trap 'echo term >> $DIR/signals' TERM; sleep 600 & echo $! >> $DIR/pids; "
    .. "(setsid sleep 600 & echo $! >> $DIR/pids); "
    .. "echo $$ >> $DIR/pids; while :; do sleep 0.02; done"
  agent:run(job("j", group("g", task("t", script, 'kill_signal = "SIGTERM"', 'kill_timeout = "500ms"'))))
  local pids = probe.lines(agent, "pids", 3)
  agent:wait_allocs("j", "running")
  agent:cli({ "job", "stop", "-detach", "j" })
  local alloc = agent:wait_allocs("j", "complete")[1]
  probe.wait_gone(pids)
  test.equal(agent:lines("signals"), { "term" })
  test.equal(probe.exit_code(agent, alloc), 137)
  test.contains(probe.events(agent, alloc), "Killing")
end)

test.case("a replacement waits for the old allocation, and gets its sticky data", function()
  local agent = cluster.dev()
  local function version(number)
    local script = "trap 'sleep 0.2; echo stop >> local/story; exit' INT; echo start%d >> local/story; "
      .. "cp local/story $DIR/story; while :; do sleep 0.02; done"
    local disk, update =
      block("ephemeral_disk", "sticky = true"), block("update", 'min_healthy_time = "10ms"')
    return job("j", group("g", disk, update, task("t", script:format(number))))
  end
  agent:run(version(1))
  probe.lines(agent, "story", 1)
  agent:run(version(2))
  test.equal(probe.lines(agent, "story", 3), { "start1", "stop", "start2" })
end)

test.case("health follows the tasks' states, and is judged anew for an update in place", function()
  local agent = cluster.dev()
  local function wait_health(name, healthy, other_than)
    return test.wait_for(name .. " to be judged", function()
      local alloc = assert(agent.client.Alloc.GetAlloc({ AllocID = agent:allocs(name)[1].ID }))
      return alloc.DeploymentID ~= other_than and alloc.DeploymentStatus.Healthy == healthy and alloc
    end)
  end
  local update = block("update", 'min_healthy_time = "300ms"', 'healthy_deadline = "2s"')
  local patient = block("update", 'min_healthy_time = "300ms"')
  agent:run(job("good", group("g", patient, task("t"))))
  agent:run(job("crash", group("g", update, ONCE, task("t", "exit 1"))))
  agent:run(job("stuck", group("g", update, task("t"), task("init", nil, hook("prestart")))))
  local first = wait_health("good", true)
  agent:run(job("good", group("g", patient, task("t", nil, 'kill_timeout = "7s"'))))
  local second = wait_health("good", true, first.DeploymentID)
  test.equal({ second.ID, second.TaskStates.t.StartedAt }, { first.ID, first.TaskStates.t.StartedAt })
  wait_health("crash", false)
  test.contains(probe.events(agent, wait_health("stuck", false)), "Alloc Unhealthy")
end)

test.case("finished allocations are collected past gc_max_allocs, and on request", function()
  local agent = cluster.single({ config = block("client", "gc_max_allocs = 2", 'gc_interval = "200ms"') })
  local function kept()
    return tables.set(require("core.fs").list(agent.data_dir .. "/alloc"))
  end
  local ids = {}
  for number = 1, 3 do
    agent:run(job("j" .. number, BATCH, group("g", task("t", "true"))))
    ids[number] = agent:wait_allocs("j" .. number, "complete")[1].ID
  end
  test.wait_for("the oldest to go", function()
    return not kept()[ids[1]]
  end)
  assert(kept()[ids[3]], "the newest is gone")
  agent:run(job("alive", group("g", task("t"))))
  local alive = agent:wait_allocs("alive", "running")[1]
  test.fails("not eligible", agent.client.Allocations.GarbageCollect({ AllocID = alive.ID }))
  assert(agent.client.Allocations.GarbageCollectAll())
  test.wait_for("the rest to go", function()
    return tables.deep_equal(tables.keys(kept()), { alive.ID })
  end)
end)

test.case("logs are rotated, and read as one", function()
  local agent = cluster.dev()
  local logs = block("logs", "max_files = 2", "max_file_size = 1")
  agent:run(job("j", BATCH, group("g", task("t", "seq 1 500000", logs))))
  local alloc = agent:wait_allocs("j", "complete")[1]
  local text = test.wait_for("the end of the log", function()
    local read = agent:cli({ "alloc", "logs", alloc.ID }).stdout
    return #read <= 2 << 20 and read:sub(-7) == "500000\n" and read
  end)
  local expected = tonumber(text:match("%d+"))
  assert(#text > 1 << 20, "an older file is missing")
  for line in text:gmatch("[^\n]+") do
    assert(tonumber(line) == expected, "the log has a gap at " .. line)
    expected = expected + 1
  end
end)

test.case("a task that needs what the client lacks fails, and says what", function()
  cluster.only_drover()
  local agent = cluster.dev()
  agent:run(
    job(
      "j",
      BATCH,
      group(
        "g",
        ONCE,
        task("t", "true", block("schedule", block("cron", 'start = "0 0 * * * * *"', 'end = "59 23"')))
      )
    )
  )
  local events = probe.state(agent, agent:wait_allocs("j", "failed")[1]).Events
  test.contains(tables.find(events, "Type", "Setup Failure").DisplayMessage, "does not support: schedule")
end)

return test.run()
