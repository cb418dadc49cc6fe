---@type cmd.Command
return {
  summary = "Launch a periodic job now",
  usage = "<job>",
  help = "Launches a copy of a periodic job, even against its prohibit_overlap, and follows the evaluation.",
  flags = { "detach", "verbose" },
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").job(cli, args[1], "periodic").ID
    local reply =
      cli:must(('Error forcing periodic job "%s"'):format(id), cli.client.Periodic.Force({ JobID = id }))
    return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID, "Force periodic successful")
  end,
}
