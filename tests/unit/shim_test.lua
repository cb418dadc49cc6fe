local exec = require("core.exec")
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local shim = require("drivers.shim")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local SECOND, MIB = 1000000000, 1 << 20
local signals = sys.signals

-- One in the background, one orphaned, and one that leaves the session and forgets its environment.
local SCATTER = [[
  sleep 600 & echo $! >> pids
  (sleep 600 & echo $! >> pids)
  (setsid env -i /bin/sh -c 'echo $$ >> pids; exec sleep 600' &)
  until [ $(wc -l < pids) = 3 ]; do sleep 0.01; done; echo $$ >> pids;]]

local function launch_in(directory, script, changes)
  return tables.merge({
    record = directory .. "/" .. sys.uuid(),
    label = "test",
    path = "/bin/sh",
    args = { "sh", "-c", script },
    env = { PATH = os.getenv("PATH") },
    cwd = directory,
    logs = { directory = file.open(directory, "directory"), name = "t", max_files = 2, max_file_size = MIB },
  }, changes or {})
end

local function start(script, changes, directory)
  directory = directory or test.directory()
  local launch = launch_in(directory, script, changes)
  local run = assert(shim.start(launch))
  test.cleanup(function()
    local left = shim.recover(launch.record)
    if left then
      left:stop(signals.SIGKILL, 0)
      left:wait()
    end
  end)
  return run, directory, launch
end

local function alive(pid)
  return (files.read("/proc/" .. pid .. "/stat") or ") Z"):match(".*%) (%a)") ~= "Z"
end

local function scattered(directory)
  return test.wait_for("the descendants", function()
    local pids = { files.read(directory .. "/pids"):match(("(%d+)\n"):rep(4)) }
    return #pids == 4 and pids
  end)
end

local function logs_of(directory)
  local names = tables.filter(fs.list(directory), function(name)
    return name:find("^t%.stdout")
  end)
  table.sort(names)
  return names
end

test.case("output and the exit code are kept", function()
  local run, directory = start("echo out; printf err > /dev/stderr; exit 7")
  test.equal(run:wait().code, 7)
  test.equal(files.read(directory .. "/t.stdout.0"), "out\n")
  test.equal(files.read(directory .. "/t.stderr.0"), "err")
end)

test.case("the task inherits nothing from the shim", function()
  local run, directory = start("ls /proc/$$/fd; exec grep SigBlk /proc/self/status")
  run:wait()
  test.equal(files.read(directory .. "/t.stdout.0"), "0\n1\n2\nSigBlk:\t0000000000000000\n")
end)

test.case("a failed start names the step and the cause", function()
  local directory = test.directory()
  test.fails(
    "/no/such: cannot execute the program: No such file",
    shim.start(launch_in(directory, "", { path = "/no/such" }))
  )
  test.fails("enter the working directory", shim.start(launch_in(directory, "", { cwd = "/no/such" })))
  test.fails("NUL byte", shim.start(launch_in(directory, "a\0b")))
end)

test.case("a run starts once, whether it is running or over", function()
  local run, directory, launch = start("echo >> runs; exec sleep 600")
  test.wait_for("the task", function()
    return files.read(directory .. "/runs") == "\n"
  end)
  test.fails("file exists", shim.start(launch))
  run:stop(signals.SIGTERM, SECOND)
  run:wait()
  test.fails("file exists", shim.start(launch))
  test.equal(files.read(directory .. "/runs"), "\n")
end)

test.case("a run is found again, before and after its end", function()
  local run, directory, launch = start("exec sleep 600")
  run:release()
  local found = assert(shim.recover(launch.record))
  test.equal(found.pid, run.pid)
  found:signal(signals.SIGUSR1)
  test.equal(found:wait().signal, signals.SIGUSR1)
  test.equal(shim.recover(launch.record):wait().code, 128 + signals.SIGUSR1)
  test.equal({ shim.recover(directory .. "/never") }, {})
end)

