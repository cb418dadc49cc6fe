local dump = require("cmd.lib.dump")

---@type cmd.Command
return {
  summary = "Print a stopped server's state",
  usage = "<data dir>",
  help = [[
Prints each row as JSON, secrets included, as of the last entry that the server applied. It is for debugging,
and any release may change its form.]],
  offline = true,
  flags = {
    {
      "last-index",
      "int",
      "",
      refused = "the state is read as stored, not replayed; see `operator raft logs`",
    },
  },
  run = function(_, args, cli)
    local _ <close>, directory = dump.lock_server(cli, args[1])
    dump.print_state(cli, function(visit)
      return require("core.dump").state(directory, visit)
    end)
  end,
}
