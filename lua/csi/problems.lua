--- The texts of CSI's failures: which are worth another try, and what they must not show.
local errors = require("api.errors")

local problems = {}

--- Nomad's clients repeat a claim that fails with either of these.
problems.PASSING, problems.TAKEN = "CSI client error (retryable)", "volume max claims reached"

local PASSING = {
  problems.PASSING,
  problems.TAKEN,
  errors.NO_LEADER,
  errors.NO_NODE,
  "may or may not take effect",
}

---@param problem string?
---@return boolean
function problems.is_passing(problem)
  for _, text in ipairs(PASSING) do
    if tostring(problem):find(text, 1, true) then
      return true
    end
  end
  return false
end

--- Marks a problem as one that may pass.
---@param problem string?
---@return string
function problems.passing(problem)
  return ("%s: %s"):format(problems.PASSING, problem)
end

--- A plugin may quote what it was given. Mount flags can hold passwords too.
---@param problem string?
---@param secrets table<string, string>?
---@param flags string[]?
---@return string
function problems.redact(problem, secrets, flags)
  local texts, values = { tostring(problem) }, {}
  for position, flag in ipairs(flags or {}) do
    values[position] = flag:match("=(.*)") or flag
  end
  require("client.redact")(texts, { secrets or {}, values })
  return texts[1]
end

--- Names become parts of keys and of paths on a node.
---@param what string
---@param name string
---@return string? problem
function problems.with_name(what, name)
  local problem = require("util.volume_modes").check_name(name)
  return name == "" and "missing " .. what
    or problem and ("the %s %q %s"):format(what, name:sub(1, 200), problem)
end

return problems
