--- A task that is a program of this machine: its shim, cgroups and network, and commands run inside it.
--- What a later agent needs for those is noted in the run's record.
local cgroup = require("drivers.cgroups.group")
local cgroups = require("drivers.cgroups")
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local shim = require("drivers.shim")
local sys = require("core.sys")
local tables = require("util.tables")

local program = {}

local DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
local TYPE_BITS, REGULAR = 0xF000, 0x8000
local PERMISSIONS, RUNNABLE = tonumber("777", 8), tonumber("555", 8)
local ROOT_PLACES = { "/local", "", "/usr/local/bin", "/usr/bin", "/bin" }

--- Notes outlive the agent that wrote them, so a field never changes its meaning.
---@class drivers.program.Note
---@field cwd string
---@field user core.User?
---@field capabilities integer?
---@field rooted boolean? it has a root of its own
---@field apart boolean? it has namespaces of its own
---@field hidden string[]? globs of the variables that are kept from it
---@field cgroup cgroups.Group?
---@field joins string[]?

---@param path string
---@return core.FileInfo?
local function regular_file(path)
  local info = not path:find("\0", 1, true) and fs.stat(path)
  return info and info.kind == "file" and info or nil
end

--- Looks in the task's local/ and its directory, if one is given, and then in the agent's PATH.
---@param command string
---@param directory string?
---@return string?
function program.find(command, directory)
  local places = command:sub(1, 1) == "/" and { command }
    or directory and { directory .. "/local/" .. command, directory .. "/" .. command }
  for _, path in ipairs(places or {}) do
    if regular_file(path) then
      return path
    end
  end
  for folder in (command:find("/") and "" or os.getenv("PATH") or DEFAULT_PATH):gmatch("[^:]+") do
    local info = folder:sub(1, 1) == "/" and regular_file(folder .. "/" .. command)
    if info and info.mode & tonumber("111", 8) ~= 0 then
      return folder .. "/" .. command
    end
  end
end

