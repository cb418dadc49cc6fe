local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local fs = require("core.fs")
local probe = require("tests.lib.task_probe")
local test = require("tests.lib.test")

local batch, output, task = confined.batch, confined.output, confined.task
local block, group, job = cluster.block, cluster.group, cluster.job
local CAPABILITIES = "grep CapEff /proc/self/status | cut -f2"

local function namespace(kind)
  return assert(require("process").run({ "readlink", "/proc/self/ns/" .. kind })).stdout
end

test.case("a task has its own root, user, processes and capabilities, as its options say", function()
  local agent = confined.agent(cluster.dev)
  local facts = "id -un; echo $$ $PWD $USER $NOMAD_ALLOC_DIR $NOMAD_TASK_DIR $NOMAD_SECRETS_DIR; ls /etc; "
    .. "test -e $DIR || echo hidden; stat -f -c %T /secrets; echo ok >/dev/null >/alloc/data/a >/local/b >/tmp/c; "
  local alloc = batch(
    agent,
    "j",
    "complete",
    task("t", facts .. CAPABILITIES),
    task("few", "pwd; " .. CAPABILITIES, 'cap_drop = ["all"]\ncap_add = ["CAP_CHOWN"]\nwork_dir = "/local"'),
    task("apart", "readlink /proc/self/ns/ipc"),
    task("ipc", "readlink /proc/self/ns/ipc", 'ipc_mode = "host"'),
    task("pid", "readlink /proc/self/ns/pid", 'pid_mode = "host"'),
    task("daemon", "id -u", "", 'user = "daemon"')
  )
  test.equal(
    output(agent, alloc, "t", "5fb\n"),
    "nobody\n1 / nobody /alloc /local /secrets\npasswd\nhidden\ntmpfs\n00000000a80405fb\n"
  )
  test.equal(output(agent, alloc, "few", "1\n"), "/local\n0000000000000001\n")
  assert(output(agent, alloc, "apart") ~= namespace("ipc"))
  test.equal(
    { output(agent, alloc, "ipc"), output(agent, alloc, "pid") },
    { namespace("ipc"), namespace("pid") }
  )
  test.equal(output(agent, alloc, "daemon"), "1\n")
  test.contains(agent:cli({ "alloc", "fs", alloc.ID, "alloc/data" }).stdout, " a\n")

  for name, case in pairs({
    raw = { 'cap_add = ["net_raw"]', "", "does not allow the following capabilities: net_raw" },
    mode = { 'pid_mode = "other"', "", 'pid_mode must be "private" or "host"' },
    root = { "", 'user = "root"', 'running as user "root" is disallowed' },
  }) do
    local failed = batch(agent, name, "failed", task("t", "true", case[1], case[2]))
    test.contains(confined.messages(agent, failed), case[3])
  end
end)

test.case("in the paths of a template, alloc/ is the shared directory", function()
  local agent = confined.agent(cluster.dev)
  local function template(from, destination)
    return block("template", from, ('destination = "%s"'):format(destination))
  end
  local first = confined.task(
    "first",
    "cat /alloc/data/word",
    nil,
    template('data = "hello\\n"', "alloc/data/word"),
    block("lifecycle", 'hook = "prestart"')
  )
  local second = block(
    'task "t"',
    'driver = "exec"',
    block("config", 'command = "/alloc/run.sh"'),
    template('data = "#!/bin/busybox sh\\nread word </local/copy; echo $word"', "/alloc/run.sh"),
    template('source = "alloc/data/word"', "local/copy")
  )
  local alloc = confined.batch(agent, "j", "complete", first, second)
  test.equal({ output(agent, alloc, "first"), output(agent, alloc, "t") }, { "hello\n", "hello\n" })
end)

test.case("the usual root is the host's, read-only, and nothing is copied", function()
  cluster.only_drover("Nomad copies it")
  local agent = confined.agent(cluster.single, "")
  local script = "/usr/bin/python3 -c 'print(6 * 7)'; "
    .. "awk '$2 ~ /^.(usr|etc|dev|sys|proc.sys)$/ { print $2, substr($4, 1, 2) }' /proc/mounts | sort; "
    .. "mknod /local/null c 1 3 && { echo >/local/null || echo barred; }"
  local prepare = cluster.task(
    "prepare",
    "mkdir -p ../own/etc ../own/local; cd ../own; echo mine >etc/mine; "
      .. "(echo '#!/bin/sh'; echo 'cat /etc/mine; id -un') >local/run",
    block("lifecycle", 'hook = "prestart"')
  )
  local own = block('task "own"', 'driver = "exec"', block("config", 'command = "run"'))
  local alloc = batch(agent, "j", "complete", task("t", script), prepare, own)
  test.equal(output(agent, alloc, "t"), "42\n/dev ro\n/etc ro\n/proc/sys ro\n/sys ro\n/usr ro\nbarred\n")
  test.equal(output(agent, alloc, "own"), "mine\nnobody\n")
  test.equal(fs.list(("%s/alloc/%s/t/usr"):format(agent.data_dir, alloc.ID)), {})

  local missing = block('task "t"', 'driver = "exec"', block("config", 'command = "no-such"'))
  alloc = batch(agent, "missing", "failed", missing)
  test.contains(confined.messages(agent, alloc), "no-such: cannot execute the program: No such file")
  confined.wait_no_trace(alloc)

  local link = cluster.task(
    "link",
    "mkdir -p ../t $DIR/outside; ln -s $DIR/outside ../t/usr",
    block("lifecycle", 'hook = "prestart"')
  )
  alloc = batch(agent, "link", "failed", link, task("t", "true"))
  test.contains(confined.messages(agent, alloc), "cannot mount /usr: Not a directory")
end)

