--- Runs a process under a shim, and finds it again after the agent has restarted.
--- Every driver whose tasks are processes of this machine builds on it. See core/exec/protocol.h.
local BOOT_ID = require("util.boot_id")
local async = require("async")
local duration = require("util.duration")
local exec = require("core.exec")
local file = require("core.file")
local files = require("util.files")
local json = require("json")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")

local shim = {}

local RECORD_VERSION = 1

---@class drivers.shim.Record
---@field mark integer?
---@field boot_id string?
---@field pid integer?
---@field started integer?
---@field note string?
---@field failure string?
---@field exit drivers.Exit?

--- An empty table if the run was never claimed.
---@param path string
---@return drivers.shim.Record?, string?
local function read_record(path)
  local text = files.read(path) or ""
  local version = tonumber(text:match("^drover%-run (%d+)\n"))
  if version and version ~= RECORD_VERSION then
    return nil,
      ("%s has format %d, and this version of drover reads %d"):format(path, version, RECORD_VERSION)
  end
  local mark, boot_id = text:match("\nclaimed (%d+) (%S+)\n")
  local pid, started = text:match("\nstarted (%d+) (%d+)\n")
  local code, signal, ended = text:match("\nexited (%d+) (%d+) (%d+)\n")
  return {
    -- A power cut can leave garbage in the file, which then is a run of some earlier boot.
    boot_id = boot_id or (text ~= "" and "" or nil),
    mark = math.tointeger(mark),
    pid = math.tointeger(pid),
    started = math.tointeger(started),
    note = text:match("\nnote ([^\n]*)\n"),
    failure = text:match("\nfailed ([^\n]*)\n"),
    exit = code and { code = tonumber(code), signal = tonumber(signal), time = tonumber(ended) },
  }
end

---@class drivers.shim.Run: drivers.Handle
---@field pid integer? the task's
---@field shim core.Process? while it is alive
---@field package path string
local Run = {}
Run.__index = Run

--- Kills what a shim left behind when it was killed itself.
---@param mark integer
local function sweep(mark)
  local pause = duration.MILLISECOND
  while exec.sweep(mark) > 0 and pause < 5 * duration.SECOND do
    async.sleep(pause)
    pause = pause * 5 // 4
  end
end

--- Waits until the task and all its descendants are gone.
---@return drivers.Exit
function Run:wait()
  if self.shim then
    process.readable(self.shim)
    self.shim:reap()
    self:release()
  end
  local record = read_record(self.path) or {}
  if record.exit then
    return record.exit
  elseif record.boot_id ~= BOOT_ID and record.boot_id then
    return { code = -1, signal = 0, time = sys.now(), interrupted = true, message = "the machine restarted" }
  end
  sweep(record.mark or 0)
  local killed = sys.signals.SIGKILL
  return { code = 128 + killed, signal = killed, time = sys.now(), message = "the task's shim was killed" }
end

--- What the driver had noted at the start. It is read anew each time, so an idle task holds none of it.
---@return table?
function Run:note()
  local text = (read_record(self.path) or {}).note
  return text and json.decode(text)
end

---@param signal integer
function Run:signal(signal)
  if self.shim then
    self.shim:signal_task(signal)
  end
end

--- The shim keeps the time, so a stop goes through even if the agent does not live to see it.
---@param signal integer
---@param grace integer
function Run:stop(signal, grace)
  if self.shim then
    self.shim:signal_task(signal, grace)
    self.shim:signal(sys.signals.SIGCONT)
  end
end

---@return drivers.Usage?
function Run:stats()
  return self.shim and require("drivers.process_usage").below(self.shim:pid())
end

function Run:release()
  if self.shim then
    self.shim:close()
    self.shim = nil
  end
end

---@param path string
---@param watcher core.Process?
---@param record drivers.shim.Record
---@return drivers.shim.Run
local function new_run(path, watcher, record)
  return setmetatable({ path = path, shim = watcher, pid = record.pid, started = record.started }, Run)
end

--- Finds a run that an earlier agent may have started. Returns nothing if its task never ran.
---@param path string
---@return drivers.shim.Run?, string?
function shim.recover(path)
  while true do
    local state, watcher = exec.find_run(path)
    if not state then
      return nil, watcher --[[@as string]]
    end
    ---@cast watcher core.Process?
    local record, problem = read_record(path)
    if not record then
      return nil, problem
    elseif state == "idle" and (record.failure or not record.boot_id) then
      os.remove(path)
      return nil
    elseif state == "idle" or (watcher and record.pid) then
      return new_run(path, watcher, record), nil
    elseif watcher then
      watcher:close()
    end
    async.sleep(duration.MILLISECOND)
  end
