--- HCL: the way in for the rest of the product.
---
---     schema.record("JobFile", { { "Job", "?Job", hcl = "job", required = true } })
---     local file, err = hcl.load(text, "JobFile", { filename = "web.hcl", vars = { tag = "1.2" }, directory = "." })
---
--- hcl.decode says how a record's schema maps to blocks and attributes. hcl.legacy reads the older dialect.
local content = require("hcl.content")
local decode = require("hcl.decode")
local diagnostic = require("hcl.diagnostic")
local parser = require("hcl.parser")
local reports = require("hcl.report")
local scopes = require("hcl.scope")
local sources = require("hcl.source")

local hcl = {}

---@class hcl.Options: hcl.Inputs, hcl.DecodeOptions
---@field filename? string   for errors
---@field directory? string  where `file` and its kin resolve relative paths; without it they are refused

local definitions = {
  variable = { block = true, label_count = 1 },
  variables = { block = true },
  locals = { block = true },
}

--- Parts a file's `variable`, `variables` and `locals` blocks from the rest.
---@param body hcl.Body
---@param record string
---@param source hcl.Source
---@return hcl.Item[] blocks
---@return hcl.Body rest
local function split(body, record, source)
  local expected = require("util.tables").merge(require("hcl.layout").of(record).entries, definitions)
  local blocks, rest = {}, { from = body.from, to = body.to }
  for _, item in ipairs(content.items(body, expected, source)) do
    if item.name ~= "dynamic" then
      content.check(item, expected, source)
    end
    table.insert(definitions[item.name] and blocks or rest, item)
  end
  return blocks, rest
end

--- Sets `var` and `local` in the scope.
---@param blocks hcl.Item[]
---@param scope hcl.Scope
---@param inputs hcl.Inputs
---@return true? ok
---@return string? errors
local function define(blocks, scope, inputs)
  local report, variables, locals = reports.new(), require("hcl.variables").new(scope.source), {}
  for _, block in ipairs(blocks) do
    if block.name == "locals" then
      require("util.tables").extend(locals, report:try(block, content.attributes, block.body, scope.source))
    else
      report:try(
        block,
        block.name == "variable" and variables.declare or variables.declare_all,
        variables,
        block
      )
    end
  end
  if #report.problems == 0 then
    report:try(nil, variables.apply, variables, inputs)
  end
  if #report.problems == 0 then
    variables:finish(scope, report)
  end
  if #report.problems == 0 then
    report:try({ name = "locals" }, require("hcl.locals").define, locals, scope)
  end
  return report:finish(true)
end

--- Reads a file as a job file is read: in either syntax, with variables, locals and functions. A reference to
--- anything else, such as ${attr.kernel.name}, stays in the text for the client to fill in.
---@param text string
---@param record string  describes the file's top level
---@param options? hcl.Options
---@return table? value  sparse
---@return string? errors
function hcl.load(text, record, options)
  options = options or {}
  return diagnostic.protect(function()
    local source = sources.new(text, options.filename or "input.hcl")
    local blocks, rest = split(parser.either_syntax(source), record, source)
    local scope =
      scopes.new(source, { functions = true, pass_undefined = true, directory = options.directory })
    local ok, errors = define(blocks, scope, options)
    if not ok then
      return nil, errors
    end
    return decode.body(rest, record, scope, options)
  end)
end

--- Reads a file that has no variables or functions, in either syntax.
---@param text string
---@param record string
---@param options? hcl.Options
---@return table? value  sparse
---@return string? errors
function hcl.load_constant(text, record, options)
  options = options or {}
  return diagnostic.protect(function()
    local source = sources.new(text, options.filename or "input.hcl")
    return decode.body(parser.either_syntax(source), record, scopes.new(source), options)
  end)
end

--- Evaluates one expression, as in a job file, to what a schema's `any` holds.
---@param text string
---@param options? hcl.Options
---@return any value  may be false, so compare it with nil
---@return string? err
function hcl.evaluate(text, options)
  options = options or {}
  return diagnostic.protect(function()
    local source = sources.new(text, options.filename or "expression")
    local eval, node = require("hcl.eval"), parser.expression(source)
    local scope =
      scopes.new(source, { functions = true, pass_undefined = true, directory = options.directory })
    return eval.at(scope, node, require("hcl.value").to_lua, eval.expression(node, scope))
  end)
end

return hcl
