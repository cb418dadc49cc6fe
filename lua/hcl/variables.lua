--- Input variables: their declarations, and their values from defaults, the environment, files and flags.
local content = require("hcl.content")
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local eval = require("hcl.eval")
local parser = require("hcl.parser")
local scopes = require("hcl.scope")
local sources = require("hcl.source")
local tables = require("util.tables")
local types = require("hcl.types")
local value = require("hcl.value")

local variables = {}

---@class hcl.Inputs
---@field vars? table<string, string>|string[]  from -var: values by name, or a list of "name=value"
---@field var_files? (string|{ name: string, text: string })[]  from -var-file: paths, or contents
---@field env? table<string, string>            the environment, of which NOMAD_VAR_* count
---@field strict? boolean                       false: a value for an undeclared variable is ignored

---@class hcl.Variable
---@field name string
---@field declaration hcl.Item
---@field type? hcl.Type
---@field value hcl.Value?
---@field origin? { source: hcl.Source, span: hcl.Span }  where the value was written
---@field rules { condition: hcl.Expression, message: string }[]

---@class hcl.Variables
---@field source hcl.Source
---@field constants hcl.Scope
---@field by_name table<string, hcl.Variable>
---@field [integer] hcl.Variable
local Variables = {}
Variables.__index = Variables

local variable_body = {
  type = { attribute = true },
  default = { attribute = true },
  description = { attribute = true },
  validation = { block = true },
}
local validation_body = {
  condition = { attribute = true, required = true },
  error_message = { attribute = true, required = true },
}

---@param source hcl.Source
---@return hcl.Variables
function variables.new(source)
  return setmetatable({ source = source, constants = scopes.new(source), by_name = {} }, Variables)
end

---@param variable hcl.Variable
---@param item hcl.Value
---@param scope hcl.Scope
---@param span hcl.Span
local function assign(variable, item, scope, span)
  local converted, why = convert(item, variable.type or "any")
  if converted == nil then
    diagnostic.raise(scope.source, span, 'Invalid value for variable "%s": %s.', variable.name, why)
  end
  variable.value, variable.origin = converted, { source = scope.source, span = span }
end