test.case("a PID from before a reboot is not trusted", function()
  local bystander <close> = assert(process.spawn({ "sleep", "600" }))
  local record = test.directory() .. "/run"
  fs.write(
    record,
    ("drover-run 1\nclaimed 1152921504606846977 earlier\nstarted %d 1\n"):format(bystander.pid)
  )
  local run = assert(shim.recover(record))
  run:stop(signals.SIGKILL, 0)
  assert(run:wait().interrupted and alive(bystander.pid))
  fs.write(record, "drover-run 2\n")
  test.fails("format 2", shim.recover(record))
end)

test.case("a task that ignores the stop signal is killed after the grace", function()
  local run, directory = start("trap '' INT; echo ready; exec sleep 600")
  test.wait_for("the trap", function()
    return files.read(directory .. "/t.stdout.0") ~= ""
  end)
  local began = sys.steady()
  run:stop(signals.SIGINT, SECOND // 10)
  test.equal(run:wait().signal, signals.SIGKILL)
  assert(sys.steady() - began >= SECOND // 10)
end)

for name, finish in pairs({
  ["exits"] = function(_, directory)
    fs.write(directory .. "/go", "")
  end,
  ["is stopped"] = function(run)
    run:stop(signals.SIGTERM, SECOND)
  end,
  ["loses its shim"] = function(run)
    run.shim:signal(signals.SIGKILL)
  end,
}) do
  test.case("no descendant is left when the task " .. name, function()
    local bystander <close> = assert(process.spawn({ "sleep", "600" }))
    local run, directory = start(SCATTER .. "until [ -e go ]; do sleep 0.01; done")
    local pids = scattered(directory)
    test.equal(tables.filter(pids, alive), pids)
    finish(run, directory)
    run:wait()
    test.equal(tables.filter(pids, alive), {})
    assert(alive(bystander.pid))
  end)
end

test.case("the task dies with its shim, with no agent looking", function()
  local run = start("exec sleep 600")
  run.shim:signal(signals.SIGKILL)
  test.wait_for("the task to end", function()
    return not alive(run.pid)
  end)
  test.contains(run:wait().message, "shim was killed")
end)

test.case("logs rotate between lines, old files go, and a later run carries on", function()
  local run, directory = start("seq -f %099.0f 45000")
  run:wait()
  start("seq -f %099.0f 45001 45002", nil, directory):wait()
  test.equal(logs_of(directory), { "t.stdout.3", "t.stdout.4" })
  local older = files.read(directory .. "/t.stdout.3")
  assert(#older <= MIB and #older > MIB - 32768 and #older % 100 == 0)
  local expected = tonumber(older:sub(1, 99))
  for line in (older .. files.read(directory .. "/t.stdout.4")):gmatch("[^\n]+") do
    assert(tonumber(line) == expected, line)
    expected = expected + 1
  end
  test.equal(expected, 45003)
end)

test.case("output with no line ends fills each file exactly", function()
  local run, directory = start("head -c 1500000 /dev/zero")
  run:wait()
  test.equal(fs.stat(directory .. "/t.stdout.0").size, MIB)
  test.equal(fs.stat(directory .. "/t.stdout.1").size, 1500000 - MIB)
end)

test.case("a link in place of a log file is not followed", function()
  local directory = test.directory()
  fs.symlink(directory .. "/target", directory .. "/t.stdout.0")
  test.fails("open the log files", shim.start(launch_in(directory, "echo text")))
  assert(not fs.stat(directory .. "/target"))
end)

test.case("a task can run as another user", function()
  test.need("root")
  local nobody = assert(exec.user("nobody"))
  local run, directory = start("id -u; id -G > /dev/stdout", { user = nobody })
  run:wait()
  test.equal(files.read(directory .. "/t.stdout.0"), ("%d\n%d\n"):format(nobody.uid, nobody.gid))
end)

test.case("a shim is one thread and under 150 KiB, even after heavy output", function()
  local runs = {}
  for index = 1, 10 do
    local run, directory = start("seq 100000; touch done; exec sleep 600")
    test.wait_for("the output", function()
      return fs.stat(directory .. "/done")
    end)
    runs[index] = run
  end
  local proc = "/proc/" .. runs[1].shim:pid()
  test.equal(#fs.list(proc .. "/task"), 1)
  local pss = tonumber(files.read(proc .. "/smaps_rollup"):match("Pss:%s*(%d+)"))
  assert(pss < 150, pss .. " KiB")
end)

return test.run()