--- A download or a rendered script is often not executable. No file outside the allocation is changed.
---@param run drivers.Run
---@param paths string[] of this machine; the first that is a file counts
function program.make_executable(run, paths)
  local top = files.directory_of(run.directory) .. "/"
  for _, path in ipairs(paths) do
    local root <close> = path:sub(1, #top) == top and file.open(top, "directory") or nil
    local found <close> = root and root:beneath("./" .. path:sub(#top + 1), true)
    local mode = found and (found:stat() or {}).mode or 0
    if found and mode & TYPE_BITS == REGULAR then
      fs.chmod("/proc/self/fd/" .. found:fd(), mode & PERMISSIONS | RUNNABLE)
      return
    end
  end
end

--- Where a command may be, for a task with a root of its own. Only its shim can look there.
---@param command string
---@return string[]
function program.places_in_root(command)
  return command:sub(1, 1) == "/" and { command }
    or tables.map(ROOT_PLACES, function(place)
      return place .. "/" .. command
    end)
end

---@param given table<string, string>
---@param task table
---@param note drivers.program.Note
---@return table<string, string>
local function environment(given, task, note)
  local env, user = tables.merge(given), note.user
  for name, value in pairs(user and { HOME = user.home, USER = user.name, LOGNAME = user.name } or {}) do
    env[name] = (task.Env or {})[name] and env[name] or value
  end
  if note.rooted and env.TMPDIR and not (task.Env or {}).TMPDIR then
    env.TMPDIR = "/tmp"
  end
  for _, glob in ipairs(note.hidden or {}) do
    for name in pairs(env) do
      if require("util.glob").matches(glob, name) then
        env[name] = nil
      end
    end
  end
  return env
end

---@class drivers.program.Handle: drivers.Handle
---@field run drivers.shim.Run
local Handle = {}
Handle.__index = Handle

function Handle:wait()
  local exit = self.run:wait()
  local group = not exit.interrupted and (self.run:note() or {}).cgroup
  if group then
    if exit.code == 128 + sys.signals.SIGKILL and cgroup.ran_out_of_memory(group) then
      exit.oom_killed, exit.message = true, "OOM Killed"
    end
    cgroup.remove(group)
  end
  return exit
end

function Handle:signal(signal)
  self.run:signal(signal)
end

function Handle:stop(signal, grace)
  self.run:stop(signal, grace)
end

function Handle:release()
  self.run:release()
end

function Handle:stats()
  local note = self.run:note() or {}
  return note.rooted and note.cgroup and cgroup.usage(note.cgroup) or self.run:stats()
end

--- The task's directory in /proc, which goes on meaning that process even if its PID is reused.
---@param run drivers.shim.Run
---@return core.File?
local function open_process(run)
  local directory = run.shim and run.pid and file.open("/proc/" .. run.pid, "directory")
  local stat = directory and files.read(("/proc/self/fd/%d/stat"):format(directory:fd())) or ""
  if directory and math.tointeger(stat:match(".*%) %a (%d+)")) == run.shim:pid() then
    return directory
  elseif directory then
    directory:close()
  end
end

function Handle:exec(command)
  local name, user = command.args[1], command.task.User
  local note = self.run:note()
  if not note then
    local found, problem = require("drivers.users").find(user, { uids = {}, gids = {} })
    if problem then
      return nil, problem
    end
    note = { cwd = command.directory, user = found }
  end
  local paths = note.rooted and program.places_in_root(name) or { program.find(name, command.directory) }
  local task <close> = open_process(self.run)
  if not paths[1] then
    return nil, ('binary "%s" could not be found'):format(name)
  elseif not task then
    return nil, "the task has ended"
  end
  return require("drivers.session").start(command.tty, function(streams)
    return self.run:visit(streams, task, {
      path = paths,
      args = { paths[1], table.unpack(command.args, 2) },
      env = environment(command.env, command.task, note),
      cwd = note.cwd,
      user = note.user,
      capabilities = note.capabilities,
      cgroups = note.joins,
      join_namespaces = note.apart,
    })
  end)
end

---@param run drivers.shim.Run?
---@param ... any
---@return drivers.program.Handle?, any ...
local function handle_of(run, ...)
  return run and setmetatable({ run = run, started = run.started, over = not run.shim }, Handle), ...
end

---@param network table a run's
---@param launch table
local function join_network(network, launch)
  launch.network, launch.binds = network.namespace, launch.binds or {}
  launch.hostname = launch.root and network.hostname ~= "" and network.hostname or nil
  if network.resolv_conf then
    tables.extend(launch.binds, { "read", network.resolv_conf, "/etc/resolv.conf" })
  end
  if network.hosts and launch.root then
    tables.extend(launch.binds, { "read", network.hosts, "/etc/hosts" })
  end
end

--- Starts a run, within its resources unless `launch` names cgroups or this machine has none to give.
---@param settings client.Settings
---@param run drivers.Run
---@param launch table the driver's part of a drivers.shim.Launch, and perhaps `hidden` and `limits_own_memory`
---@return drivers.program.Handle?, string?, boolean?
function program.start(settings, run, launch)
  local manager, group = cgroups.of(settings), nil
  if not launch.cgroups and not manager.problem then
    local problem
    group, problem = manager:create(run, launch.limits_own_memory)
    if not group then
      return nil, problem, true
    end
    launch.cgroups, launch.birth_cgroup = group.joins, group.own.unified
  end
  if run.network and sys.uid() ~= 0 then
    run.notify("The group's dns block has no effect on this task, because the agent is not root")
  else
    join_network(run.network or {}, launch)
  end
  ---@type drivers.program.Note
  local note = {
    cwd = launch.cwd,
    user = launch.user,
    capabilities = launch.capabilities,
    rooted = launch.root ~= nil,
    apart = (launch.network or (launch.binds or {})[1]) ~= nil,
    hidden = launch.hidden,
    cgroup = group,
    joins = launch.cgroups,
  }
  local started, problem, transient = shim.start(tables.merge(launch, {
    record = run.record,
    label = run.alloc.ID:sub(1, 8) .. "/" .. run.task.Name,
    env = environment(run.env, run.task, note),
    logs = run.logs,
    durable = run.durable,
    note = note,
  }))
  if not started and group then
    cgroup.remove(group)
  end
  return handle_of(started, problem, transient)
end

---@param record string
---@return drivers.program.Handle?, string?
function program.recover(record)
  return handle_of(shim.recover(record))
end

return program
