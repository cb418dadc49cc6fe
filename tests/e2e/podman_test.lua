local engines = require("tests.lib.engines")

local cluster = require("tests.lib.cluster")
local jobs = require("tests.lib.container_jobs")
local test = require("tests.lib.test")

if cluster.subject == "nomad" then
  test.case("podman", function()
    test.skip("Nomad has no podman driver without a plugin")
  end)
  return test.run()
end

local function task(...)
  return jobs.task("podman", ...)
end

jobs.common_cases("podman")

test.case("gives a container the settings of its task, and shares one task's network with another", function()
  local podman = engines.podman()
  local agent = cluster.single({ config = podman:config() })
  agent:write("note", "from the host\n")
  require("core.fs").chmod(
    agent:write("init", '#!/bin/sh\nshift; LED="by init" exec "$@"\n'),
    tonumber("755", 8)
  )
  local settings = [[
    network_mode = "task:server"
    working_dir = "/etc"
    init = true
    cap_drop = ["ALL"]
    cap_add = ["NET_RAW"]
    shm_size = "1m"
    memory_reservation = "16m"
    memory_swappiness = 7
    pids_limit = 99
    tmpfs = ["/scratch:size=8k"]
    devices = ["/dev/zero:/dev/nothing:r"]
    volumes = ["$DIR/note:/note:ro"]
    security_opt = ["no-new-privileges"]
    ulimit = { nofile = "100:200", nproc = 1000 }]]
  local script = [[until wget -qO- 127.0.0.1/passwd | grep -o ^root; do sleep 0.1; done
    pwd; cat /note; ulimit -n; grep -E 'CapEff|NoNew' /proc/self/status; ls /dev/nothing; echo $PPID
    df -k /scratch /dev/shm | awk 'NR > 1 { print $2 }'
    cd /sys/fs/cgroup; cat pids/pids.max memory/memory.swappiness]]
  local alloc = jobs.start(
    agent,
    "pod",
    "service",
    task("server", "httpd -p 127.0.0.1:80 -h /etc; " .. jobs.IDLE),
    task("t", script, settings, 'lifecycle { hook = "poststart" }'),
    task("led", "echo $LED; " .. jobs.IDLE, 'init = true\ninit_path = "$DIR/init"')
  )
  test.wait_for("the task with its own init", function()
    return jobs.output(agent, alloc, "led") == "by init\n"
  end)
  test.equal(jobs.event(agent, alloc, "Terminated").ExitCode, 0)
  test.equal(
    jobs.output(agent, alloc),
    "root\n/etc\nfrom the host\n100\nCapEff:\t0000000000002000\nNoNewPrivs:\t1\n/dev/nothing\n1\n8\n1024\n99\n7\n"
  )
  jobs.stop(agent, podman, "pod")
end)

test.case("pulls with credentials, loads archives, and names what is wrong", function()
  local podman, folder = engines.podman(), test.directory()
  podman:publish("app:1")
  podman:import("localhost/packed:1", "LABEL name=packed")
  podman:cli("save", "-o", folder .. "/packed.tar", "localhost/packed:1")
  podman:cli("rmi", "localhost/packed:1")
  local agent = cluster.single({ config = podman:config() })
  local image = ('image = "docker://%s/app:1"\n'):format(engines.PRIVATE_REGISTRY)
  local login = 'auth {\nusername = "ann"\npassword = "%s"\ntls_verify = false\n}'
  jobs.refused(agent, "podman", "bad", {
    { image .. login:format("guess"), "authentication required" },
    { 'socket = "other"', 'no socket named "other"' },
    { 'shm_size = "big"', 'shm_size: "big" is not a size' },
    { 'entrypoint = "/missing"', "/missing" },
  })
  local alloc = jobs.start(
    agent,
    "pulled",
    "batch",
    task("t", "echo pulled", image .. login:format("sesame")),
    task("packed", "true", ('image = "docker-archive:%s/packed.tar"'):format(folder))
  )
  agent:wait_allocs("pulled", "complete")
  test.equal(jobs.output(agent, alloc), "pulled\n")
  test.equal(podman:containers(), {})
end)

return test.run()
