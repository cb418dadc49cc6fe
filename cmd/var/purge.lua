local common = require("cmd.var.common")

---@type cmd.Command
return {
  summary = "Remove a variable",
  usage = "<path>",
  flags = { common.CHECK_INDEX },
  run = function(options, args, cli)
    local path = common.path(cli, args[1])
    common.apply(
      cli,
      "Error purging variable",
      common.request("delete", { Path = path }, options.check_index)
    )
    cli:say('Successfully purged variable "%s"!', path)
  end,
}
