---@type cmd.Command
return {
  summary = "Print a namespace as JSON",
  usage = "<namespace>",
  flags = { "t" },
  run = function(options, args, cli)
    options.json = (options.t or "") == ""
    cli:formatted("Namespace", require("cmd.lib.resolve").namespace(cli, args[1]))
  end,
}
