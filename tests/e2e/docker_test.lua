local engines = require("tests.lib.engines")

local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local jobs = require("tests.lib.container_jobs")
local probe = require("tests.lib.task_probe")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local function task(...)
  return jobs.task("docker", ...)
end

local function driver_info(agent)
  return agent:get("/v1/node/" .. agent.node_id).Drivers.docker
end

jobs.common_cases("docker")

test.case("gives a container the settings of its task, and reports how it ends", function()
  local docker = engines.docker()
  local agent = cluster.single({
    config = docker:config(
      "volumes { enabled = true }",
      'allow_caps = ["chown", "kill", "net_raw"]',
      "pids_limit = 99"
    ),
  })
  agent:write("note", "from the host\n")
  test.wait_for("a healthy driver", function()
    return driver_info(agent).Healthy
  end)
  local attributes = agent:get("/v1/node/" .. agent.node_id).Attributes
  test.equal(attributes["driver.docker.version"], docker:cli("version", "--format", "{{.Server.Version}}"))
  test.equal({ attributes["driver.docker"], attributes["driver.docker.volumes.enabled"] }, { "1", "true" })

  local settings = [[
    network_mode = "none"
    work_dir = "/etc"
    cap_add = ["NET_RAW"]
    cap_drop = ["chown"]
    group_add = ["77"]
    readonly_rootfs = true
    shm_size = 1048576
    cpu_hard_limit = true
    memory_hard_limit = 64
    oom_score_adj = 5
    extra_hosts = ["db:10.1.2.3"]
    dns_servers = ["127.0.0.53"]
    volumes = ["$DIR/note:/note:ro", "local:/again"]
    devices = [{ host_path = "/dev/zero", container_path = "/dev/nothing", cgroup_permissions = "" }]
    sysctl = { "net.core.somaxconn" = "321" }
    ulimit { nofile = "100:200" }
    mount {
      type = "tmpfs"
      target = "/scratch"
      tmpfs_options { size = 8192 }
    }]]
  local script =
    [[pwd; id -G; cat /note /proc/sys/net/core/somaxconn /proc/1/oom_score_adj; ulimit -n; ulimit -Hn
    grep CapEff /proc/1/status; grep db /etc/hosts; grep nameserver /etc/resolv.conf; ls /dev/nothing
    df -k /scratch /dev/shm | awk 'NR > 1 { print $2 }'; touch /x || echo fixed; touch /again/y; ls /local/y
    cd /sys/fs/cgroup; cat pids/pids.max memory/memory.limit_in_bytes]]
  -- Nomad loses the output of a container that ends before its logger has attached.
  local linger = cluster.subject == "nomad" and "trap 'sleep 5' EXIT; " or ""
  local function batch(name, commands, ...)
    return jobs.start(agent, name, "batch", task("t", linger .. commands, ...))
  end
  local plain, exiting = batch("plain", script, settings), batch("exit", "tty; exit 4", "tty = true")
  local greedy = batch("greedy", "exec tail /dev/zero", 'network_mode = "none"')
  agent:wait_allocs("plain", "complete")
  jobs.wait_output(
    agent,
    plain,
    "/etc\n0 77\nfrom the host\n321\n5\n100\n200\nCapEff:\t0000000000002020\n10.1.2.3\tdb\nnameserver 127.0.0.53\n"
      .. "/dev/nothing\n8\n1024\nfixed\n/local/y\n99\n67108864\n"
  )
  test.equal(
    jobs.event(agent, exiting, "Terminated").DisplayMessage,
    'Exit Code: 4, Exit Message: "Docker container exited with non-zero exit code: 4"'
  )
  jobs.wait_output(agent, exiting, "/dev/pts/0\r\n")
  local killed = jobs.event(agent, greedy, "Terminated")
  test.equal({ killed.ExitCode, killed.Message, killed.Details.oom_killed }, { 137, "OOM Killed", "true" })
end)

