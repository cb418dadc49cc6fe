--- Runs a virtual machine from a disk image.
local async = require("async")
local duration = require("util.duration")
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local installed = require("drivers.installed")
local program = require("drivers.program")
local schema = require("schema")
local strings = require("util.strings")
local tables = require("util.tables")
local users = require("drivers.users")

local PREFIX = "qemu-system-"
local MONITOR, GUEST_AGENT = "qm.sock", "qa.sock"
local PROMPT_PATIENCE = 10 * duration.SECOND
local MIN_MEMORY_MB = 128
local INTERFACES = tables.set({ "ide", "scsi", "sd", "mtd", "floppy", "pflash", "virtio", "none" })

schema.record("QemuPlugin", {
  { "image_paths", "[]string", doc = "Directories outside the allocation that may hold images." },
  { "args_allowlist", "[]string", doc = "The only flags that `args` may have." },
  { "emulators_allowlist", "[]string", doc = "The only values of `emulator`." },
})

schema.record("QemuTask", {
  { "image_path", "string", required = true },
  { "emulator", "string", default = "x86_64" },
  { "machine_type", "string", default = "pc" },
  { "accelerator", "string", default = "tcg" },
  { "drive_interface", "string", default = "ide" },
  { "graceful_shutdown", "bool", doc = "Press the power button in place of sending a signal." },
  { "guest_agent", "bool", doc = "Offer qa.sock in the task's directory." },
  { "port_map", "map[int]", doc = "For each port label, the guest's port." },
  { "args", "[]string" },
})

---@class drivers.Qemu: drivers.Instance
---@field options table
---@field settings client.Settings
---@field emulator drivers.Installed
local Qemu = {}
Qemu.__index = Qemu

---@param list string[]?
---@param word string
---@return boolean
local function allows(list, word)
  return not next(list or {}) or tables.set(list or {})[word] ~= nil
end

