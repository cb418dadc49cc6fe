--- One allocation with a task of each driver, through a crash and an upgrade of the agent, a reboot and a stop.
local engines = require("tests.lib.engines")

local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local fs = require("core.fs")
local jobs = require("tests.lib.container_jobs")
local probe = require("tests.lib.task_probe")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local DRIVERS = { "docker", "exec", "java", "podman", "qemu", "raw_exec" }
local COUNT =
  "echo -; n=0; while :; do n=$((n + 1)); echo $n $(cat $NOMAD_SECRETS_DIR/word); sleep 0.05; done"
local QUICK_END = 'kill_timeout = "10ms"'
local SECRET = block("template", 'data = "sesame"', 'destination = "secrets/word"')
local BOOT_ID = "/proc/sys/kernel/random/boot_id"

local function shell(script)
  local result = assert(process.run({ "sh", "-ec", script }))
  assert(result.code == 0, result.stderr)
  return result.stdout
end

local JAVA_COUNT = [[
public class Count {
  public static void main(String[] unused) throws Exception {
    System.out.print("-\n");
    for (int n = 1; ; n++, Thread.sleep(50)) System.out.print(n + " sesame\n");
  }
}]]
local QEMU_ARGS = 'args = ["-serial", "none", "-monitor", "none", "-debugcon", "stdio"]'

local function code_to_write(text)
  return (text:gsub(".", "\xb0%0\xe6\xe9"))
end

