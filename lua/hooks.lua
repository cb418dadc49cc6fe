--- Runs policies. The built-in rules are scripts like any other, and are reached only through here.
---
--- A script is `{ name, api = 1, summary, hooks = { NAME = function(subject, ctx) } }`.
local hooks = {}

local API_VERSION = 1

--- Each hook, and the built-in policy that provides it.
local BUILT_IN = {
  admit_job = "policies.admit",
  validate_job = "policies.validate",
  reconcile = "policies.reconcile",
}

---@class drover.Script
---@field name string
---@field api integer
---@field summary string
---@field hooks table<string, fun(subject: any, ctx: drover.Context): any>

--- What a hook is given beside its subject. The caller may add fields, such as `region`.
---@class drover.Context
---@field errors string[]
---@field warnings string[]
---@field [string] any
local Context = {}
Context.__index = Context

---@param path string?
---@param message string
---@return string
local function located(path, message)
  return (path or "") == "" and message or ("%s: %s"):format(path, message)
end

--- Refuses the subject. The hook carries on, so that every fault is reported at once.
---@param path string? where in the subject
---@param message string
function Context:reject(path, message)
  self.errors[#self.errors + 1] = located(path, message)
end

---@param path string? where in the subject
---@param message string
function Context:warn(path, message)
  self.warnings[#self.warnings + 1] = located(path, message)
end

---@param fields table?
---@return drover.Context
function hooks.context(fields)
  local ctx = fields or {}
  ctx.errors, ctx.warnings = {}, {}
  return setmetatable(ctx, Context)
end

---@param script any
---@return drover.Script?, string?
function hooks.check(script)
  if type(script) ~= "table" or type(script.name) ~= "string" or type(script.hooks) ~= "table" then
    return nil, "a script is a table with a name and hooks"
  elseif script.api ~= API_VERSION then
    return nil, ("script %q needs API %s; this drover has %d"):format(script.name, script.api, API_VERSION)
  end
  for name, hook in pairs(script.hooks) do
    if not BUILT_IN[name] or type(hook) ~= "function" then
      return nil, ("script %q: %q is not a hook"):format(script.name, name)
    end
  end
  return script
end

---@type table<string, function>
local loaded = {}

--- Runs a hook and returns its result.
---@param name string
---@param subject any
---@param ctx drover.Context
---@return any
function hooks.run(name, subject, ctx)
  local hook = loaded[name]
  if not hook then
    hook = assert(hooks.check(require(BUILT_IN[name]))).hooks[name]
    loaded[name] = hook
  end
  return hook(subject, ctx)
end

return hooks
