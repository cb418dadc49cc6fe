local target = require("cmd.alloc.target")

---@type cmd.Command
return {
  summary = "Send a signal to an allocation's tasks",
  usage = "<allocation> [<task>]",
  help = "Sends a signal to one task, or else to every task of the allocation that is running.",
  flags = {
    "verbose",
    {
      "s",
      "string",
      "The signal, such as SIGHUP. The default is SIGKILL.",
      default = "SIGKILL",
      value = "signal",
    },
    target.TASK,
  },
  run = function(options, args, cli)
    local alloc, task = target.allocation(cli, args[1]), target.task(cli, args[2])
    target.check_task(cli, alloc, task)
    local request = { AllocID = alloc.ID, Task = task, Signal = options.s }
    cli:must("Error signalling allocation", cli.client.Allocations.Signal(request))
  end,
}
