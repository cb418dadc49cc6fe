--- Runs a program on the host, with no isolation.
local exec = require("core.exec")
local fs = require("core.fs")
local ranges = require("util.ranges")
local schema = require("schema")
local shim = require("drivers.shim")
local sys = require("core.sys")
local tables = require("util.tables")

local CGROUP_ROOT = "/sys/fs/cgroup"
local DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

schema.record("RawExecPlugin", {
  { "enabled", "bool", doc = "Off unless the agent runs with -dev." },
  { "denied_host_uids", "string", default = "", doc = "User IDs and ranges that no task may run as." },
  { "denied_host_gids", "string", default = "", doc = "Groups that no task's user may be in." },
  { "denied_envvars", "[]string", doc = "Variables kept from all tasks; * matches any text." },
})

schema.record("RawExecTask", {
  { "command", "string", required = true, doc = "Looked for in local/, the task's directory, then PATH." },
  { "args", "[]string" },
  { "work_dir", "string", default = "", doc = "An absolute path; by default the task's directory." },
  { "oom_score_adj", "int", default = 0, doc = "From 0 to 1000." },
  { "denied_envvars", "[]string", doc = "Variables kept from this task; * matches any text." },
  { "cgroup_v1_override", "map[string]", doc = "For each controller, an existing cgroup to join." },
  { "cgroup_v2_override", "string", default = "", doc = "An existing cgroup to join." },
})

---@class drivers.RawExec: drivers.Instance
---@field enabled boolean
---@field denied_uids Ranges
---@field denied_gids Ranges
---@field denied_envvars string[]
local RawExec = {}
RawExec.__index = RawExec

---@return drivers.Status
function RawExec:fingerprint()
  return {
    detected = self.enabled,
    healthy = self.enabled,
    description = self.enabled and "Healthy" or "disabled",
  }
end

--- Nothing if the task is to run as the agent does.
---@param name string
---@return core.User?, string?
function RawExec:user_for(name)
  if name == "" and #self.denied_uids + #self.denied_gids == 0 then
    return nil
  end
  local user, problem = exec.user(name == "" and sys.uid() or name)
  if not user then
    return nil, problem or ("unknown user %s"):format(name == "" and sys.uid() or name)
  elseif ranges.contain(self.denied_uids, user.uid) then
    return nil, ("running as uid %d is disallowed"):format(user.uid)
  end
  for _, group in ipairs(user.groups) do
    if ranges.contain(self.denied_gids, group) then
      return nil, ("running as gid %d is disallowed"):format(group)
    end
  end
  return user.uid ~= sys.uid() and user or nil
end

---@param path string
---@return core.FileInfo?
local function regular_file(path)
  local info = not path:find("\0", 1, true) and fs.stat(path)
  return info and info.kind == "file" and info or nil
end

---@param command string
---@param directory string
---@return string?
local function find_program(command, directory)
  local places = command:sub(1, 1) == "/" and { command }
    or { directory .. "/local/" .. command, directory .. "/" .. command }
  for _, path in ipairs(places) do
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

---@param env table<string, string>
---@param globs string[]?
local function remove_variables(env, globs)
  for _, glob in ipairs(globs or {}) do
    for name in pairs(env) do
      if require("util.glob").matches(glob, name) then
        env[name] = nil
      end
    end
  end
end

---@param config table
---@return string[] files
local function cgroups_of(config)
  local joined = {}
  local function add(root, path)
    joined[#joined + 1] = (path:sub(1, 1) == "/" and path or root .. "/" .. path) .. "/cgroup.procs"
  end
  for controller, path in tables.sorted(config.cgroup_v1_override or {}) do
    add(CGROUP_ROOT .. "/" .. controller, path)
  end
  if config.cgroup_v2_override ~= "" then
    add(CGROUP_ROOT, config.cgroup_v2_override)
  end
  return joined
end

---@param config table
---@return string? problem
local function check(config)
  if config.work_dir ~= "" and config.work_dir:sub(1, 1) ~= "/" then
    return "work_dir must be an absolute path"
  elseif config.oom_score_adj < 0 then
    return "oom_score_adj must not be negative"
  elseif config.oom_score_adj > 1000 then
    return "oom_score_adj must not be over 1000"
  elseif config.cgroup_v2_override ~= "" and next(config.cgroup_v1_override or {}) then
    return "cgroup_v1_override and cgroup_v2_override cannot both be set"
  end
end

---@param _ drivers.Handle
---@param command drivers.Command
---@return drivers.Session?, string?
local function exec(_, command)
  local path, user = find_program(command.args[1], command.directory), command.task.User
  if not path then
    return nil, ('binary "%s" could not be found'):format(command.args[1])
  elseif user ~= "" and (require("core.exec").user(user) or {}).uid ~= sys.uid() then
    return nil, "cannot run a command in a task of another user"
  end
  return require("drivers.session").start(
    { path, table.unpack(command.args, 2) },
    command.env,
    command.directory,
    command.tty
  )
end

---@param handle drivers.Handle?
---@param ... any
---@return drivers.Handle?, any ...
local function with_exec(handle, ...)
  if handle then
    handle.exec = exec
  end
  return handle, ...
end

---@param run drivers.Run
---@return drivers.Handle?, string?, boolean?
function RawExec:start(run)
  local config, task = run.config, run.task
  local user, problem = self:user_for(task.User)
  problem = problem or check(config)
  if problem then
    return nil, "failed driver config validation: " .. problem
  end
  local path = find_program(config.command, run.directory)
  if not path then
    return nil, ('binary "%s" could not be found'):format(config.command)
  end

  local env = tables.merge(run.env)
  for name, value in pairs(user and { HOME = user.home, USER = user.name, LOGNAME = user.name } or {}) do
    env[name] = (task.Env or {})[name] and env[name] or value
  end
  remove_variables(env, self.denied_envvars)
  remove_variables(env, config.denied_envvars)

  return with_exec(shim.start({
    record = run.record,
    label = run.alloc.ID:sub(1, 8) .. "/" .. task.Name,
    path = path,
    args = tables.extend({ path }, config.args or {}),
    env = env,
    cwd = config.work_dir ~= "" and config.work_dir or run.directory,
    user = user,
    cgroups = cgroups_of(config),
    oom_score_adj = config.oom_score_adj > 0 and config.oom_score_adj or nil,
    logs = run.logs,
    durable = run.durable,
  }))
end

---@param record string
---@return drivers.Handle?, string?
function RawExec:recover(record)
  return with_exec(shim.recover(record))
end

---@type drivers.Driver
return {
  name = "raw_exec",
  api = 1,
  summary = "Runs a program on the host, with no isolation.",
  plugin_config = "RawExecPlugin",
  task_config = "RawExecTask",
  new = function(options, settings)
    local uids, bad_uids = ranges.parse(options.denied_host_uids)
    local gids, bad_gids = ranges.parse(options.denied_host_gids)
    if not uids or not gids then
      return nil, bad_uids and "denied_host_uids: " .. bad_uids or "denied_host_gids: " .. bad_gids
    end
    local enabled = options.enabled
    if enabled == nil then
      enabled = settings.flag("driver.raw_exec.enable", settings.dev)
    end
    local driver =
      { enabled = enabled, denied_uids = uids, denied_gids = gids, denied_envvars = options.denied_envvars }
    return setmetatable(driver, RawExec), nil
  end,
}