test.case("refuses what the operator has not allowed, and names what is wrong with an image", function()
  local docker = engines.docker()
  docker:publish("app:1")
  local agent = cluster.single({ config = docker:config("pids_limit = 10") })
  local cases = {
    { "privileged = true", "Docker privileged mode is disabled" },
    { 'cap_add = ["sys_admin"]', "does not allow the following capabilities: sys_admin" },
    { 'runtime = "other"', 'requested runtime "other" is not allowed' },
    { "pids_limit = 11", "pids_limit cannot be greater" },
    { 'volumes = ["$DIR:/x"]', "volumes are not enabled" },
    { 'volumes = ["../../..:/x"]', "volumes are not enabled" },
    { 'mount {\ntype = "volume"\nsource = "v"\ntarget = "/x"\n}', "volumes are not enabled" },
    { 'ports = ["none"]', 'Port "none" not found' },
    { 'entrypoint = ["/missing"]', "/missing" },
    { ('image = "%s/app:2"'):format(engines.OPEN_REGISTRY), "manifest unknown" },
    { ('image = "%s/app:1"'):format(engines.PRIVATE_REGISTRY), "no basic auth credentials" },
  }
  jobs.refused(agent, "docker", "bad", cases)
  if cluster.subject == "drover" then
    local silent <close> = assert(require("net").listen("127.0.0.1", 0, function()
      require("async").signal():wait()
    end))
    local image = ('image = "127.0.0.1:%d/app:1"\n'):format(silent.port)
    local alloc = jobs.start(agent, "slow", "service", task("t", "true", image))
    jobs.event(agent, alloc, "Driver")
    jobs.refused(
      agent,
      "docker",
      "late",
      { { image .. 'image_pull_timeout = "50ms"', "not finished after 50ms" } }
    )
    jobs.stop(agent, docker, "slow")
  end
  test.equal(docker:containers(), {})
end)

test.case(
  "pulls with each kind of credentials, loads archives, and removes the images that it fetched",
  function()
    local docker, folder = engines.docker(), test.directory()
    local function image(name)
      return ('image = "%s/%s:1"\nnetwork_mode = "none"\n'):format(engines.PRIVATE_REGISTRY, name)
    end
    for _, name in ipairs({ "own", "helped" }) do
      docker:publish(name .. ":1")
    end
    local helper =
      '#!/bin/sh\n[ "$1 $(cat)" = "get %s" ] && echo \'{"Username": "ann", "Secret": "sesame"}\'\n'
    assert(
      fs.write(
        folder .. "/docker-credential-test",
        helper:format(engines.PRIVATE_REGISTRY),
        tonumber("755", 8)
      )
    )
    assert(
      fs.write(folder .. "/auth.json", ('{"credHelpers": {"%s": "test"}}'):format(engines.PRIVATE_REGISTRY))
    )
    docker:import("localhost/packed:1", "LABEL name=packed")
    docker:cli("save", "-o", folder .. "/packed.tar", "localhost/packed:1")
    docker:cli("rmi", "localhost/packed:1")
    local agent = cluster.single({
      config = docker:config(
        ('auth { config = "%s/auth.json" }'):format(folder),
        'gc { image_delay = "200ms" }'
      ),
      env = { PATH = folder .. ":" .. os.getenv("PATH") },
    })
    local login = 'auth {\nusername = "ann"\npassword = "%s"\n}'
    jobs.refused(agent, "docker", "wrong", { { image("own") .. login:format("guess"), "Failed to pull" } })
    local alloc = jobs.start(
      agent,
      "pulled",
      "batch",
      cluster.task(
        "copy",
        ("cp %s/packed.tar $NOMAD_ALLOC_DIR"):format(folder),
        'lifecycle { hook = "prestart" }'
      ),
      task("own", "true", image("own") .. login:format("sesame")),
      task("helped", "true", image("helped")),
      task("packed", "true", 'image = "localhost/packed:1"\nload = "../../alloc/packed.tar"')
    )
    agent:wait_allocs("pulled", "complete")
    test.equal(probe.events(agent, alloc, "own"), "Received,Task Setup,Driver,Started,Terminated")
    test.wait_for("the images to be removed", function()
      return docker:cli("images", "--format", "{{.Repository}}:{{.Tag}}") == engines.IMAGE
    end)
  end
)

test.case("an image that was there before is kept, even if a task has it pulled again", function()
  cluster.only_drover("Nomad removes it")
  local docker, name = engines.docker(), engines.OPEN_REGISTRY .. "/%s:latest"
  docker:publish("old:latest")
  docker:publish("new:latest")
  docker:cli("pull", name:format("old"))
  local agent = cluster.single({ config = docker:config('gc { image_delay = "1ms" }') })
  for _, image in ipairs({ "old", "new" }) do
    jobs.start(agent, image, "batch", task("t", "true", ('image = "%s"'):format(name:format(image))))
    agent:wait_allocs(image, "complete")
  end
  test.wait_for("the new image to be removed", function()
    return docker:cli("images", "--quiet", name:format("new")) == ""
  end)
  docker:cli("rmi", name:format("old"))
end)

