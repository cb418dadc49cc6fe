local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local fs = require("core.fs")
local probe = require("tests.lib.task_probe")
local process = require("process")
local program = require("drivers.program")
local test = require("tests.lib.test")

local block, group, job = cluster.block, cluster.group, cluster.job

--- Every JRE has this class, so nothing needs compiling.
local MAIN = "sun.security.tools.keytool.Main"

local ENABLED = block("client", 'options = { "driver.denylist" = "docker,podman" }')

local function need(name)
  if not program.find(name) then
    (os.getenv("CI") and error or test.skip)("needs " .. name .. ": run tests/install engines")
  end
end

local function attributes(agent, name)
  return test.wait_for(name, function()
    local found = agent:get("/v1/node/" .. agent.node_id).Attributes
    return found[name] and found
  end)
end

local function task(driver, config, ...)
  return block('task "t"', ('driver = "%s"'):format(driver), block("config", config), ...)
end

local function errors(agent, alloc)
  return agent:cli({ "alloc", "logs", "-stderr", alloc.ID, "t" }).stdout
end

test.case("java runs a class or a JAR, confined", function()
  cluster.only_drover("Nomad copies the JVM, with all of /usr")
  need("java")
  local agent = confined.agent(cluster.single, ENABLED)
  local found = attributes(agent, "driver.java.version")
  assert(found["driver.java.version"]:find("^%d") and found["driver.java.vm"]:find("VM"))
  agent:kill()
  agent:start()
  test.equal(agent:get("/v1/node/" .. agent.node_id).Attributes["driver.java.vm"], found["driver.java.vm"])

  local options = 'jvm_options = ["-XshowSettings:properties", "-Xint"]\nargs = ["-list", "-help"]\n'
  local class = ('class = "%s"\nclass_path = "${NOMAD_TASK_DIR}"'):format(MAIN)
  local said = errors(agent, confined.batch(agent, "class", "complete", task("java", options .. class)))
  for _, part in ipairs({ "java.class.path = /local\n", "user.name = nobody\n", "keytool -list" }) do
    test.contains(said, part)
  end

  local script =
    "import sys, zipfile; zipfile.ZipFile(sys.argv[1], 'w').writestr('META-INF/MANIFEST.MF', sys.argv[2])"
  assert(
    process.run({ "python3", "-c", script, agent.directory .. "/a.jar", "Main-Class: " .. MAIN .. "\n" })
  )
  local fetch = cluster.task("fetch", "cp $DIR/a.jar ../alloc", block("lifecycle", 'hook = "prestart"'))
  local jar = task("java", options .. 'jar_path = "alloc/a.jar"')
  test.contains(errors(agent, confined.batch(agent, "jar", "complete", fetch, jar)), "keytool -list")

  local failed = confined.batch(agent, "neither", "failed", task("java", ""))
  test.contains(confined.messages(agent, failed), "jar_path or class must be specified")
end)

test.case("java mounts host volumes", function()
  cluster.only_drover("Nomad copies the JVM, with all of /usr")
  need("java")
  local volumes, data = require("tests.lib.volumes"), test.directory()
  assert(fs.chmod(data, tonumber("777", 8)))
  local agent = confined.agent(cluster.single, ENABLED .. volumes.static("data", data))
  local options = 'jvm_options = ["-Xint", "-Xlog:gc:file=/data/%s.log"]\nargs = ["-help"]\nclass = "%s"'
  for name, status in pairs({ writes = "complete", reads = "failed" }) do
    local mount = volumes.mount("v", "/data", "read_only = " .. tostring(name == "reads"))
    local user = task("java", options:format(name, MAIN), mount)
    confined.batch(agent, name, status, volumes.request("v", "data"), user)
  end
  test.equal(fs.list(data), { "writes.log" })
end)

test.case("qemu runs an allowed image, outlasts the agent, and presses the power button", function()
  cluster.only_drover("Nomad maps only the ports of a task's own network block")
  need("qemu-system-x86_64")
  local images = test.directory()
  assert(fs.write(images .. "/a,b.img", ("\0"):rep(1 << 20)))
  local plugin = ('image_paths = ["%s"]\nargs_allowlist = ["-trace", "-S"]'):format(images)
  local agent = cluster.single({ config = ENABLED .. block('plugin "qemu"', block("config", plugin)) })
  test.contains(attributes(agent, "driver.qemu.version")["driver.qemu.emulators"], "x86_64")

  local image = ('image_path = "%s/a,b.img"\n'):format(images)
  local config = image
    .. [[
    args              = ["-S", "-trace", "qemu_system_powerdown_request"]
    graceful_shutdown = true
    guest_agent       = true
    drive_interface   = "virtio"
    port_map { db = 6539 }]]
  agent:run(
    job(
      "j",
      group("g", block("network", 'port "db" { static = 7000 }'), task("qemu", config, 'kill_timeout = "2s"'))
    )
  )
  local alloc = agent:wait_allocs("j", "running")[1]
  local directory = ("%s/alloc/%s/t/"):format(agent.data_dir, alloc.ID)
  test.wait_for("the forwarded port, and the sockets", function()
    assert(require("net").dial("127.0.0.1:7000")):close()
    return fs.stat(directory .. "qa.sock") and fs.stat(directory .. "qm.sock")
  end)
  test.contains(agent:cli({ "alloc", "exec", alloc.ID, "true" }, { code = 1 }).stderr, "cannot run a command")
  agent:kill()
  agent:start():wait_ready()
  agent:cli({ "job", "stop", "-detach", "j" })
  agent:wait_allocs("j", "complete")
  test.contains(files.read(directory .. "../alloc/logs/t.stderr.0"), "qemu_system_powerdown_request")
  test.equal(probe.state(agent, alloc).Restarts, 0)
  confined.wait_no_trace(alloc)

  assert(fs.symlink(agent:write("other.img", ""), images .. "/link.img"))
  for name, case in pairs({
    outside = { ('image_path = "%s/link.img"'):format(images), "is not in the allowed paths" },
    flag = { image .. 'args = ["-drive", "file=x"]', '"-drive" is not in args_allowlist' },
    port = { image .. "port_map { none = 1 }", 'unknown port label "none"' },
  }) do
    test.contains(
      confined.messages(agent, confined.batch(agent, name, "failed", task("qemu", case[1]))),
      case[2]
    )
  end
end)

return test.run()
