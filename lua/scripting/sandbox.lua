--- Calls a script's hooks within their budgets. A failure of any kind throws away the Lua state that had it, and
--- the next call loads the script afresh.
local api = require("scripting.declaration")
local async = require("async")
local core = require("core.sandbox")
local duration = require("util.duration")
local libraries = require("scripting.libraries")
local projection = require("scripting.projection")
local results = require("scripting.results")
local secrets = require("scripting.secrets")
local sys = require("core.sys")

local MEBIBYTE = 1024 * 1024
local LOAD_TIME = 200 * duration.MILLISECOND

--- A hook that waits keeps its state to itself meanwhile.
local MOST_STATES = 8

--- A library's function cannot be interrupted, so a call with a lowered budget may not give one a longer text.
local MOST_HURRIED_TEXT = 32 * 1024

--- The memory that a state may hold for each node that it is shown.
local NODE_BYTES = 8192

--- What a call came to. After a failure it has only its logs.
---@class scripting.Result
---@field errors string[]
---@field warnings string[]
---@field logs string[]
---@field value any
---@field failure string?
---@field kind ("error"|"time"|"memory"|"result")? of the failure

--- What a hook can reach outside. `scripting.grants` stands before `http` and `call`.
---@class scripting.World
---@field http (fun(request: table): table?, string?)?
---@field call (fun(method: string, request: table): any, string?, integer?)?
---@field effect (fun(alloc: table): string)?
---@field nodes scripting.Nodes? for filters and scores
---@field any_origin boolean? `http` is a stand-in, which needs no grant
---@field time integer? a budget below the hook's own

--- A node that changes is a new table, and the `edition` then differs too.
---@alias scripting.Nodes { edition: any, count: integer, by_id: table<string, table> }

---@class scripting.State
---@field box core.Sandbox
---@field nodes scripting.Nodes those that it has been shown
---@field shapes table<string, scripting.Shape> by hook, all that it can read of its subject

---@class scripting.Sandbox
---@field package script table a Script
---@field package secrets string[]
---@field package shapes table<string, scripting.Shape>? by variable; they outlast the states that fail
---@field package idle scripting.State[]
---@field package busy integer
---@field package freed async.Signal
local Sandbox = {}
Sandbox.__index = Sandbox

local MEMBERS = {}
for _, hook in ipairs(api.hooks) do
  MEMBERS[hook.name] = api.context_of(hook)
end

--- One call of a hook, with the loading that it may take.
---@class scripting.Call
---@field script table
---@field hook scripting.Hook?
---@field subject any
---@field world scripting.World
---@field logs string[]
---@field time integer
---@field memory integer
---@field secrets string[]
---@field cut_short boolean? it was refused something for lack of time
---@field sandbox scripting.Sandbox?
---@field state scripting.State? which it has taken from `sandbox`
---@field succeeded boolean?
local Call = {}

---@param ... any
---@return boolean
local function has_long_text(...)
  for position = 1, select("#", ...) do
    local value = select(position, ...)
    if type(value) == "string" and #value > MOST_HURRIED_TEXT then
      return true
    end
  end
  return false
end

--- Answers the prelude's questions.
---@param question string
---@param first any
---@param ... any
---@return any ...
function Call:__call(question, first, ...)
  if question == "library" then
    self.cut_short = self.cut_short or self.world.time and has_long_text(...)
    assert(not self.cut_short, "there is no time for this")
    return libraries.call(first, ...)
  elseif question == "log" then
    return results.add_line(self.logs, secrets.hide(self.secrets, first))
  elseif question == "effect" then
    return self.world.effect(
      results.member(self.subject, first) or error("that is not an allocation of the job", 0)
    )
  end
  return question == "relink" and libraries.bytecode("scripting.relink") or libraries.describe(first)
end