test.case("the plugin's options hold, and the agent's own files are hidden", function()
  cluster.only_drover()
  confined.need_cgroups()
  local agent = cluster.single()
  agent:stop()
  agent:configure(([[
    client {
      cgroup_parent = "given/parent"
      chroot_env {
        %s
        "%s" = "/agent"
      }
    }
    plugin "exec" {
      config {
        no_pivot_root    = true
        default_pid_mode = "host"
        allow_caps       = ["kill", "net_raw"]
        denied_host_uids = "1-2"
      }
    }]]):format(confined.BUSYBOX, agent.directory))
  agent:start():wait_ready()
  local script = "find /agent/data/alloc /agent/data/client /agent/base.hcl; readlink /proc/self/ns/pid; "
    .. "grep -q given/parent /proc/self/cgroup && "
  local alloc = batch(agent, "j", "complete", task("t", script .. CAPABILITIES, 'cap_add = ["net_raw"]'))
  test.equal(
    output(agent, alloc, "t"),
    "/agent/data/alloc\n/agent/data/client\n/agent/base.hcl\n" .. namespace("pid") .. "0000000000002020\n"
  )
  alloc = batch(agent, "denied", "failed", task("t", "true", "", 'user = "daemon"'))
  test.contains(confined.messages(agent, alloc), "running as uid 1 is disallowed")
end)

test.case("a command runs inside a task as its user, also after the agent was killed", function()
  confined.need_cgroups()
  local server = cluster.server()
  local client = cluster.client(server, { config = confined.SMALL_ROOT })
  assert(fs.chmod(client.data_dir, tonumber("755", 8)))
  local facts = "id -un; pwd; readlink /proc/self/ns/pid; readlink /proc/self/ns/mnt; "
    .. "grep -E 'memory|^0::.*share' /proc/self/cgroup; "
    .. CAPABILITIES
  local count =
    "; i=0; until [ -e /alloc/go ]; do i=$((i+1)); echo $i >&2; sleep 0.01; done; echo $i >/alloc/last; sleep 600"
  server:run(
    job(
      "j",
      group(
        "g",
        task("t", facts .. count, 'work_dir = "/local"'),
        cluster.task("raw", "id -un; exec sleep 600", 'user = "nobody"')
      )
    )
  )
  local alloc = server:wait_allocs("j", "running")[1]
  local expected = output(server, alloc, "t", "5fb\n")
  output(server, alloc, "raw")
  if cluster.subject == "drover" then
    client:kill()
    client:start()
  end
  local function inside(name, script)
    return test.wait_for("the command", function()
      return server:cli({ "alloc", "exec", "-task", name, alloc.ID, "/bin/busybox", "sh", "-c", script }).stdout
    end)
  end
  test.equal(inside("t", facts), expected)
  test.equal(inside("raw", "id -un"), "nobody\n")

  local last =
    tonumber(inside("t", "touch /alloc/go; until [ -s /alloc/last ]; do sleep 0.01; done; cat /alloc/last"))
  local lines = {}
  for number = 1, last do
    lines[number] = number .. "\n"
  end
  test.wait_for("every line", function()
    return server:cli({ "alloc", "logs", "-stderr", alloc.ID, "t" }).stdout == table.concat(lines)
  end)
  test.equal(probe.state(server, alloc).Restarts, 0)

  if cluster.subject == "drover" then
    inside("raw", "setsid sleep 600 >/dev/null 2>&1 &")
    assert(#confined.traces(alloc) > 4)
    server:cli({ "job", "stop", "-detach", "j" })
    confined.wait_no_trace(alloc)
  end
end)

test.case("after a reboot services start again with new secrets, and finished tasks do not", function()
  cluster.only_drover()
  confined.need_cgroups()
  local server = cluster.server()
  local client = cluster.client(server, { config = confined.SMALL_ROOT })
  local script = "echo $(stat -f -c %T /secrets) $(ls /secrets); touch /secrets/old; exec sleep 600"
  server:run(job("service", group("g", probe.ONCE, task("t", script))))
  local alloc = server:wait_allocs("service", "running")[1]
  local work = batch(server, "work", "running", task("done", "echo once"), task("t", script))
  test.wait_for("one task to end", function()
    return probe.state(server, work, "done").State == "dead"
  end)
  output(server, alloc, "t")
  output(server, work, "t")

  -- What a reboot leaves: no process or mount, and records of another boot whose PIDs are others'.
  client:kill()
  local bystander <close> = assert(require("process").spawn({ "sleep", "600" }))
  for _, each in ipairs({ alloc, work }) do
    local directory = ("%s/client/allocs/%s/"):format(client.data_dir, each.ID)
    for _, name in ipairs(assert(fs.list(directory))) do
      local _, shim = require("core.exec").find_run(directory .. name)
      if shim then
        shim:signal(require("core.sys").signals.SIGKILL)
        probe.wait_gone({ shim:pid(), files.read(directory .. name):match("\nstarted (%d+)") })
        local record = files.read(directory .. name):gsub("(claimed %d+) %S+", "%1 earlier")
        assert(fs.write(directory .. name, (record:gsub("\nstarted %d+", "\nstarted " .. bystander.pid))))
      end
    end
  end
  require("tests.lib.agent").unmount_beneath(client.directory)
  client:start()

  test.equal(output(server, alloc, "t", "\n.*\n"), "tmpfs api.sock\ntmpfs api.sock\n")
  test.equal(output(server, work, "t", "\n.*\n"), "tmpfs api.sock\ntmpfs api.sock\n")
  test.equal(output(server, work, "done"), "once\n")
  server:cli({ "job", "stop", "-detach", "service" })
  confined.wait_no_trace(alloc)
  assert(bystander:alive())
end)

return test.run()
