--- What an expression can see, and the budget that evaluating it draws on.
local diagnostic = require("hcl.diagnostic")
local limits = require("hcl.limits")

local scope = {}

--- Shared by all the scopes of one file.
---@class hcl.Context
---@field steps integer            left in the budget
---@field functions? boolean       calls are allowed
---@field pass_undefined? boolean  an undefined variable stands for its own text, inside "${" and "}"
---@field directory? string        where file functions look; without it they are refused

---@class hcl.Scope
---@field source hcl.Source
---@field context hcl.Context
---@field variables table<string, hcl.Value>
---@field parent? hcl.Scope

--- The source must have been parsed. With no options, only constant expressions evaluate.
---@param source hcl.Source
---@param options? { variables?: table<string, hcl.Value>, functions?: boolean, pass_undefined?: boolean, directory?: string }
---@return hcl.Scope
function scope.new(source, options)
  options = options or {}
  local context = {
    steps = limits.steps
      + limits.steps_per_token * source.tokens
      + source.token_bytes // limits.bytes_per_step,
    functions = options.functions,
    pass_undefined = options.pass_undefined,
    directory = options.directory,
  }
  return { source = source, context = context, variables = options.variables or {} }
end

---@param parent hcl.Scope
---@param variables table<string, hcl.Value>
---@return hcl.Scope
function scope.child(parent, variables)
  return { source = parent.source, context = parent.context, variables = variables, parent = parent }
end

--- Takes steps from the budget, and raises once it is spent.
---@param within hcl.Scope
---@param steps integer
---@param span? hcl.Span
function scope.spend(within, steps, span)
  local context = within.context
  context.steps = context.steps - steps
  if context.steps < 0 then
    diagnostic.past_limit(
      span and within.source,
      span,
      "the file expands too far; evaluating it takes too many steps."
    )
  end
end

return scope
