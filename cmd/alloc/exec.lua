local attach = require("cmd.alloc.attach")
local target = require("cmd.alloc.target")

---@type cmd.Command
return {
  summary = "Run a command inside a task",
  usage = "<allocation> <command> [<arg>...]",
  help = [[Runs a command with the task's environment, user and isolation. The exit status is the command's.]],
  flags = {
    target.JOB,
    target.GROUP,
    { "task", "string", "The task, if there are several.", value = "name" },
    table.unpack(attach.FLAGS),
  },
  run = function(_, args, cli)
    local alloc = target.allocation(cli, table.remove(args, 1))
    local task, names = target.task(cli), target.task_names(alloc)
    if task == "" and names[2] then
      cli:fail(
        "Allocation %q has several tasks; name one with -task:\n%s",
        cli:id(alloc.ID),
        table.concat(names, "\n")
      )
    end
    target.check_task(cli, alloc, task)
    local command = require("json").encode(args)
    return attach.to_task(cli, {
      AllocID = alloc.ID,
      Task = task ~= "" and task or names[1],
      Command = command,
      Namespace = alloc.Namespace,
    })
  end,
}