end

---@class drivers.shim.Launch
---@field record string a path that names this run alone
---@field label string shown by ps
---@field path string|string[] the program, or the places where it may be
---@field args string[] beginning with its name
---@field env table<string, string>
---@field cwd string
---@field durable boolean? sync the exit status to the disk
---@field user core.User?
---@field cgroups string[]? the files through which to join them
---@field birth_cgroup string? a version 2 directory that stands for all of those
---@field capabilities integer? a mask of all that it may have
---@field network string? the path of a namespace
---@field hostname string?
---@field private_pids boolean?
---@field private_ipc boolean?
---@field root string? a directory to make its root
---@field no_pivot boolean?
---@field binds string[]? see core/exec/shim/spec.h
---@field note table? see `Run:note`
---@field visit boolean?
---@field join_namespaces boolean?
---@field oom_score_adj integer?
---@field logs drivers.Logs? without it, output is dropped

local SWITCHES = { "durable", "private_pids", "private_ipc", "no_pivot", "visit", "join_namespaces" }
local VALUES = { "cwd", "oom_score_adj", "birth_cgroup", "capabilities", "network", "hostname", "root" }

---@param launch drivers.shim.Launch
---@return string?, string?
local function encode(launch)
  local entries, problem = {}, nil
  local function add(name, value)
    if value then
      entries[#entries + 1] = name .. "=" .. value .. "\0"
      if tostring(value):find("\0", 1, true) then
        problem = "the command, an argument or a variable contains a NUL byte"
      end
    end
  end
  local user, logs = launch.user or {}, launch.logs or {}
  add("boot_id", BOOT_ID)
  -- Far above any limit that someone would set in earnest.
  add("mark", string.unpack("<I7", sys.random(7)) | 1 << 60)
  for _, name in ipairs(SWITCHES) do
    add(name, launch[name] and 1)
  end
  for _, name in ipairs(VALUES) do
    add(name, launch[name])
  end
  add("note", launch.note and json.encode(launch.note))
  add("file_limit", sys.first_file_limit())
  add("uid", user.uid)
  add("gid", user.gid)
  add("log_name", logs.name)
  add("log_files", logs.max_files)
  add("log_file_size", logs.max_file_size)
  local paths = type(launch.path) == "table" and launch.path or { launch.path }
  ---@type table<string, any>
  local lists =
    { path = paths, arg = launch.args, group = user.groups, cgroup = launch.cgroups, bind = launch.binds }
  for name, values in pairs(lists) do
    for _, value in ipairs(values) do
      add(name, value)
    end
  end
  for name, value in tables.sorted(launch.env) do
    add("env", name .. "=" .. value)
  end
  return not problem and table.concat(entries) or nil, problem
end

--- Runs one more program in the task, under a shim that ends as it does.
---@param streams table `stdin`, `stdout` and `stderr`, or `terminal`
---@param task core.File the task's directory in /proc
---@param launch table part of a drivers.shim.Launch
---@return core.Process?, string?
function Run:visit(streams, task, launch)
  local spec, problem = encode(tables.merge(launch, { visit = true }))
  if not spec then
    return nil, problem
  end
  return exec.visit_run(tables.merge(streams, { task = task:fd(), image_path = self.path .. ".shim" }), spec)
end

--- Starts the task, and returns once its program is running.
---@param launch drivers.shim.Launch
---@return drivers.shim.Run?
---@return string? problem
---@return boolean? transient the fault is the agent's, so a later try may succeed
function shim.start(launch)
  local spec, problem = encode(launch)
  if not spec then
    return nil, problem
  end
  local reader <close>, writer = file.pipe()
  if not reader then
    return nil, tostring(writer), true
  end
  ---@cast writer core.File
  local watcher, failure = exec.start_run({
    record = launch.record,
    label = launch.label,
    image_path = launch.record .. ".shim",
    log_dir = launch.logs and launch.logs.directory:fd(),
    ready = writer:fd(),
  }, spec)
  writer:close()
  if not watcher then
    return nil, failure, true
  end

  local complaint = process.reader(reader):read_all()
  local record = read_record(launch.record) or {}
  local run = new_run(launch.record, watcher, record)
  if record.pid then
    return run
  end
  -- If the shim runs on, it could not record the start; a task that cannot be found must not stay.
  run:stop(sys.signals.SIGKILL, 0)
  run:wait()
  if record.failure then
    return nil,
      ("%s: %s"):format(type(launch.path) == "table" and launch.args[1] or launch.path, record.failure)
  end
  return nil, "the shim did not start: " .. (complaint ~= "" and complaint or "it was killed"), true
end

return shim
