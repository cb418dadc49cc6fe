---@type cmd.Command
return {
  summary = "Go back to an earlier version of a script",
  usage = "<name> [<version>]",
  help = "Makes an earlier version the next one, with the terms that it had. By default it is the one before.",
  run = function(_, args, cli)
    local version = args[2] and math.tointeger(tonumber(args[2]:match("^[1-9]%d*$") or ""))
    if args[2] and not version then
      cli:misuse("The version must be a number from 1, not %q", args[2])
    end
    local request = { Name = args[1], Version = version }
    require("cmd.script.view").applied(
      cli,
      cli:must("Error rolling back", cli.client.Script.Rollback(request))
    )
  end,
}
