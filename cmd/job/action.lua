local attach = require("cmd.alloc.attach")
local target = require("cmd.alloc.target")

---@type cmd.Command
return {
  summary = "Run one of a job's actions",
  usage = "<action>",
  help = [[Runs a command that an `action` block names, inside its task. The exit status is the command's.]],
  flags = {
    { "job", "string", "The job.", value = "id" },
    { "alloc", "string", "The allocation; else a running one of -group.", value = "id" },
    { "group", "string", "The group.", value = "name" },
    { "task", "string", "The task; needed with -group, or if there are several.", value = "name" },
    table.unpack(attach.FLAGS),
  },
  run = function(options, args, cli)
    local job, named = tostring(options.job or ""), (options.alloc or "") ~= ""
    if job == "" then
      cli:misuse("A job ID is required")
    elseif not named and ((options.group or "") == "" or (options.task or "") == "") then
      cli:misuse("A group and a task are required, unless an allocation is given")
    end
    options.job = not named -- how `target` reads its argument
    local alloc = target.allocation(cli, named and options.alloc or job)
    local task, names = target.task(cli), target.task_names(alloc)
    if task == "" and names[2] then
      cli:misuse("The allocation has several tasks; name one with -task")
    end
    target.check_task(cli, alloc, task)
    return attach.to_task(cli, {
      JobID = named and job or alloc.JobID,
      AllocID = alloc.ID,
      Group = alloc.TaskGroup,
      Task = task ~= "" and task or names[1],
      Action = args[1],
      Namespace = alloc.Namespace,
    })
  end,
}
