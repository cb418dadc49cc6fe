---@meta core.sandbox

--- Lua states for operators' scripts, with Lua's base, string, table, math and utf8 libraries. Values are
--- copied in and out, so only plain data can pass. `scripting.sandbox` builds on this.
local sandbox = {}

--- "done" and "waiting" are followed by what was returned or given to `wait`. The rest are followed by a
--- detail, and close the box: an "error" was raised, it ran out of "time" or "memory", or its "result" could
--- not be copied.
---@alias core.SandboxVerdict "done"|"waiting"|"error"|"time"|"memory"|"result"

---@class core.Sandbox
local Box = {}

--- The prelude is trusted. It returns a function of three others, which returns the entry. `ask(...)` calls
--- the answerer, and returns as `pcall` does. `wait(...)` suspends the call until `resume`. `first_parameter(f)`
--- gives that one's name, if the name of the function's chunk starts with "=".
---@param prelude string bytecode
---@return core.Sandbox?, string?
function sandbox.new(prelude) end

--- Sets the limits of the next call, with all its waits.
---@param time integer nanoseconds of processor time
---@param memory integer bytes that the state may hold, beside the values that the call is given
function Box:budget(time, memory) end

--- Calls the entry.
---@param answerer function|table when called it may not wait, or use a sandbox
---@param shape scripting.Shape? the parts to copy of the last value
---@param ... any
---@return core.SandboxVerdict, any ...
function Box:call(answerer, shape, ...) end

---@param answerer function|table
---@param shape scripting.Shape?
---@param ... any what `wait` returns
---@return core.SandboxVerdict, any ...
function Box:resume(answerer, shape, ...) end

function Box:close() end

return sandbox