--- Gives the state back, even if the task is cancelled.
function Call:__close()
  local sandbox, state = self.sandbox, self.state
  ---@cast sandbox -?
  ---@cast state -?
  if self.succeeded then
    sandbox.idle[#sandbox.idle + 1] = state
  else
    state.box:close()
  end
  sandbox.busy = sandbox.busy - 1
  if sandbox.busy == MOST_STATES - 1 then
    sandbox.freed:notify()
  end
end

---@param call scripting.Call
---@param kind string
---@param detail string
---@return scripting.Result
local function failed(call, kind, detail)
  -- After a tail call, the script's line is lost and the prelude's is named.
  local failure = results.line(secrets.hide(call.secrets, detail)):gsub("^[%w/_.-]*guest%.lua:%d+: ", "")
  if kind == "time" then
    local place = detail ~= "" and "at " .. detail or "in one call of a library, such as a pattern match"
    failure = ("it used up its %s of processor time, %s"):format(duration.format(call.time), place)
  elseif kind == "memory" then
    failure = ("it used up its %d MiB of memory"):format(call.memory // MEBIBYTE)
  elseif kind == "result" then
    failure = "malformed result: " .. failure
  end
  if kind == "time" or kind == "memory" then
    sys.trim()
  end
  return { errors = {}, warnings = {}, logs = call.logs, failure = failure, kind = kind }
end

--- Runs one operation of the prelude to its end, and does what it waits for.
---@param call scripting.Call
---@param box core.Sandbox
---@param shape scripting.Shape? of the last value
---@param ... any
---@return string verdict, any, any, any
local function operate(call, box, shape, ...)
  local deadline
  local verdict, first, second, third = box:call(call, shape, ...)
  while verdict == "waiting" do
    local patience = call.hook and call.hook.patience
    if first == "malformed" or not patience then
      return "result", second
    end
    deadline = deadline or sys.steady() + patience
    local reply
    async.timeout(math.max(deadline - sys.steady(), 1), function()
      async.pause() -- a loop of calls that need no wait must not keep the thread
      reply = table.pack(require("scripting.grants").carry_out(call, first, second, third))
    end)
    if not reply or sys.steady() > deadline then
      return "error", ("it was still waiting after %s"):format(duration.format(patience))
    end
    verdict, first, second, third = box:resume(call, nil, table.unpack(reply, 1, reply.n))
  end
  if call.cut_short then
    return "time", ""
  end
  return verdict, first, second, third
end

---@param call scripting.Call
---@param box core.Sandbox
---@return string verdict, any declared_or_detail, any subjects
local function load_into(call, box)
  local script = call.script
  local config = require("util.tables").merge(script.Config, script.Exact)
  box:budget(call.time, call.memory)
  return operate(call, box, nil, "load", script.Name, script.Source, api.globals, MEMBERS, config)
end

--- Brings the state's copy of the nodes up to date.
---@param call scripting.Call
---@param state scripting.State
---@param nodes scripting.Nodes
---@return string verdict, any detail
local function show_nodes(call, state, nodes)
  local changes = {}
  for id in pairs(state.nodes.by_id) do
    changes[id] = false
  end
  for id, node in pairs(nodes.by_id) do
    changes[id] = state.nodes.by_id[id] ~= node and node or nil
  end
  state.box:budget(call.time, call.memory + (nodes.count + state.nodes.count) * NODE_BYTES)
  state.nodes = nodes
  return operate(call, state.box, nil, "nodes", changes)
end

---@return core.Sandbox?, string?
local function new_box()
  return core.new(libraries.bytecode("scripting.guest"))
end

--- Runs a script's text, and returns its table, with the type of each hook in its place.
---@param name string what errors call it
---@param source string
---@return table? declared, string? problem
function Sandbox.inspect(name, source)
  local box, problem = new_box()
  if not box then
    return nil, problem
  end
  local script, memory = { Name = name, Source = source }, api.memory_mb * MEBIBYTE
  local call = { script = script, world = {}, logs = {}, secrets = {}, time = LOAD_TIME, memory = memory }
  local verdict, declared = load_into(setmetatable(call, Call), box)
  box:close()
  if verdict ~= "done" then
    return nil, failed(call, verdict, declared).failure
  end
  return declared
end

---@param script table a Script
---@return scripting.Sandbox
function Sandbox.new(script)
  local self = { script = script, secrets = secrets.of(script), idle = {}, busy = 0, freed = async.signal() }
  return setmetatable(self, Sandbox)
end

---@param call scripting.Call
---@param state scripting.State
---@param fresh boolean
---@param fields table
---@return scripting.Result
local function run(call, state, fresh, fields)
  local hook, nodes, time = assert(call.hook), call.world.nodes, call.time
  local verdict, errors, warnings, value = "done", nil, nil, nil
  if fresh then
    call.time = call.world.time or LOAD_TIME
    local subjects
    verdict, errors, subjects = load_into(call, state.box)
    if verdict == "done" and next(subjects) then
      local sandbox = assert(call.sandbox)
      sandbox.shapes = sandbox.shapes or projection.shapes(call.script.Source)
      for name, parameter in pairs(subjects) do
        state.shapes[name] = sandbox.shapes[parameter]
      end
    end
    call.time = verdict == "done" and time or call.time
  end
  if verdict == "done" and nodes and nodes.edition ~= state.nodes.edition then
    verdict, errors = show_nodes(call, state, nodes)
  end
  if verdict == "done" then
    state.box:budget(time, call.memory + state.nodes.count * NODE_BYTES)
    verdict, errors, warnings, value =
      operate(call, state.box, state.shapes[hook.name], "run", hook.name, fields, call.subject)
  end
  if verdict ~= "done" then
    return failed(call, verdict, errors)
  end
  if not (errors or warnings or hook.returns or value) then
    return { errors = {}, warnings = {}, logs = call.logs }
  end
  errors, warnings = errors or {}, warnings or {}
  if call.secrets[1] then
    secrets.hide_all(call.secrets, errors)
    secrets.hide_all(call.secrets, warnings)
    if hook.name == "filter_node" then
      secrets.hide_all(call.secrets, value)
    elseif hook.name == "reconcile" and type(value) == "table" then
      value.waiting = secrets.hide(call.secrets, value.waiting)
    end
  end
  local accepted, problem = results.accept(hook.name, value, call.subject, call.world)
  if problem then
    return failed(call, "result", problem)
  end
  return {
    errors = results.lines(errors),
    warnings = results.lines(warnings),
    logs = call.logs,
    value = accepted,
  }
end

--- It waits only if the hook does, or all the script's states are waiting.
---@param name string of a hook that the script has
---@param subject any
---@param fields table the values in its `ctx`, apart from `config`
---@param world scripting.World
---@return scripting.Result
function Sandbox:call(name, subject, fields, world)
  local script, hook = self.script, api.hook[name]
  local time = script.TimeLimit > 0 and script.TimeLimit or hook.time
  while self.busy == MOST_STATES do
    self.freed:wait()
  end
  local idle, most_time = self.idle, world.time or time
  ---@type scripting.Call
  local call = {
    script = script,
    hook = hook,
    subject = subject,
    world = world,
    logs = {},
    secrets = self.secrets,
    time = time < most_time and time or most_time,
    memory = (script.MemoryMB > 0 and script.MemoryMB or api.memory_mb) * MEBIBYTE,
    sandbox = self,
    state = idle[#idle],
  }
  local fresh = not call.state
  if fresh then
    local box, problem = new_box()
    if not box then
      return failed(call, "error", tostring(problem))
    end
    call.state = { box = box, nodes = { count = 0, by_id = {} }, shapes = {} }
  else
    idle[#idle] = nil
  end
  self.busy = self.busy + 1
  local _ <close> = setmetatable(call, Call)
  local result = run(call, call.state, fresh, fields)
  call.succeeded = not result.failure
  return result
end

--- Frees the states that are not in use.
function Sandbox:close()
  for _, state in ipairs(self.idle) do
    state.box:close()
  end
  self.idle = {}
end

return Sandbox
