--- The driver interface, and the drivers that a client has. docs/drivers.md describes both.
local sys = require("core.sys")
local tables = require("util.tables")

local drivers = {}

local BUILT_IN = { "raw_exec", "exec", "docker", "podman", "java", "qemu" }

---@class drivers.Logs
---@field directory core.File
---@field name string the files are NAME.stdout.N and NAME.stderr.N
---@field max_files integer
---@field max_file_size integer bytes

--- The group's own network and name resolution. A field is absent if it is not in use.
---@class drivers.Network
---@field status table an AllocNetworkStatus
---@field namespace string? the path of the network namespace to join
---@field hostname string?
---@field resolv_conf string? the path of a file to show as /etc/resolv.conf
---@field hosts string? likewise for /etc/hosts

--- A path of the host that a task is to see. Only a driver that `isolates` is given any.
---@class drivers.Mount
---@field source string
---@field target string absolute, with no "." or ".."
---@field read_only boolean?
---@field device boolean? the source is a device
---@field propagation ("private"|"host-to-task"|"bidirectional"|"")?
---@field selinux_label string?

--- One start of one task.
---@class drivers.Run
---@field record string a path that names this run alone, for what the driver must remember of it
---@field alloc table the Allocation
---@field task table the Task
---@field config table its checked and interpolated `config` block
---@field env table<string, string>
---@field directory string the task's
---@field logs drivers.Logs? absent if they are disabled; valid only during `start`
---@field notify fun(message: string) gives the task an event
---@field until_stopped fun() waits until the task is no longer wanted; `start` may then return nothing
---@field network drivers.Network?
---@field mounts table<string, drivers.Mount>? by target
---@field durable boolean whether what is recorded must outlast a power cut

---@class drivers.Exit
---@field code integer
---@field signal integer
---@field time integer
---@field message string?
---@field oom_killed boolean?
---@field interrupted boolean? the machine went down under it, which is not the task's failure

--- Totals over a task's processes.
---@class drivers.Usage
---@field time integer when it was measured, on the steady clock
---@field user integer CPU nanoseconds so far
---@field system integer
---@field throttled_periods integer? so far, in which a hard limit held it back
---@field throttled_time integer? nanoseconds
---@field rss integer bytes
---@field cache integer?
---@field swap integer?
---@field usage integer? all that counts against its limit
---@field max_usage integer?

---@class drivers.Command
---@field args string[]
---@field tty boolean
---@field env table<string, string> the task's
---@field directory string the task's
---@field task table the Task

--- A program run inside a task. As a `<close>` variable, it is killed if it still runs.
---@class drivers.Session
---@field write fun(self: drivers.Session, bytes: string) waits while the program is behind
---@field close_input fun(self: drivers.Session)
---@field resize fun(self: drivers.Session, rows: integer, columns: integer)
---@field run fun(self: drivers.Session, output: fun(stream: "stdout"|"stderr", bytes: string)): integer gives all output, then the exit code

---@class drivers.Handle
---@field started integer?
---@field over boolean? `recover` found that it had ended
---@field deaf boolean? it cannot be sent signals
---@field stop_signal integer? for a task that has no `kill_signal`
---@field network { ip: string, ports: table<string, integer>?, advertise: boolean? }? if the driver gave it an address
---@field wait fun(self: drivers.Handle): drivers.Exit returns when nothing of the task is left
---@field signal fun(self: drivers.Handle, signal: integer)
---@field stop fun(self: drivers.Handle, signal: integer, grace: integer) returns at once
---@field stats fun(self: drivers.Handle): drivers.Usage?
---@field exec (fun(self: drivers.Handle, command: drivers.Command): drivers.Session?, string?)? runs a program in the task
---@field release fun(self: drivers.Handle) lets go of the task, and leaves it running

---@class drivers.Status
---@field detected boolean
---@field healthy boolean
---@field description string
---@field attributes table<string, string>?

--- The client, to a driver that works beside its tasks.
---@class drivers.Host
---@field node table
---@field report fun(status: drivers.Status)
---@field is_live fun(alloc_id: string, task: string?): boolean

---@class drivers.Instance
---@field attend (fun(self: drivers.Instance, host: drivers.Host))? runs for as long as the client does
---@field fingerprint fun(self: drivers.Instance): drivers.Status
---@field start fun(self: drivers.Instance, run: drivers.Run): drivers.Handle?, string?, boolean? a failure is final unless the third result is true
---@field recover fun(self: drivers.Instance, record: string): drivers.Handle?, string? nothing if that run never started

---@class drivers.Driver
---@field name string
---@field api 1
---@field summary string
---@field isolates boolean? its tasks have a root of their own, with /alloc, /local and /secrets
---@field rooted boolean? that root is the task's directory, and they get the agent's environment
---@field plugin_config string the record of its `plugin` block's `config`
---@field plugin_name string? another label for that block
---@field from_options (fun(settings: client.Settings): table)? its `config`, if there is no such block
---@field task_config string the record of a task's `config`
---@field new fun(options: table, settings: client.Settings): drivers.Instance?, string?

---@class drivers.Loaded
---@field driver drivers.Driver
---@field instance drivers.Instance
---@field status drivers.Status

---@param driver drivers.Driver
---@param settings client.Settings
---@return drivers.Loaded?, string?
local function load(driver, settings)
  local block = tables.find(settings.plugins, "Name", driver.plugin_name or driver.name)
    or tables.find(settings.plugins, "Name", driver.name)
  local given = block and block.Config or driver.from_options and driver.from_options(settings)
  local options, problem = require("drivers.config").decode(driver.plugin_config, given or {})
  local instance
  if options then
    instance, problem = driver.new(options, settings)
  end
  if not instance then
    return nil, ('plugin "%s": %s'):format(driver.name, problem)
  end
  return { driver = driver, instance = instance, status = instance:fingerprint() }
end

--- Configures each driver that the client's options allow.
---@param settings client.Settings
---@return table<string, drivers.Loaded>?, string?
function drivers.load(settings)
  local loaded = {}
  local problem
  for _, name in ipairs(BUILT_IN) do
    if settings.allows("driver", name) then
      loaded[name], problem = load(require("drivers." .. name), settings)
      if problem then
        return nil, problem
      end
    end
  end
  return loaded
end

--- What a `plugin` block may be called to mean a built-in driver.
---@return table<string, true>
function drivers.labels()
  return tables.set({ "nomad-driver-podman", table.unpack(BUILT_IN) })
end

--- Adds what the drivers found to the node.
---@param loaded table<string, drivers.Loaded>
---@param node table
function drivers.describe(loaded, node)
  node.Drivers = node.Drivers or {}
  for name, each in pairs(loaded) do
    for key in pairs((node.Drivers[name] or {}).Attributes or {}) do
      node.Attributes[key] = nil
    end
    local status = each.status
    local attributes =
      tables.merge(status.attributes or {}, { ["driver." .. name] = status.detected and "true" or nil })
    node.Drivers[name] = {
      Attributes = attributes,
      Detected = status.detected,
      Healthy = status.healthy,
      HealthDescription = status.description,
      UpdateTime = sys.now(),
    }
    for key, value in pairs(attributes) do
      node.Attributes[key] = key == "driver." .. name and "1" or value
    end
  end
end

--- The signals that a job or an operator may name.
---@type table<string, integer>
drivers.signals =
  tables.merge(sys.signals, { SIGNULL = 0, SIGIO = sys.signals.SIGPOLL, SIGIOT = sys.signals.SIGABRT })

return drivers