test.case("a template that changes while a container is being started restarts it", function()
  cluster.only_drover()
  local docker, folder = engines.docker(), test.directory()
  docker:publish("slow:latest")
  -- Each pull waits for the helper, which waits while there is a file.
  local helper =
    "#!/bin/sh\necho >>%s/asked; while [ -e %s/hold ]; do sleep 0.02; done; echo credentials not found; exit 1"
  assert(fs.write(folder .. "/docker-credential-slow", helper:format(folder, folder), tonumber("755", 8)))
  local agent = cluster.single({
    config = docker:config('auth { helper = "slow" }', "gc { image = false }"),
    env = { PATH = folder .. ":" .. os.getenv("PATH") },
  })
  local template = block(
    "template",
    'data = "COUNT={{ nomadService \\"api\\" | len }}"',
    'destination = "local/env"',
    "env = true",
    'splay = "0s"',
    block("wait", 'min = "10ms"', 'max = "20ms"')
  )
  local image = ('image = "%s/slow"'):format(engines.OPEN_REGISTRY)
  local alloc = jobs.start(agent, "web", "service", task("t", "echo $COUNT; " .. jobs.IDLE, image, template))
  jobs.wait_output(agent, alloc, "0\n")
  agent:wait_allocs("web", "running")
  assert(fs.write(folder .. "/hold", ""))
  agent:cli({ "alloc", "restart", alloc.ID })
  test.wait_for("the second pull", function()
    return fs.stat(folder .. "/asked").size == 2
  end)
  local service = block("service", 'name = "api"', 'provider = "nomad"')
  agent:run(cluster.job("api", cluster.group("g", service, cluster.task("t"))))
  test.wait_for("the new file", function()
    return agent:cli({ "alloc", "fs", alloc.ID, "t/local/env" }).stdout == "COUNT=1"
  end)
  os.remove(folder .. "/hold")
  jobs.wait_output(agent, alloc, "1\n")
  agent:cli({ "job", "stop", "-detach", "api" })
  jobs.stop(agent, docker, "web")
  docker:cli("rmi", engines.OPEN_REGISTRY .. "/slow")
end)

test.case("follows the daemon as it goes and comes, and removes only its own strays", function()
  cluster.only_drover()
  local docker = engines.docker()
  local strays = block("gc", block("dangling_containers", 'period = "200ms"', 'creation_grace = "0s"'))
  local agent = cluster.single({ config = docker:config(strays) })
  local script = "trap 'echo got HUP' HUP; echo before; until [ -e /local/go ]; do sleep 0.02; done; "
    .. "echo during; touch /local/said; while :; do sleep 600 & wait; done"
  local alloc = jobs.start(agent, "web", "service", task("t", script, "", 'kill_timeout = "100ms"'))
  jobs.wait_output(agent, alloc, "before")
  agent:wait_allocs("web", "running")

  docker:stop()
  test.wait_for("an unhealthy driver", function()
    return not driver_info(agent).Healthy
  end)
  local own = ("%s/alloc/%s/t/local/"):format(agent.data_dir, alloc.ID)
  assert(fs.write(own .. "go", ""))
  test.wait_for("the task to write", function()
    return fs.stat(own .. "said")
  end)
  docker:start()
  test.wait_for("a healthy driver", function()
    return driver_info(agent).Healthy
  end)
  agent:cli({ "alloc", "signal", "-s", "SIGHUP", alloc.ID })
  jobs.wait_output(agent, alloc, "before\nduring\ngot HUP\n")

  for name, node in pairs({ foreign = "another", stray = agent.node_id }) do
    local labels = { "--label", "com.hashicorp.nomad.alloc_id=gone", "--label", "drover.node_id=" .. node }
    docker:cli("create", "--name", name, table.unpack(tables.extend(labels, { engines.IMAGE })))
  end
  test.wait_for("the stray to be removed", function()
    return tables.deep_equal(docker:containers(), { "foreign", "t-" .. alloc.ID })
  end)
  docker:cli("rm", "foreign")

  -- As after a reboot: the container is gone, and the agent is up before the daemon.
  agent:kill()
  docker:cli("kill", "t-" .. alloc.ID)
  docker:stop()
  local record = ("%s/client/allocs/%s/run.1.0"):format(agent.data_dir, alloc.ID)
  assert(fs.write(record, (require("util.files").read(record):gsub('"boot_id":"', "%0earlier"))))
  agent:start()
  docker:start()
  jobs.wait_output(agent, alloc, "got HUP\nbefore\n")
  test.contains(jobs.event(agent, alloc, "Failed Restoring Task").DisplayMessage, "the machine restarted")
  jobs.stop(agent, docker, "web")
  test.equal(probe.exit_code(agent, alloc), 137)
end)

return test.run()
