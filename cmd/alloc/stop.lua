local target = require("cmd.alloc.target")

---@type cmd.Command
return {
  summary = "Stop an allocation, and have it replaced",
  usage = "<allocation>",
  help = [[Stops an allocation, and follows the evaluation that places another in its stead. Interrupting the command
only ends the following. A batch job's is replaced as its reschedule block says, and a system job's only when the
job is next evaluated.]],
  flags = {
    "detach",
    "verbose",
    { "no-shutdown-delay", "bool", "Skip the shutdown_delay of the group and of its tasks." },
  },
  run = function(options, args, cli)
    local alloc = target.stub(cli, args[1])
    local request = {
      AllocID = alloc.ID,
      NoShutdownDelay = options.no_shutdown_delay,
      Reschedule = alloc.JobType == "batch" or nil,
    }
    local reply = cli:must("Error stopping allocation", cli.client.Alloc.Stop(request))
    if options.detach then
      return cli:say(reply.EvalID)
    end
    return require("cmd.lib.monitor").eval(cli, reply.EvalID)
  end,
}