---@param name string
---@param declaration hcl.Item
---@param type_node? hcl.Expression
---@param default? hcl.Expression
---@return hcl.Variable
function Variables:add(name, declaration, type_node, default)
  if self.by_name[name] then
    local line = self.source:position(self.by_name[name].declaration.from)
    diagnostic.raise(
      self.source,
      declaration,
      'Duplicate variable: "%s" is already declared on line %d.',
      name,
      line
    )
  elseif not name:find("^[%a_\128-\255][%w_\128-\255-]*$") then
    local message =
      "Invalid variable name: it starts with a letter or _, and goes on with letters, digits, _ and -."
    diagnostic.raise(self.source, declaration, message)
  end
  local variable = { name = name, declaration = declaration, rules = {} }
  variable.type = type_node and require("hcl.type_expression")(type_node, self.source)
  if default then
    assign(variable, eval.expression(default, self.constants), self.constants, default)
    variable.type = variable.type or types.of(variable.value)
  end
  self.by_name[name], self[#self + 1] = variable, variable
  return variable
end

---@param text string
---@return boolean
local function is_sentence(text)
  local first = text:match("^%s*(" .. utf8.charpattern .. ")")
  if not first or not text:find("[.?!]%s*$") then
    return false
  end
  return #first == 1 and not first:find("%l") or #first > 1 and require("core.unicode").upper(first) == first
end

--- Reads a `variable` block.
---@param block hcl.Item
function Variables:declare(block)
  local source = self.source
  local parts = content.pick(block, variable_body, source)
  local variable = self:add(block.labels[1], block, parts.type, parts.default)
  if parts.description then
    eval.primitive(parts.description, "string", self.constants)
  end
  for i, validation in ipairs(parts.validation or {}) do
    local rule = content.pick(validation, validation_body, source)
    local referred = tables.set(require("hcl.locals").references(rule.condition, "var", source))
    if not referred[variable.name] or next(referred, (next(referred))) then
      local message =
        "Invalid variable validation condition: it must refer to var.%s, and to no other variable."
      diagnostic.raise(source, rule.condition, message, variable.name)
    end
    variable.rules[i] =
      { condition = rule.condition, message = eval.primitive(rule.error_message, "string", self.constants) }
    if not is_sentence(variable.rules[i].message) then
      local message =
        "Invalid validation error message: it must start with a capital letter and end with a period or question mark."
      diagnostic.raise(source, rule.error_message, message)
    end
  end
end

--- Reads a `variables` block.
---@param block hcl.Item
function Variables:declare_all(block)
  for _, item in ipairs(content.attributes(block.body, self.source)) do
    self:add(item.name, item, nil, item.expression)
  end
end

--- A string or a number is taken as it stands. Any other type is written as in a file.
---@param variable hcl.Variable
---@param text string
---@param origin string
local function assign_text(variable, text, origin)
  local source = sources.new(text, origin, true)
  local scope, span = scopes.new(source), { from = 1, to = #text }
  if variable.type == nil or variable.type == "string" or variable.type == "number" then
    assign(variable, value.normalize(text), scope, span)
  else
    assign(variable, eval.expression(parser.expression(source), scope), scope, span)
  end
end

---@param name string
---@param strict boolean
---@param source hcl.Source?
---@param span hcl.Span?
---@return hcl.Variable?
function Variables:find(name, strict, source, span)
  if strict and not self.by_name[name] then
    local summary = source and "Undefined variable" or "Undefined -var variable"
    local problem = diagnostic.new(
      source,
      span,
      "%s: %s does not declare %s.",
      summary,
      self.source.name,
      diagnostic.quote(name)
    )
    problem.misspelt, problem.known = name, self.by_name
    error(problem, 0)
  end
  return self.by_name[name]
end

---@param file string|{ name: string, text: string }
---@param strict boolean
function Variables:read_file(file, strict)
  if type(file) == "string" then
    local text, why = sources.read(file)
    file =
      { name = file, text = text or diagnostic.raise(nil, nil, "Failed to read the variable file: %s", why) }
  end
  local source = sources.new(file.text, file.name)
  local body = parser.either_syntax(source)
  local scope = scopes.new(source)
  for _, item in ipairs(content.attributes(body, source)) do
    local variable = self:find(item.name, strict, source, item)
    if variable then
      assign(variable, eval.expression(item.expression, scope), scope, item.expression)
    end
  end
end

--- Flags win over files, and files over the environment.
---@param inputs hcl.Inputs
function Variables:apply(inputs)
  local strict, flags = inputs.strict ~= false, {}
  for _, variable in ipairs(self) do
    local name = "NOMAD_VAR_" .. variable.name
    if inputs.env and inputs.env[name] then
      assign_text(variable, inputs.env[name], name)
    end
  end
  for _, file in ipairs(inputs.var_files or {}) do
    self:read_file(file, strict)
  end
  for key, text in tables.sorted(inputs.vars) do
    if type(key) == "number" then
      key, text = text:match("^([^=]*)=(.*)$")
    end
    if key then
      flags[key] = text
    end
  end
  for name, text in tables.sorted(flags) do
    local variable = self:find(name, strict)
    if variable then
      assign_text(variable, text, "-var " .. name)
    end
  end
end

---@param variable hcl.Variable
---@param rule { condition: hcl.Expression, message: string }
---@param scope hcl.Scope
local function check_rule(variable, rule, scope)
  if not eval.primitive(rule.condition, "bool", scope) then
    local origin = assert(variable.origin)
    local problem = diagnostic.new(
      origin.source,
      origin.span,
      'Invalid value for variable "%s": %s',
      variable.name,
      rule.message
    )
    problem.hint = ("The rule is at %s:%d."):format(
      scope.source.name,
      (scope.source:position(rule.condition.from))
    )
    error(problem, 0)
  end
end

--- Sets `var` in the scope, and reports each variable that has no value or breaks one of its rules.
---@param scope hcl.Scope
---@param report hcl.Report
function Variables:finish(scope, report)
  local values = {}
  scope.variables.var = { kind = "object", fields = values, growing = true }
  for _, variable in ipairs(self) do
    values[variable.name] = variable.value
    if variable.value == nil then
      local message =
        'Unset variable "%s": it has no default, so set it with -var, -var-file or NOMAD_VAR_%s.'
      report:try(
        nil,
        diagnostic.raise,
        self.source,
        variable.declaration,
        message,
        variable.name,
        variable.name
      )
    else
      for _, rule in ipairs(variable.rules) do
        report:try(nil, check_rule, variable, rule, scope)
      end
    end
  end
end

return variables
