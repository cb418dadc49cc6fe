--- What `exec` and `java` share: the options that say how a task is confined, and its root.
local fs = require("core.fs")
local program = require("drivers.program")
local sys = require("core.sys")
local tables = require("util.tables")
local users = require("drivers.users")

local confinement = {}

local DEFAULT_USER = "nobody"
local DEFAULT_ROOT = "/bin /etc /lib /lib32 /lib64 /run/resolvconf /run/systemd/resolve /sbin /usr"
local DEFAULT_CAPABILITIES = [[audit_write chown dac_override fowner fsetid kill mknod net_bind_service
  setfcap setgid setpcap setuid sys_chroot]]

--- In the order of the kernel's numbers.
local CAPABILITIES = [[chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap
  linux_immutable net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio
  sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease
  audit_write audit_control setfcap mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon
  bpf checkpoint_restore]]

---@param text string
---@return string[]
local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

local NAMES, BITS = words(CAPABILITIES), {}
for position, name in ipairs(NAMES) do
  BITS[name] = 1 << position - 1
end
BITS.all = (1 << #NAMES) - 1

--- A plugin record's fields, after those that it shares.
---@param own table[]
---@return table[]
function confinement.plugin_fields(own)
  return tables.extend({
    { "default_pid_mode", "string", default = "private", doc = "private or host." },
    { "default_ipc_mode", "string", default = "private", doc = "private or host." },
    { "allow_caps", "[]string", doc = "The capabilities that a task may have." },
  }, own)
end

--- A task record's fields, and then those that it shares.
---@param own table[]
---@return table[]
function confinement.task_fields(own)
  return tables.extend(own, {
    { "args", "[]string" },
    { "pid_mode", "string", default = "", doc = "private or host." },
    { "ipc_mode", "string", default = "", doc = "private or host." },
    { "cap_add", "[]string" },
    { "cap_drop", "[]string" },
    { "work_dir", "string", default = "", doc = "An absolute path in the task's root." },
  })
end

---@param setting string
---@param names string[]?
---@return integer mask, string? problem
local function mask_of(setting, names)
  local mask = 0
  for _, name in ipairs(names or {}) do
    local bit = BITS[name:lower():gsub("^cap_", "")]
    if not bit then
      return 0, ("%s names a capability that does not exist: %s"):format(setting, name)
    end
    mask = mask | bit
  end
  return mask
end

---@param options table
---@param ... string settings
---@return string? problem
local function check_modes(options, ...)
  for _, setting in ipairs({ ... }) do
    local mode = options[setting]
    if mode ~= "private" and mode ~= "host" and (mode ~= "" or setting:find("^default")) then
      return ('%s must be "private" or "host", got %q'):format(setting, mode)
    end
  end
end

---@class drivers.Confinement
---@field package settings client.Settings
---@field package options table
---@field package allowed integer capabilities
---@field package denied drivers.Denied
local Confinement = {}
Confinement.__index = Confinement

---@param options table a plugin's
---@param settings client.Settings
---@return drivers.Confinement?, string?
function confinement.new(options, settings)
  local allowed, unknown = mask_of("allow_caps", options.allow_caps or words(DEFAULT_CAPABILITIES))
  local denied, bad_ids = users.denied(options)
  local problem = unknown or bad_ids or check_modes(options, "default_pid_mode", "default_ipc_mode")
  if problem then
    return nil, problem
  end
  local self = { settings = settings, options = options, allowed = allowed, denied = denied }
  return setmetatable(self, Confinement), nil
end

--- Why no task can be confined on this machine, if that is so.
---@return string?
function Confinement:obstacle()
  return sys.uid() ~= 0 and "Driver must run as root" or require("drivers.cgroups").of(self.settings).problem
end

---@param config table
---@return integer mask, string? problem
function Confinement:capabilities(config)
  local added, bad_add = mask_of("cap_add", config.cap_add)
  local dropped, bad_drop = mask_of("cap_drop", config.cap_drop)
  local refused = tables.filter(NAMES, function(name)
    return added & ~self.allowed & BITS[name] ~= 0
  end)
  local problem = refused[1]
    and "driver does not allow the following capabilities: " .. table.concat(refused, ", ")
  local usual = mask_of("", words(DEFAULT_CAPABILITIES))
  return usual & self.allowed & ~dropped | added, bad_add or bad_drop or problem
end

local PROPAGATION = { ["host-to-task"] = ",slave", bidirectional = ",shared" }

--- The mounts of a task's root, in the threes that the shim takes.
---@param directory string the task's
---@param mounts table<string, drivers.Mount>?
---@return string[]
function Confinement:binds(directory, mounts)
  local settings, sources = self.settings, {}
  local configured = next(settings.client.ChrootEnv or {}) and settings.client.ChrootEnv
  for _, source in ipairs(configured and tables.keys(configured) or words(DEFAULT_ROOT)) do
    sources[configured and "/" .. configured[source]:gsub("^/+", "") or source] = fs.realpath(source)
  end
  local binds = { "write", directory:match("^(.*)/") .. "/alloc", "/alloc" }
  for target, source in tables.sorted(sources) do
    local has_own = next(fs.list(directory .. target) or {}) ~= nil
    -- The host's directory is read-only, so a mount point is made in the task's, and laid over it.
    for inside, mount in tables.sorted(mounts) do
      if inside:sub(1, #target + 1) == target .. "/" then
        tables.extend(binds, { "point", mount.source, inside })
        has_own = true
      end
    end
    tables.extend(binds, { has_own and "merge" or "read", source, target })
    for _, private in ipairs({ settings.alloc_dir, fs.realpath(settings.state_dir) }) do
      if private:sub(1, #source + 1) == source .. "/" then
        tables.extend(binds, { "hide", "", target .. private:sub(#source + 1) })
      end
    end
  end
  for target, mount in tables.sorted(mounts) do
    local kind = (mount.read_only and "read" or "write") .. (mount.device and ",device" or "")
    tables.extend(binds, { kind .. (PROPAGATION[mount.propagation] or ""), mount.source, target })
  end
  return binds
end

---@param run drivers.Run
---@param command string
---@param args string[]
---@return drivers.Handle?, string?, boolean?
function Confinement:start(run, command, args)
  local config, options = run.config, self.options
  local user, bad_user = users.find(run.task.User ~= "" and run.task.User or DEFAULT_USER, self.denied)
  local capabilities, bad_capabilities = self:capabilities(config)
  local problem = check_modes(config, "pid_mode", "ipc_mode")
    or config.work_dir:find("^[^/]") and "work_dir must be an absolute path"
    or bad_user
    or bad_capabilities
  if problem then
    return nil, "failed driver config validation: " .. problem
  end
  local paths = program.places_in_root(command)
  program.make_executable(
    run,
    tables.map(paths, function(path)
      return run.directory .. (path:find("^/alloc/") and "/.." or "") .. path
    end)
  )
  return program.start(self.settings, run, {
    path = paths,
    args = tables.extend({ command }, args),
    cwd = config.work_dir ~= "" and config.work_dir or "/",
    user = user,
    capabilities = capabilities,
    private_pids = (config.pid_mode ~= "" and config.pid_mode or options.default_pid_mode) == "private",
    private_ipc = (config.ipc_mode ~= "" and config.ipc_mode or options.default_ipc_mode) == "private",
    root = run.directory,
    no_pivot = options.no_pivot_root,
    binds = self:binds(run.directory, run.mounts),
  })
end

return confinement
