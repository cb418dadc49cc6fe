---@type cmd.Command
return {
  summary = "Show the extent of a stopped server's log",
  usage = "<data dir>",
  offline = true,
  run = function(_, args, cli)
    local _ <close>, directory = require("cmd.lib.dump").lock_server(cli, args[1])
    local first, last = cli:must("Error reading the log", require("core.dump").log(directory))
    cli:say("path:        %s/log.mdb\nlength:      %d", directory, last - first + 1)
    cli:say("first index: %d\nlast index:  %d", first, last)
  end,
}
