local dump = require("cmd.lib.dump")

---@type cmd.Command
return {
  summary = "Print all that a saved snapshot holds",
  usage = "<file>",
  help = "Prints each row as JSON, secrets included. It is for debugging, and any release may change its form.",
  offline = true,
  flags = { { "filter", "string", "", refused = "each row is a line, so pipe the output to grep or jq" } },
  run = function(_, args, cli)
    dump.with_snapshot(cli, "Error reading snapshot", args[1], function(path)
      local state <close> = cli:must("Error reading snapshot", require("core.file").open(path))
      dump.print_state(cli, function(visit)
        return require("core.dump").snapshot(state:fd(), visit)
      end)
    end)
  end,
}
