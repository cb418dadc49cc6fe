local tables = require("util.tables")

---@param cli cmd.Session
---@param name string
---@return table namespace as it is now, or a new one
local function existing(cli, name)
  local found, problem, status = cli.client.Namespace.GetNamespace({ Name = name })
  return status == 404 and { Name = name } or cli:must("Error looking up namespace", found, problem)
end

---@type cmd.Command
return {
  summary = "Create or change a namespace",
  usage = "<name|path>",
  help = [[
Stores the namespace that a file describes, or standard input if the path is "-". If there is no such file,
the argument is the namespace's name, and only what the options give is changed.]],
  flags = {
    { "description", "string", "What it is for.", value = "text" },
    { "quota", "string", 'The quota that limits it; "" for none.', value = "quota" },
    { "json", "bool", "The file is JSON, and not HCL." },
  },
  run = function(options, args, cli)
    require("schema.namespace")
    local file = require("core.fs").stat(args[1])
    local namespace
    if args[1] == "-" or file and file.kind ~= "directory" then
      if options.description or options.quota then
        cli:warn("Flags are ignored when a file is specified!")
      end
      namespace = require("cmd.lib.input").specification(cli, "namespace", "Namespace", args[1])
    else
      namespace =
        tables.merge(existing(cli, args[1]), { Description = options.description, Quota = options.quota })
    end
    cli:must("Error applying namespace", cli.client.Namespace.UpsertNamespaces(namespace))
    cli:say('Successfully applied namespace "%s"!', namespace.Name)
  end,
}
