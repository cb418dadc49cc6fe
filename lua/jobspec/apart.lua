--- Reads job files for the API on a thread of their own, one at a time. A large or costly file then
--- holds up no other request, and its memory is gone when it is done.
local async = require("async")
local schema = require("schema")
local thread = require("core.thread")
require("schema.job.spec")

local apart = {}

schema.record("JobParsing", {
  { "Source", "string" },
  { "Variables", "string" },
  { "Job", "?JobSpec" },
  { "Problem", "string" },
})
local Parsing = schema.type("JobParsing")

--- The thread's whole life.
---@param _ table
---@param packed string
local function work(_, packed)
  local request = assert(Parsing:unpack(packed))
  local var_files = request.Variables ~= "" and { { name = "variables.hcl", text = request.Variables } }
    or nil
  local spec, problem = require("jobspec").parse(request.Source, { var_files = var_files })
  assert(thread.parent):send(Parsing:pack({ Job = spec, Problem = problem }, true))
end

local busy, freed = false, async.signal()

---@param packed string
---@return string? answer
local function on_thread(packed)
  local _ <close> = async.defer(function()
    busy = false
    freed:notify()
  end)
  local worker, ended, answer = assert(thread.start("jobspec.apart", packed)), async.signal(), nil
  worker:listen(function(message)
    answer = message or answer
    if not message then
      ended:notify()
    end
  end)
  ended:wait()
  worker:join()
  return answer
end

---@param source string
---@param variables string
---@return table? spec a sparse JobSpec
---@return string? errors
function apart.parse(source, variables)
  local request = Parsing:pack({ Source = source, Variables = variables })
  while busy do
    freed:wait()
  end
  busy = true
  -- The thread is seen to its end by a task of its own, which outlives a cancelled request.
  local answer = assert(async.spawn(on_thread, request):join(), "the parser's thread failed")
  local result = assert(Parsing:unpack(answer, "sparse"))
  return result.Job, result.Problem
end

return setmetatable(apart, { __call = work })
