---@meta core.exec

--- A failure is `nil, message, errno_name`. `process` and `drivers.shim` build on this.
---@class core.exec
---@field page_size integer
local exec = {}

--- Closing the handle does nothing to the process.
---@class core.Process
local Process = {}

---@return integer
function Process:pid() end

---@return integer fd readable once the process has ended
function Process:fd() end

---@param number integer
---@return boolean delivered
function Process:signal(number) end

--- On a shim: signals its task.
---@param number integer
---@param grace integer? kill the task if it is still there after these nanoseconds
---@return boolean delivered
function Process:signal_task(number, grace) end

--- Collects a child that has ended.
---@return integer? code, integer? signal
function Process:reap() end

function Process:close() end

--- Descriptors that are not given are /dev/null.
---@param options { args: string[], env: string[]?, cwd: string?, stdin: integer?, stdout: integer?, stderr: integer?, session: boolean?, terminal: string? }
---@return core.Process?, string?, string?
function exec.spawn(options) end

--- See core/exec/run.h.
---@param options { record: string, label: string, image_path: string, log_dir: integer?, ready: integer }
---@param spec string
---@return core.Process? shim
---@return string?, string?
function exec.start_run(options, spec) end

--- Starts a shim that runs one program inside a task. `task` is its open directory in /proc.
---@param options { image_path: string, task: integer?, stdin: integer?, stdout: integer?, stderr: integer?, terminal: string? }
---@param spec string
---@return core.Process? shim
---@return string?, string?
function exec.visit_run(options, spec) end

--- Holds whichever process has that ID now.
---@param pid integer
---@return core.Process?, string?, string?
function exec.open(pid) end

--- Mounts a tmpfs on a directory's entry, unless something is mounted there.
---@param parent integer a descriptor
---@param name string
---@param size integer bytes
---@return true?, string?, string?
function exec.mount_memory(parent, name, size) end

---@param path string
---@return true?, string?, string?
function exec.unmount(path) end

---@param record string
---@return "idle"|"watched"|"changing"|nil
---@return core.Process|string|nil shim_or_message
function exec.find_run(record) end

--- Kills the processes that carry a run's mark.
---@param mark integer
---@return integer count
function exec.sweep(mark) end

---@class core.User
---@field name string
---@field home string
---@field uid integer
---@field gid integer
---@field groups integer[]

--- Returns nothing if there is no such user.
---@param name_or_id string|integer
---@return core.User?, string?
function exec.user(name_or_id) end

return exec
