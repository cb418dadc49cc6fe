--- Runs the built-in policies. They are scripts on the same API as an operator's, but trusted, so they need no
--- sandbox; `server.scripts` runs the others.
local hooks = {}

--- Each hook that has a built-in policy, and its module.
local BUILT_IN = {
  admit_job = "policies.admit",
  validate_job = "policies.validate",
  reconcile = "policies.reconcile",
}

--- What a hook is given beside its subject. The caller adds the fields that the hook has, such as `region`.
---@class hooks.Context
---@field errors string[]
---@field warnings string[]
---@field [string] any
local Context = {}
Context.__index = Context

--- Refuses the subject. The hook carries on, so that every fault is reported at once.
---@param format string
---@param ... any
function Context:reject(format, ...)
  self.errors[#self.errors + 1] = select("#", ...) > 0 and format:format(...) or format
end

---@param format string
---@param ... any
function Context:warn(format, ...)
  self.warnings[#self.warnings + 1] = select("#", ...) > 0 and format:format(...) or format
end

---@param fields table
---@return hooks.Context
function hooks.context(fields)
  fields.errors, fields.warnings = {}, {}
  return setmetatable(fields, Context)
end

--- Runs a hook and returns its result.
---@param name string
---@param subject any
---@param ctx hooks.Context
---@return any
function hooks.run(name, subject, ctx)
  return require(BUILT_IN[name]).hooks[name](subject, ctx)
end

return hooks
