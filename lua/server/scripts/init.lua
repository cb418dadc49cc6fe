--- Calls the hooks of cluster scripts, from any thread of a server, and records what they log and how they fail.
local Sandbox = require("scripting.sandbox")
local duration = require("util.duration")
local journal = require("server.scripts.journal")
local metrics = require("util.metrics")
local sys = require("core.sys")

local scripts = {}

local ON_MAIN_LOOP = not require("core.thread").parent

--- An API loop gives a job's hook this long. One that wants more is run again on the script's own thread, as
--- are its calls for a while after.
local TRIAL, EXILE = 5 * duration.MILLISECOND, duration.MINUTE
local TRIED_FIRST = { admit_job = true, validate_job = true }

--- Evaluations share their threads, so a hook of theirs that keeps running out of time gets less for a while.
local STRIKES, PROBATION, PROBATION_TIME = 3, 30 * duration.SECOND, 20 * duration.MILLISECOND
local SHARES_THREAD = { filter_node = true, score_node = true, reconcile = true }

---@param server server.Access
---@param script table
---@param hook string
---@param subject any
---@param fields table
---@param world scripting.World
---@return scripting.Result
local function run(server, script, hook, subject, fields, world)
  if script.Grants then
    local reach = require("server.scripts.reach")
    world.http = reach.http
    function world.call(name, request)
      return reach.call(server, script, name, request)
    end
  end
  if not script.sandbox then
    script.sandbox, script.timings = Sandbox.new(script), {}
    for _, name in ipairs(script.Hooks) do
      script.timings[name] = metrics.key_of("drover.script.call", { script = script.Name, hook = name })
    end
  end
  fields.now, fields.region = sys.now(), server.settings.region
  local began = sys.steady()
  local result = script.sandbox:call(hook, subject, fields, world)
  metrics.since(script.timings[hook], began)
  return result
end

---@param server server.Access
---@param script table
---@param hook string
---@param result scripting.Result
---@return scripting.Result
local function record(server, script, hook, result)
  for _, line in ipairs(result.logs) do
    journal.add(server, script, hook, line)
  end
  if result.failure then
    journal.add(server, script, hook, result.failure, result.kind)
  end
  return result
end

--- Calls a hook on this thread.
---@param server server.Access
---@param script table from `state.scripts`
---@param hook string
---@param subject any
---@param fields table the values in its `ctx` that only this hook has
---@param world scripting.World?
---@return scripting.Result
function scripts.call_here(server, script, hook, subject, fields, world)
  world, script.strikes = world or {}, script.strikes or {}
  local strikes = script.strikes[hook]
  local on_probation = strikes and strikes.count >= STRIKES and sys.steady() < strikes.last + PROBATION
  world.time = on_probation and PROBATION_TIME or nil
  local result = run(server, script, hook, subject, fields, world)
  if result.kind == "time" and SHARES_THREAD[hook] and not on_probation then
    script.strikes[hook] = { count = (strikes and strikes.count or 0) + 1, last = sys.steady() }
  elseif not result.failure then
    script.strikes[hook] = nil
  end
  return record(server, script, hook, result)
end

--- Calls a hook, and waits for it. An API loop is never held up for more than a moment.
---@param server server.Access
---@param script table from `state.scripts`, which has the hook
---@param hook string
---@param subject any plain data
---@param fields table the values in its `ctx` that only this hook has
---@return scripting.Result
function scripts.call(server, script, hook, subject, fields)
  local deputy = server --[[@as server.Deputy]]
  if not (ON_MAIN_LOOP or deputy.ask_script) then
    return scripts.call_here(server, script, hook, subject, fields)
  elseif TRIED_FIRST[hook] and not script.Grants and sys.steady() > (script.exiled_until or 0) then
    local result = run(server, script, hook, subject, fields, { time = TRIAL })
    if result.kind ~= "time" then
      return record(server, script, hook, result)
    end
    script.exiled_until = sys.steady() + EXILE
  end
  local ask = deputy.ask_script or require("server.scripts.threads").ask
  local result, problem = ask(deputy, script, "hook", hook, subject, fields)
  return result
    or record(
      server,
      script,
      hook,
      { errors = {}, warnings = {}, logs = {}, failure = problem, kind = "error" }
    )
end

--- Logs what a warn-only script would have done.
---@param server server.Access
---@param script table
---@param hook string
---@param format string
---@param ... any
function scripts.would(server, script, hook, format, ...)
  metrics.count("drover.script.withheld", 1, { script = script.Name, hook = hook })
  journal.add(server, script, hook, "warn-only: would " .. format:format(...))
end

return scripts
