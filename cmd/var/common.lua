--- What the `var` commands share: their arguments, their output, and conflicts.
local format = require("cmd.lib.format")
local input = require("cmd.lib.input")
local json = require("json")
local schema = require("schema")
local strings = require("util.strings")
local sys = require("core.sys")
local tables = require("util.tables")
require("schema.variable")

local common = {}

common.TEMPLATE = { "template", "string", "The template of -out=go-template.", value = "template" }
common.CHECK_INDEX =
  { "check-index", "uint", "Act only if this is its index; 0 if it must not exist.", value = "index" }

--- Checks `-out` and `-template`. Off a terminal the default is JSON.
---@param cli cmd.Session
---@param choices string[]
---@param on_terminal string
---@return string
function common.output_format(cli, choices, on_terminal)
  local out = cli.options.out or sys.isatty(1) and on_terminal or "json"
  local has_template = (cli.options.template or "") ~= ""
  if not tables.set(choices)[out] then
    cli:misuse('Invalid value for "-out"; valid values are [%s]', table.concat(choices, ", "))
  elseif (out == "go-template") ~= has_template then
    cli:misuse("-out=go-template and -template must be given together")
  end
  return out
end

---@param cli cmd.Session
---@param word string
---@return string
function common.path(cli, word)
  local path = strings.trim(word, "%s/")
  if path == "" then
    cli:misuse("The variable's path is missing")
  elseif cli.client.namespace == "*" then
    cli:fail('The wildcard namespace ("*") is not valid for this command.')
  end
  return path
end

--- Reads a specification from "@FILE", or from standard input for "-".
---@param cli cmd.Session
---@param word string
---@return table Variable
function common.specification(cli, word)
  local path = word:gsub("^@", "")
  local kind = cli.options["in"] or path == "-" and "json" or path:match("%.(%l+)$")
  if kind ~= "json" and kind ~= "hcl" then
    cli:fail("Unable to determine format of %s: it must be hcl or json, by its name or by -in", path)
  end
  local text, failure = input.read(cli, path), "Failed to parse the specification"
  if kind == "json" then
    local value = cli:must(failure, schema.type("Variable"):from_json(text))
    return type(value) == "table" and value or cli:fail("%s: it is not an object", failure) or {}
  end
  local value, errors, warnings = require("hcl.kinds").parse("variable", text, path)
  for _, warning in ipairs(warnings) do
    cli:warn("%s", warning)
  end
  return schema.type("Variable"):copy((cli:must(failure, value, errors)))
end

--- Reads `[<path>] [@<file>]` from the front of the arguments, and removes them.
---@param cli cmd.Session
---@param args string[]
---@return table Variable
function common.take_variable(cli, args)
  local function is_file(word)
    return word == "-" or word and word:sub(1, 1) == "@"
  end
  local path = not is_file(args[1]) and table.remove(args, 1)
  local variable = is_file(args[1]) and common.specification(cli, table.remove(args, 1))
    or schema.type("Variable"):copy({})
  variable.Path = common.path(cli, path or variable.Path)
  variable.Namespace = cli.client.namespace or variable.Namespace
  return variable
end

--- A request of Variables.Apply or Variables.RenewLock.
---@param op string?
---@param variable table Variable
---@param check_index integer?
---@return table
function common.request(op, variable, check_index)
  local text = op ~= "delete" and schema.type("Variable"):to_json(variable, false, true) or nil
  return {
    Op = op,
    Path = variable.Path,
    Namespace = variable.Namespace,
    Text = text,
    CheckIndex = check_index,
  }
end

--- Writes or removes a variable, and explains a conflict without showing its items.
---@param cli cmd.Session
---@param what string
---@param request table
---@return any
function common.apply(cli, what, request)
  local result, problem, status = cli.client.Variables.Apply(request)
  local current = status == 409 and schema.type("Variable"):from_json(problem:match("%((.*)%)$") or "")
  if type(current) ~= "table" then
    return (cli:must(what, result, problem))
  elseif not request.CheckIndex or current.ModifyIndex == 0 and request.CheckIndex == 0 then
    cli:fail("%s: it is locked", what)
  end
  local index = current.ModifyIndex
  cli:fail(
    "Check-and-Set conflict: your check-index (%d) does not match the server-side index (%d).\n%s%s",
    request.CheckIndex,
    index,
    index > 0 and ("It was last updated on %s. "):format(format.time(current.ModifyTime))
      or "It is absent or locked. ",
    ("To go ahead, put %s-check-index=%d before the arguments."):format(
      request.Op == "set" and "-force or " or "",
      index
    )
  )
end

---@param variable table
---@return string
local function as_hcl(variable)
  local function quote(text)
    return (json.encode(text):gsub("%${", "\\u0024{"))
  end
  local lines = {
    "namespace    = " .. quote(variable.Namespace),
    "path         = " .. quote(variable.Path),
    "create_index = " .. variable.CreateIndex,
    "modify_index = " .. variable.ModifyIndex .. " # `var put` checks it",
    "create_time  = " .. variable.CreateTime,
    "modify_time  = " .. variable.ModifyTime,
    "\nitems = {",
  }
  for name, value in tables.sorted(variable.Items) do
    lines[#lines + 1] = ("  %s = %s"):format(name:find("^[%a_][%w_]*$") and name or quote(name), quote(value))
  end
  return table.concat(lines, "\n") .. "\n}\n"
end

---@param cli cmd.Session
---@param out string
---@param variable table
function common.print(cli, out, variable)
  local data = require("cmd.lib.data")
  if out == "json" then
    local plain = data.plain("Variable", variable)
    plain.Items = plain.Items or json.null
    cli:write(data.json(plain) .. "\n")
  elseif out == "go-template" then
    data.print(cli, "Variable", variable, cli.options.template)
  elseif out == "hcl" then
    cli:write_text(as_hcl(variable))
  elseif out == "table" then
    local rows = { { "Namespace", variable.Namespace }, { "Path", variable.Path } }
    rows[#rows + 1] = { "Create Time", format.time(variable.CreateTime) }
    if variable.ModifyTime ~= variable.CreateTime then
      rows[#rows + 1] = { "Modify Time", format.time(variable.ModifyTime) }
    end
    rows[#rows + 1] = { "Check Index", variable.ModifyIndex }
    cli:say(format.pairs(rows))
    cli:section("Items", format.map(variable.Items or {}))
  end
end

return common