--- A boot sector that writes the next line to the debug port at each tick of the clock.
local function counting_disk()
  local line = "\x46\x89\xf0\x31\xc9\xbb\x0a\x00" -- inc si; mov ax, si; xor cx, cx; mov bx, 10
    .. "\x31\xd2\xf7\xf3\x52\x41\x85\xc0\x75\xf6" -- push each decimal digit
    .. "\x58\x04\x30\xe6\xe9\xe2\xf9" -- pop and write each
    .. code_to_write(" sesame\n")
    .. "\xfb\xf4" -- sti; hlt
  local start = code_to_write("-\n") .. "\x31\xf6" -- xor si, si
  return ("<c510I2"):pack(start .. line .. ("Bb"):pack(0xeb, -#line - 2), 0xaa55)
end

--- A task that is given one file.
local function task_of(driver, path, content, ...)
  local data = ('data = "{{ base64Decode `%s` }}"'):format(require("core.crypto").to_base64(content))
  return block(
    ('task "%s"'):format(driver),
    ('driver = "%s"'):format(driver),
    block("config", ...),
    block("template", data, ('destination = "%s"'):format(path)),
    QUICK_END
  )
end

local function tasks()
  return jobs.task("docker", "docker", COUNT, "", SECRET .. QUICK_END),
    jobs.task("podman", "podman", COUNT, "", SECRET .. QUICK_END),
    confined.task("exec", COUNT, nil, SECRET),
    cluster.task("raw_exec", COUNT, SECRET, QUICK_END),
    task_of(
      "java",
      "local/Count.java",
      JAVA_COUNT,
      'class = "local/Count.java"',
      'jvm_options = ["-XX:TieredStopAtLevel=1"]'
    ),
    task_of("qemu", "local/disk", counting_disk(), 'image_path = "local/disk"', QEMU_ARGS),
    cluster.task("init", "echo init >> $DIR/once", block("lifecycle", 'hook = "prestart"'))
end

--- Waits until each counting task has written more, and returns how many times it has begun to count.
--- A dash marks each beginning, since a task that is killed may leave half a line.
local function runs(agent, alloc)
  return tables.map(DRIVERS, function(name)
    local before, began = #jobs.output(agent, alloc, name), 0
    test.wait_for("more lines of " .. name, function()
      return jobs.output(agent, alloc, name):find("sesame\n", before + 1)
    end)
    for run in jobs.output(agent, alloc, name):gmatch("%-\n([^-]*)") do
      local number = 0
      for line in run:gmatch("([^\n]*)\n") do
        number = number + 1
        test.equal(line, number .. " sesame", name)
      end
      began = began + 1
    end
    return began
  end)
end

local function wait_started(server, alloc, after)
  return tables.map(DRIVERS, function(name)
    return test.wait_for(name .. " to run", function()
      local state = probe.state(server, alloc, name)
      assert(
        state.State == "running" and state.StartedAt > (after or 0),
        confined.messages(server, alloc, name)
      )
      return state.StartedAt
    end)
  end)
end

test.case(
  "every driver's task outlasts a crash and an upgrade, is back after a reboot, and leaves nothing",
  function()
    cluster.only_drover("Nomad has no podman driver")
    local docker, podman = engines.docker(), engines.podman()
    confined.need_cgroups()
    local server, program = cluster.server(), test.directory() .. "/drover"
    local function install()
      os.remove(program)
      assert(fs.write(program, assert(files.read(cluster.DROVER)), tonumber("755", 8)))
    end
    local both = block("client", 'cni_path = "/usr/lib/cni"', 'options = { "driver.denylist" = "none" }')
    local client = cluster.client(server, { config = docker:config() .. podman:config() .. both })
    client:stop()
    install()
    client.program = program
    client:start()

    local network = block("network", 'mode = "bridge"', 'port "http" { to = 80 }')
    local alloc = jobs.start(server, "all", "service", network, tasks())
    local started = wait_started(server, alloc)
    runs(client, alloc)
    client:kill()
    test.equal(runs(client, alloc), { 1, 1, 1, 1, 1, 1 })
    install()
    client:start()
    for _, name in ipairs({ "docker", "exec", "java", "podman", "raw_exec" }) do
      test.wait_for(name .. " to be found again", function()
        return server:cli({ "alloc", "exec", "-task", name, alloc.ID, "true" })
      end)
    end
    test.equal(runs(client, alloc), { 1, 1, 1, 1, 1, 1 })
    test.equal(wait_started(server, alloc), started)

    -- What a reboot leaves: no process, mount or rule, and another boot's ID.
    client:kill()
    for _, name in ipairs(assert(fs.list(("%s/client/allocs/%s"):format(client.data_dir, alloc.ID)))) do
      local record = ("%s/client/allocs/%s/%s"):format(client.data_dir, alloc.ID, name)
      local _, shim = require("core.exec").find_run(record)
      if shim then
        shim:signal(require("core.sys").signals.SIGKILL)
        probe.wait_gone({ shim:pid(), files.read(record):match("\nstarted (%d+)") })
      end
    end
    docker:cli("kill", table.unpack(docker:containers()))
    podman:cli("kill", table.unpack(podman:containers()))
    require("tests.lib.agent").unmount_beneath(client.directory)
    shell(
      "ip link del nomad; rm -r /run/cni; printf '*nat\\nCOMMIT\\n*filter\\nCOMMIT\\n' | iptables-restore"
    )
    shell("cat /proc/sys/kernel/random/uuid >/run/boot_id; mount --bind /run/boot_id " .. BOOT_ID)
    test.cleanup(function()
      shell("umount " .. BOOT_ID)
    end)
    client:start()
    table.sort(started)
    wait_started(server, alloc, started[#started])
    test.equal(runs(client, alloc), { 2, 2, 2, 2, 2, 2 })
    test.equal(server:lines("once"), { "init" })

    server:cli({ "job", "stop", "-detach", "all" })
    server:wait_allocs("all", "complete")
    confined.wait_no_trace(alloc)
    test.equal(shell(("find %s/alloc -name word"):format(client.data_dir)), "", "secrets on the disk")
    test.wait_for("no container, namespace or rule", function()
      test.equal({ docker:containers(), podman:containers() }, { {}, {} })
      local left = shell("iptables-save; grep nsfs /proc/mounts || :; ip link")
      return assert(
        not left:find(alloc.ID, 1, true) and not left:find("veth") and not left:find("172%.26%.64%.%d+/32"),
        left
      )
    end)
  end,
  120
)

return test.run()
