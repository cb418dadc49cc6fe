local built_in = require("scripting.built_in")
local format = require("cmd.lib.format")

---@type cmd.Command
return {
  summary = "Print a built-in policy, or the text of a cluster's script",
  usage = "[<name>]",
  help = [[
Prints a built-in policy as one text, which is a starting point for your own script; that needs no cluster. Any other
name, or any name with -version, is a script of the cluster. With no name it lists the built-in policies.]],
  flags = { { "version", "uint", "Print this version of the cluster's script." } },
  run = function(options, args, cli)
    if not args[1] then
      return cli:say(format.map(built_in.list()))
    end
    local source = not options.version and built_in.source(args[1])
    if not source then
      local versions = cli:must("Error reading the script", cli.client.Script.History({ Name = args[1] }))
      local found = require("util.tables").find(versions, "Version", options.version or versions[1].Version)
      source = found and found.Source or cli:fail('Script "%s" has no version %d', args[1], options.version)
    end
    cli:write_text(assert(source))
  end,
}
