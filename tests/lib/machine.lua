--- Faults of an agent's machine: its power, its disk, its clock and its descriptors.
local Agent = require("tests.lib.agent")
local files = require("util.files")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local machine = {}

local function shell(script, ...)
  local result = assert(process.run({ "sh", "-ec", script, "sh", ... }))
  assert(result.code == 0, result.stderr)
  return result.stdout
end

--- EXT4_IOC_SHUTDOWN with NOLOGFLUSH: nothing more reaches the device, not even the journal.
local SHUT_DOWN = [[
import fcntl, os, struct, sys
os.write(os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT), b"x")
fcntl.ioctl(os.open(sys.argv[1], os.O_RDONLY), 0x8004587D, struct.pack("I", 2))]]

--- Puts the data of an agent that has not started on an ext4 disk of its own. Returns a function that cuts the power:
--- what was not synced is lost, every process of the test ends, and the next start is in another boot.
function machine.with_power_switch(agent)
  test.need("root")
  local image, data = agent.directory .. "/disk", agent.data_dir
  local function mount()
    shell('mount -o loop,commit=3600 "$1" "$2"', image, data)
  end
  shell('truncate -s 2G "$1"; mkfs.ext4 -q "$1"; mkdir "$2"', image, data)
  mount()
  return function()
    local unsynced = data .. "/" .. sys.uuid()
    shell('python3 -c "$1" "$2" "$3"', SHUT_DOWN, data, unsynced)
    require("tests.lib.cluster").kill_others()
    agent:kill()
    Agent.unmount_beneath(data)
    test.wait_for("the disk to be free", function()
      return shell('umount "$1"', data)
    end)
    mount()
    assert(files.read(unsynced) ~= "x", "the cut lost nothing")
    local boot = agent:write("boot-" .. sys.uuid(), sys.uuid() .. "\n")
    shell('mount --bind "$1" /proc/sys/kernel/random/boot_id', boot)
  end
end

--- Makes system calls of a running agent fail with EIO, until the result is closed. `only` narrows them to those on
--- one `path`, from the `first` on.
function machine.fail_calls(agent, calls, only)
  local log = agent.directory .. "/strace-" .. sys.uuid()
  local pid = tostring(agent.process.pid)
  local injection = ("inject=%s:error=EIO:when=%d+"):format(calls, only and only.first or 1)
  local command = { "strace", "-f", "-p", pid, "-e", "trace=" .. calls, "-e", injection }
  tables.extend(command, only and { "-P", only.path })
  local tracer = assert(process.spawn(command, { stdout = { file = log }, stderr = "stdout" }))
  test.wait_for("strace to attach", function()
    return assert(files.read(log)):find("attached")
  end)
  return require("async").defer(function()
    tracer:signal("SIGTERM")
    tracer:wait()
  end)
end

--- Gives agents that have not started a wall clock of their own. Returns a function that sets how far ahead it is,
--- such as "+2d" or "-3h".
function machine.with_clock(agents)
  local path = test.directory() .. "/offset"
  local library = assert(shell("ls /usr/lib/*/faketime/libfaketimeMT.so.1"):match("%S+"))
  for _, agent in ipairs(agents) do
    agent.env = tables.merge(agent.env, {
      LD_PRELOAD = library,
      FAKETIME_TIMESTAMP_FILE = path,
      FAKETIME_NO_CACHE = "1",
      FAKETIME_DONT_FAKE_MONOTONIC = "1",
      FAKETIME_FORCE_MONOTONIC_FIX = "0",
      NO_FAKE_STAT = "1",
    })
  end
  local function set(offset)
    assert(files.replace(path, offset .. "\n"))
  end
  set("+0")
  return set
end

--- Leaves a running agent no descriptor to open, until the result is closed.
function machine.use_up_descriptors(agent)
  local pid = tostring(agent.process.pid)
  local before = shell('prlimit --pid "$1" --nofile --output SOFT --noheadings', pid):match("%S+")
  shell('prlimit --pid "$1" --nofile=3:', pid)
  return require("async").defer(function()
    shell('prlimit --pid "$1" --nofile="$2":', pid, before)
  end)
end

return machine
