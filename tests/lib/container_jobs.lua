--- What the tests of the docker and podman drivers share.
local engines = require("tests.lib.engines")

local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local probe = require("tests.lib.task_probe")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local jobs = {}

jobs.IDLE = "trap 'exit 0' TERM; sleep 600 & wait"

--- A task that runs a shell script. `config` and `rest` are HCL for its config and for the task itself.
function jobs.task(driver, name, script, config, rest)
  config, rest = config or "", rest or ""
  return block(
    ('task "%s"'):format(name),
    ('driver = "%s"'):format(driver),
    block(
      "config",
      config:find("image =") and "" or ('image = "%s"'):format(engines.IMAGE),
      'command = "/bin/sh"',
      "args = " .. json.encode({ "-c", script }),
      config
    ),
    rest:find("resources") and "" or block("resources", "cpu = 20", "memory = 32"),
    rest
  )
end

--- Runs a job of one group, in which a failure is final, and returns its allocation.
function jobs.start(agent, name, kind, ...)
  agent:run(cluster.job(name, ('type = "%s"'):format(kind), cluster.group("g", probe.ONCE, ...)))
  return test.wait_for("an allocation of " .. name, function()
    return agent:allocs(name)[1]
  end)
end

function jobs.output(agent, alloc, task, stream)
  local path = ("%s/alloc/%s/alloc/logs/%s.%s.0"):format(
    agent.data_dir,
    alloc.ID,
    task or "t",
    stream or "stdout"
  )
  return files.read(path) or ""
end

function jobs.wait_output(agent, alloc, text, task, stream)
  test.wait_for("output", function()
    test.contains(jobs.output(agent, alloc, task, stream), text)
    return true
  end)
end

--- Waits for a task's event of that type, and returns it.
function jobs.event(agent, alloc, kind, task)
  return test.wait_for("the event " .. kind, function()
    local events = probe.state(agent, alloc, task).Events
    return assert(
      tables.find(events, "Type", kind),
      test.show(tables.map(events, function(event)
        return event.DisplayMessage
      end))
    )
  end)
end

--- Stops a job, and waits until the engine has no container.
function jobs.stop(agent, engine, name)
  agent:cli({ "job", "stop", "-detach", name })
  agent:wait_allocs(name, "complete")
  test.wait_for("no container", function()
    return #engine:containers() == 0
  end)
end

