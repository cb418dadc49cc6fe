local common = require("cmd.var.common")
local input = require("cmd.lib.input")

---@param cli cmd.Session
---@param items table<string, string>
---@param words string[]
---@param stdin_used boolean
local function add_items(cli, items, words, stdin_used)
  local seen = {}
  for position, word in ipairs(words) do
    local name, value = word:match("^([^=]*)=(.*)$")
    if not name then
      cli:misuse("Item %d is not of the form key=value", position)
    elseif seen[name] then
      cli:misuse('The item "%s" is given twice', name)
    elseif value == "-" and stdin_used then
      cli:misuse("Standard input can be read only once")
    elseif value == "-" or value:sub(1, 1) == "@" then
      stdin_used, value = stdin_used or value == "-", input.read(cli, (value:gsub("^@", "")))
    else
      value = value:gsub("^\\@", "@")
    end
    if not utf8.len(value) then
      cli:fail('The item "%s" is not UTF-8 text: encode it first, as with base64', name)
    elseif name:find("[^%w_\128-\255]") then
      cli:warn('Warning: templates can reach the item "%s" only with the index function', name)
    end
    items[name], seen[name] = value ~= "" and value or nil, true
  end
end

---@type cmd.Command
return {
  summary = "Create or replace a variable",
  usage = "<path|@file|-> [<@file|->] [<key=value>...]",
  help = [[
Stores the items of a specification, of the arguments, or of both. A value may be @FILE, or - for standard
input; an empty one leaves the item out. All items that the variable had are replaced.

A variable that exists is replaced only with -force, or if -check-index or the specification has its index.]],
  flags = {
    common.CHECK_INDEX,
    { "force", "bool", "Replace it whatever its index." },
    {
      "in",
      "string",
      "The specification's format, if its name does not tell. Input is json.",
      value = "hcl|json",
    },
    { "out", "string", "none on a terminal, and else json.", value = "go-template|hcl|json|none|table" },
    common.TEMPLATE,
    { "verbose", "bool", "Say what is done, on standard error." },
    "ui",
  },
  run = function(options, args, cli)
    local out = common.output_format(cli, { "go-template", "hcl", "json", "none", "table" }, "none")
    local stdin_used = args[1] == "-" or args[2] == "-"
    local variable = common.take_variable(cli, args)
    variable.Items = variable.Items or {}
    add_items(cli, variable.Items, args, stdin_used)
    if not next(variable.Items) then
      cli:misuse("Must supply data")
    elseif options.verbose then
      cli:warn('Writing to path "%s"', variable.Path)
    end
    local index = not options.force and (options.check_index or variable.ModifyIndex) or nil
    local stored = common.apply(cli, "Error creating variable", common.request("set", variable, index))
    local done = ('Created variable "%s" with modify index %d'):format(stored.Path, stored.ModifyIndex)
    if out == "none" then
      cli:say(done)
    elseif options.verbose then
      cli:warn(done)
    end
    common.print(cli, out, stored)
    cli:refer("variable", stored.Path, stored.Namespace)
  end,
}
