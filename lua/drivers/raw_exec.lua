--- Runs a program on the host, with no isolation.
local cgroups = require("drivers.cgroups")
local program = require("drivers.program")
local schema = require("schema")
local tables = require("util.tables")
local users = require("drivers.users")

local CGROUP_ROOT = require("drivers.cgroups.tree").ROOT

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
---@field settings client.Settings
---@field denied drivers.Denied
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

---@param config table
---@return string[]? files nothing if it names none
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
  return joined[1] and joined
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

---@param run drivers.Run
---@return drivers.Handle?, string?, boolean?
function RawExec:start(run)
  local config = run.config
  local user, problem = users.find(run.task.User, self.denied)
  problem = problem or check(config)
  if problem then
    return nil, "failed driver config validation: " .. problem
  end
  local path = program.find(config.command, run.directory)
  if not path then
    return nil, ('binary "%s" could not be found'):format(config.command)
  end
  program.make_executable(run, { path })
  return program.start(self.settings, run, {
    path = path,
    args = tables.extend({ path }, config.args or {}),
    hidden = tables.extend(tables.extend({}, self.denied_envvars), config.denied_envvars),
    cwd = config.work_dir ~= "" and config.work_dir or run.directory,
    user = user,
    cgroups = cgroups_of(config),
    oom_score_adj = config.oom_score_adj > 0 and config.oom_score_adj or nil,
  })
end

---@param record string
---@return drivers.Handle?, string?
function RawExec:recover(record)
  return program.recover(record)
end

---@type drivers.Driver
return {
  name = "raw_exec",
  api = 1,
  summary = "Runs a program on the host, with no isolation.",
  plugin_config = "RawExecPlugin",
  task_config = "RawExecTask",
  new = function(options, settings)
    local denied, problem = users.denied(options)
    if not denied then
      return nil, problem
    end
    local enabled = options.enabled
    if enabled == nil then
      enabled = settings.flag("driver.raw_exec.enable", settings.dev)
    end
    local unlimited = enabled and cgroups.of(settings).problem
    if unlimited then
      require("log").named("client"):warn("raw_exec tasks get no limit on memory or CPU", "reason", unlimited)
    end
    local driver =
      { enabled = enabled, settings = settings, denied = denied, denied_envvars = options.denied_envvars }
    return setmetatable(driver, RawExec), nil
  end,
}