--- Checks that each `config` fails its task with a message that has the text beside it.
function jobs.refused(agent, driver, name, cases)
  local groups = {}
  for number, case in ipairs(cases) do
    groups[number] = cluster.group("g" .. number, probe.ONCE, jobs.task(driver, "t", "true", case[1]))
  end
  agent:run(cluster.job(name, 'type = "batch"', table.unpack(groups)))
  for _, alloc in ipairs(agent:wait_allocs(name, "failed", #cases)) do
    local case = cases[tonumber(alloc.TaskGroup:sub(2))]
    test.contains(jobs.event(agent, alloc, "Driver Failure").DisplayMessage, case[2])
  end
end

--- A command gets a terminal of the size that it is given, and ends with its caller.
local function check_terminal(agent, alloc)
  local crypto = require("core.crypto")
  local script =
    "trap '' HUP; read line; echo ${#line} keys; until stty size | grep 33; do sleep 0.05; done; exec sleep 601"
  local request =
    { AllocID = alloc.ID, Task = "t", Tty = true, Command = json.encode({ "sh", "-c", script }) }
  local function is_running()
    return agent:cli({ "alloc", "exec", alloc.ID, "ps" }).stdout:find("sleep 601")
  end
  do
    local socket <close>, text = assert(agent.client.Allocations.Exec(request)), ""
    socket:send('{"tty_size":{"height":33,"width":101}}')
    -- Ctrl-p and ctrl-q would detach by default. The terminal takes the second for flow control.
    local keys = cluster.subject == "drover" and "g\16\17\n" or "go\n"
    socket:send(json.encode({ stdin = { data = crypto.to_base64(keys) } }))
    while not text:find("33 101\r") do
      text = text .. crypto.from_base64((json.decode(assert(socket:receive())).stdout or {}).data or "")
    end
    test.contains(text, "2 keys")
    assert(is_running())
  end
  test.wait_for("the command to end", function()
    return cluster.subject == "nomad" or not is_running()
  end)
end

--- The cases that hold for either driver.
function jobs.common_cases(driver)
  test.case("mounts host volumes, which need no leave from the driver's options", function()
    local volumes, data = require("tests.lib.volumes"), test.directory()
    local engine, fs = engines[driver](), require("core.fs")
    local function shell(script)
      assert(os.execute((script:gsub("@", data))))
    end
    shell("mount -t tmpfs data @ && mount --make-shared @ && mkdir @/in")
    test.cleanup(function()
      shell("umount -R @")
    end)
    local agent = cluster.single({ config = engine:config() .. volumes.static("data", data) })
    local mounts = volumes.mount("v", "/data")
      .. volumes.mount("v", "/etc/data", "read_only = true")
      .. volumes.mount("v", "/slave", 'propagation_mode = "host-to-task"')
    local script = "echo kept > /data/x; touch /etc/data/y || cat /etc/data/x; "
      .. "until test -e /slave/in/late; do sleep 0.02; done; echo private: $(ls /data/in).; "
      .. jobs.IDLE
    local alloc = jobs.start(
      agent,
      "db",
      "service",
      volumes.request("v", "data"),
      jobs.task(driver, "t", script, "", mounts)
    )
    jobs.wait_output(agent, alloc, "kept\n")
    test.equal({ fs.stat(data .. "/x") ~= nil, fs.stat(data .. "/y") ~= nil }, { true, false })
    shell("mount -t tmpfs late @/in && touch @/in/late")
    jobs.wait_output(agent, alloc, "private: .\n")
    jobs.stop(agent, engine, "db")
  end)

  test.case("runs a service with its ports, limits, logs, signals, commands and statistics", function()
    local engine = engines[driver]()
    local agent = cluster.single({ config = engine:config('extra_labels = ["job_name", "task_*"]') })
    local script = "echo hello >/local/index.html; httpd -p $NOMAD_PORT_http -h /local; "
      .. "trap 'echo got HUP' HUP; trap 'echo got TERM; exit 0' TERM; echo oops >&2; "
      .. "echo $NOMAD_TASK_DIR $NOMAD_PORT_http $WORD $(hostname); while :; do sleep 600 & wait; done"
    local alloc = jobs.start(
      agent,
      "web",
      "service",
      block("network", 'port "http" { to = 80 }'),
      jobs.task(
        driver,
        "t",
        script,
        'ports = ["http"]\nhostname = "box"\nlabels = { "a.${NOMAD_TASK_NAME}" = "${NOMAD_JOB_NAME}" }'
          .. '\nimage_pull_timeout = ""',
        'env { WORD = "naïve" }\n'
          .. block(
            "service",
            'name = "web"',
            'provider = "nomad"',
            'port = "http"',
            'address_mode = "driver"'
          )
      )
    )
    jobs.wait_output(agent, alloc, "/local 80 naïve box\n")
    jobs.wait_output(agent, alloc, "oops\n", "t", "stderr")
    agent:wait_allocs("web", "running")
    test.equal(engine:containers(), { "t-" .. alloc.ID })

    local found = engine:inspect("t-" .. alloc.ID)
    test.equal({ found.HostConfig.Memory, found.HostConfig.CpuShares }, { 32 << 20, 20 })
    local labels = found.Config.Labels
    test.equal({ labels["a.t"], labels["com.hashicorp.nomad.task_group_name"] }, { "web", "g" })
    local port = agent:get("/v1/allocation/" .. alloc.ID).AllocatedResources.Shared.Ports[1].Value
    local link <close> = require("net.http.client").new("127.0.0.1:" .. port)
    test.equal(assert(link:request("GET", "/")).body, "hello\n")
    local service = test.wait_for("the service", function()
      return agent:get("/v1/service/web")[1]
    end)
    test.equal({ service.Address, service.Port }, { found.NetworkSettings.IPAddress, 80 })

    local function exec(tty, command, stdin)
      local args = { "alloc", "exec", "-t=" .. tostring(tty), alloc.ID, "sh", "-c", command }
      return agent:cli(args, { stdin = stdin, code = false })
    end
    local result = exec(false, "cat - /local/index.html; echo $WORD >&2; exit 3", "typed\n")
    test.equal({ result.stdout, result.stderr, result.code }, { "typed\nhello\n", "naïve\n", 3 })
    check_terminal(agent, alloc)
    test.wait_for("statistics", function()
      local usage = agent:get("/v1/client/allocation/" .. alloc.ID .. "/stats").ResourceUsage
      local memory = usage.MemoryStats
      assert(cluster.subject == "nomad" or tables.set(usage.CpuStats.Measured)["Throttled Time"])
      -- Nomad reports 0 on this daemon.
      return memory.RSS > 0 and memory.Usage > 0 or cluster.subject == "nomad"
    end)
    agent:cli({ "alloc", "signal", "-s", "SIGHUP", alloc.ID })
    jobs.wait_output(agent, alloc, "got HUP")
    jobs.stop(agent, engine, "web")
    jobs.wait_output(agent, alloc, "got TERM")
  end)

  test.case("shares a bridge network with a process, and reads a template", function()
    local engine = engines[driver]()
    local agent = cluster.single({ config = engine:config() .. block("client", 'cni_path = "/usr/lib/cni"') })
    local fetch = "until busybox wget -qO- 127.0.0.1; do sleep 0.1; done; echo; " .. jobs.IDLE
    local dns = 'dns { servers = ["127.0.0.53"] }'
    local template = block("template", 'data = "hello"', 'destination = "secrets/index.html"')
    local script =
      "httpd -p 80 -h /www; hostname; grep -o 127.0.0.53 /etc/resolv.conf; grep -o 'db$' /etc/hosts; "
    local config = 'ports = ["http"]\nvolumes = ["secrets:/www"]\nextra_hosts = ["db:10.1.2.3"]'
    local alloc = jobs.start(
      agent,
      "web",
      "service",
      block("network", 'mode = "bridge"', 'hostname = "pod"', dns, 'port "http" { to = 80 }'),
      jobs.task(driver, "t", script .. jobs.IDLE, config, template),
      -- Nomad gives no hostname to a group that has a process.
      cluster.subject == "nomad" and jobs.task(driver, "peer", fetch, config:match("extra.*"))
        or cluster.task("peer", fetch)
    )
    jobs.wait_output(agent, alloc, "pod\n127.0.0.53\ndb\n")
    jobs.wait_output(agent, alloc, "hello", "peer")
    local port = agent:get("/v1/allocation/" .. alloc.ID).AllocatedResources.Shared.Ports[1].Value
    local link <close> = require("net.http.client").new("127.0.0.1:" .. port)
    test.equal(assert(link:request("GET", "/")).body, "hello")
    test.equal(engine:containers()[1], (driver == "docker" and "nomad_init_" or "t-") .. alloc.ID)
    jobs.stop(agent, engine, "web")
  end)

  test.case("in a bridge network, a container's own name resolves to its address", function()
    local engine = engines[driver]()
    local agent = cluster.single({ config = engine:config() .. block("client", 'cni_path = "/usr/lib/cni"') })
    local task = jobs.task(driver, "t", "hostname -i; " .. jobs.IDLE)
    local alloc = jobs.start(agent, "web", "service", block("network", 'mode = "bridge"'), task)
    agent:wait_allocs("web", "running")
    jobs.wait_output(agent, alloc, agent:get("/v1/allocation/" .. alloc.ID).NetworkStatus.Address)
    jobs.stop(agent, engine, "web")
  end)

  test.case("a container outlives the agent, and no line or exit status is lost", function()
    cluster.only_drover()
    local engine = engines[driver]()
    local agent = cluster.single({ config = engine:config() })
    -- Far more than the engine's own log keeps.
    local lines = 12000
    local script = "step() { until [ -e /local/$1 ]; do sleep 0.02; done; }; echo ready; "
      .. ("step one; seq 1 %d | sed 's/$/ %s/'; echo done; step two; exit 7"):format(lines, ("x"):rep(500))
    local alloc = jobs.start(agent, "count", "batch", jobs.task(driver, "t", script))
    local function allow(step)
      agent:write(("data/alloc/%s/t/local/%s"):format(alloc.ID, step), "")
    end
    jobs.wait_output(agent, alloc, "ready")
    agent:wait_allocs("count", "running")
    local id = engine:inspect("t-" .. alloc.ID).Id
    agent:kill()
    allow("one")
    jobs.wait_output(agent, alloc, "done")
    agent:start():wait_ready()
    test.wait_for("the task to be found again", function()
      return agent:cli({ "alloc", "exec", alloc.ID, "true" })
    end)
    test.equal(engine:inspect("t-" .. alloc.ID).Id, id)

    agent:stop()
    allow("two")
    engine:cli("wait", id)
    agent:start():wait_allocs("count", "failed")
    test.equal(probe.events(agent, alloc), "Received,Task Setup,Started,Terminated,Not Restarting")
    test.equal(probe.exit_code(agent, alloc), 7)
    local seen = 0
    for number in jobs.output(agent, alloc):gmatch("(%d+) x+\n") do
      seen = seen + 1
      test.equal(tonumber(number), seen)
    end
    test.equal(seen, lines)
    test.equal(engine:containers(), {})
  end)
end

return jobs
