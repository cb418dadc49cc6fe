local target = require("cmd.alloc.target")

---@type cmd.Command
return {
  summary = "Restart an allocation's tasks where they are",
  usage = "<allocation> [<task>]",
  help = [[Stops one task, or else every task of the allocation that is running, and starts it again on the same
node with the same directory. The restart policy does not count it.]],
  flags = {
    "verbose",
    {
      "all-tasks",
      "bool",
      "Also run again the tasks that have finished, in the order of their lifecycle hooks.",
    },
    target.TASK,
  },
  run = function(options, args, cli)
    local task = target.task(cli, args[2])
    if options.all_tasks and task ~= "" then
      cli:fail("The -all-tasks option is not allowed when restarting a specific task.")
    end
    local alloc = target.allocation(cli, args[1])
    target.check_task(cli, alloc, task)
    local request = { AllocID = alloc.ID, TaskName = task, AllTasks = options.all_tasks }
    local done, problem = cli.client.Allocations.Restart(request)
    if not done then
      cli:fail("Failed to restart %s:\n\n%s", task ~= "" and "task" or "allocation", problem)
    end
  end,
}