---@return drivers.Status
function Qemu:fingerprint()
  local version = (self.emulator.answer or ""):match("version (%d[%d.]*)")
  if not version then
    return { detected = false, healthy = false, description = "" }
  end
  local emulators = {}
  for _, name in ipairs(fs.list(files.directory_of(assert(self.emulator.path))) or {}) do
    local emulator = name:sub(1, #PREFIX) == PREFIX and name:sub(#PREFIX + 1)
    emulators[#emulators + 1] = emulator and allows(self.options.emulators_allowlist, emulator) and emulator
      or nil
  end
  table.sort(emulators)
  return {
    detected = true,
    healthy = true,
    description = "Healthy",
    attributes = {
      ["driver.qemu.version"] = version,
      ["driver.qemu.emulators"] = table.concat(emulators, ","),
    },
  }
end

---@param host drivers.Host
function Qemu:attend(host)
  if self.emulator:ask() then
    host.report(self:fingerprint())
  end
end

--- The image's path with no links in it, if that is in the allocation or in one of `image_paths`.
---@param run drivers.Run
---@return string?, string?
function Qemu:image(run)
  local given = run.config.image_path
  local path = fs.realpath(given:sub(1, 1) == "/" and given or run.directory .. "/" .. given)
  for _, directory in ipairs(tables.extend({ files.directory_of(run.directory) }, self.options.image_paths)) do
    local real = fs.realpath(directory)
    if path and real and path:find(real:gsub("/?$", "/", 1), 1, true) == 1 then
      return path
    end
  end
  return nil, ("image_path %s is missing, or is not in the allowed paths"):format(given)
end

---@param config table
---@return string? problem
function Qemu:check(config)
  for _, setting in ipairs({ "emulator", "machine_type", "accelerator" }) do
    if not config[setting]:find("^[%w_.:-]+$") then
      return ("%s must be one word, not %q"):format(setting, config[setting])
    end
  end
  for _, word in ipairs(config.args or {}) do
    if word:find("^%s*%-") and not allows(self.options.args_allowlist, word) then
      return ("%q is not in args_allowlist"):format(word)
    end
  end
  if not allows(self.options.emulators_allowlist, config.emulator) then
    return ("%q is not in emulators_allowlist"):format(config.emulator)
  elseif not INTERFACES[config.drive_interface] then
    return ("unsupported drive_interface %q"):format(config.drive_interface)
  end
end

--- The arguments that pass the host's ports on to the guest.
---@param run drivers.Run
---@return string[]?, string?
local function forwarding(run)
  local rules = ""
  for label, guest in tables.sorted(run.config.port_map or {}) do
    local port = math.tointeger(run.env["NOMAD_PORT_" .. label:gsub("[^%w_.]", "_")])
    if not port then
      return nil, ("unknown port label %q"):format(label)
    end
    rules = rules .. (",hostfwd=udp::%d-:%d,hostfwd=tcp::%d-:%d"):format(port, guest, port, guest)
  end
  return rules ~= "" and { "-netdev", "user,id=user.0" .. rules, "-device", "virtio-net,netdev=user.0" } or {}
end

--- Sockets are named from the task's directory, since their paths may only be short.
---@param config table
---@param image string
---@param granted table the task's AllocatedTaskResources
---@return string[]
local function machine(config, image, granted)
  local escaped = image:gsub(",", ",,")
  -- stylua: ignore
  local args = {
    "-machine", ("type=%s,accel=%s"):format(config.machine_type, config.accelerator),
    "-name", strings.after_last(escaped, "/"),
    "-m", granted.Memory.MemoryMB .. "M",
    "-drive", ("file=%s,if=%s,id=image0"):format(escaped, config.drive_interface),
    "-nographic",
  }
  if config.graceful_shutdown then
    tables.extend(args, { "-monitor", "unix:" .. MONITOR .. ",server=on,wait=off" })
  end
  if config.guest_agent then
    tables.extend(args, { "-chardev", "socket,path=" .. GUEST_AGENT .. ",server=on,wait=off,id=qga0" })
    tables.extend(args, { "-device", "virtio-serial" })
    tables.extend(args, { "-device", "virtserialport,chardev=qga0,name=org.qemu.guest_agent.0" })
  end
  if config.accelerator == "kvm" then
    local cores = math.max(#(granted.Cpu.ReservedCores or {}), 1)
    tables.extend(args, { "-cpu", "host", "-smp", tostring(cores) })
  end
  return tables.extend(args, config.args)
end

---@param directory string the task's
---@return boolean pressed
local function press_power_button(directory)
  local parent <close> = file.open(directory, "directory")
  local socket <close> = parent and parent:beneath(MONITOR)
  local monitor = socket and require("net").dial("unix:/proc/self/fd/" .. socket:fd())
  if not monitor then
    return false
  end
  local _ <close> = async.defer(function()
    monitor:close()
  end)
  monitor:write("system_powerdown\n")
  -- QEMU drops a command whose sender has gone, so wait for the prompt that follows it.
  async.timeout(PROMPT_PATIENCE, function()
    local heard = ""
    for bytes in monitor.read, monitor do
      heard = heard:sub(-256) .. bytes
      if heard:find("powerdown.*%(qemu%)") then
        return
      end
    end
  end)
  return true
end

---@param handle drivers.program.Handle
---@param signal integer
---@param grace integer
local function stop(handle, signal, grace)
  local note = handle.run:note()
  handle.run:stop(0, grace)
  if not (note and press_power_button(note.cwd)) then
    handle.run:stop(signal, grace)
  end
end

--- A command would run on the host, not in the guest, so there is no `exec`.
---@param handle drivers.program.Handle?
---@param ... any
---@return drivers.Handle?, any ...
local function as_machine(handle, ...)
  if handle then
    rawset(handle, "exec", false)
    handle.stop = stop
  end
  return handle, ...
end

---@param run drivers.Run
---@return drivers.Handle?, string?, boolean?
function Qemu:start(run)
  local config, granted = run.config, run.alloc.AllocatedResources.Tasks[run.task.Name]
  local image, bad_image = self:image(run)
  local ports, bad_ports = forwarding(run)
  local user, bad_user = users.find(run.task.User, { uids = {}, gids = {} })
  local problem, path =
    self:check(config) or bad_image or bad_ports or bad_user, program.find(PREFIX .. config.emulator)
  if problem or not image then
    return nil, problem
  elseif granted.Memory.MemoryMB < MIN_MEMORY_MB then
    return nil, ("a virtual machine needs at least %d MB of memory"):format(MIN_MEMORY_MB)
  elseif not path then
    return nil, ('binary "%s" could not be found'):format(PREFIX .. config.emulator)
  end
  os.remove(run.directory .. "/" .. MONITOR)
  return as_machine(program.start(self.settings, run, {
    path = path,
    args = tables.extend(tables.extend({ path }, machine(config, image, granted)), ports),
    cwd = run.directory,
    user = user,
    limits_own_memory = true,
  }))
end

---@param record string
---@return drivers.Handle?, string?
function Qemu:recover(record)
  return as_machine(program.recover(record))
end

---@type drivers.Driver
return {
  name = "qemu",
  api = 1,
  summary = "Runs a virtual machine from a disk image.",
  plugin_config = "QemuPlugin",
  task_config = "QemuTask",
  new = function(options, settings)
    local emulator = installed.find(settings, PREFIX .. "x86_64", "--version")
    return setmetatable({ options = options, settings = settings, emulator = emulator }, Qemu), nil
  end,
}
