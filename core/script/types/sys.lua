---@meta core.sys

---@class core.sys
---@field version string drover's own
---@field signals table<string, integer> numbers by name, such as SIGTERM
local sys = {}

---@return integer nanoseconds since the Unix epoch
function sys.now() end

---@return integer nanoseconds on a clock that never jumps
function sys.steady() end

---@return string
function sys.uuid() end

---@param length integer at most 256
---@return string bytes fit for secrets
function sys.random(length) end

---@return table<string, string>
function sys.environ() end

---@return { system: string, host: string, release: string, machine: string }
function sys.uname() end

---@return integer
function sys.pid() end

---@return integer effective
function sys.uid() end

---@return integer count of the CPUs that this process may use
function sys.cpus() end

---@param fd integer
---@return boolean
function sys.isatty(fd) end

--- Nothing, unless it is a terminal that knows its size.
---@param fd integer
---@return integer? columns, integer? rows
function sys.terminal_size(fd) end

--- Raises the limit on open files as far as is allowed. Call it before starting threads.
---@return integer previous
function sys.raise_file_limit() end

---@return integer limit on open files before it was raised, which tasks get; 0 if it never was
function sys.first_file_limit() end

--- Collects this state's garbage, and returns free memory to the system.
function sys.trim() end

---@class core.Interface
---@field name string
---@field address string
---@field family "ipv4"|"ipv6"
---@field bits integer length of the network prefix
---@field loopback boolean

--- One entry for each address of each interface that is up.
---@return core.Interface[]?, string?
function sys.interfaces() end

return sys
