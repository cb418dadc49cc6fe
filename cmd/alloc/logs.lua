local reading = require("cmd.alloc.reading")
local target = require("cmd.alloc.target")

---@param cli cmd.Session
---@param stub table
---@return string
local function only_task(cli, stub)
  local alloc = cli:must("Error querying allocation", cli.client.Alloc.GetAlloc({ AllocID = stub.ID }))
  local names = target.task_names(alloc)
  if #names ~= 1 then
    local text =
      'Failed to validate task: Allocation "%s" is running the following tasks:\n  * %s\n\nPlease specify the task.'
    cli:fail(text, stub.ID:sub(1, 8), table.concat(names, "\n  * "))
  end
  return names[1]
end

---@param cli cmd.Session
---@param stub table
---@param task string
---@param kind "stdout"|"stderr"
---@return cmd.Opener
local function opener(cli, stub, task, kind)
  return function(origin, offset, follow)
    local response = cli:must(
      ("Failed to read %s file: error reading file"):format(kind),
      cli.client.FileSystem.Logs({
        AllocID = stub.ID,
        Task = task,
        LogType = kind,
        Origin = origin,
        Offset = offset,
        Follow = follow,
      })
    )
    return reading.framed(cli, response)
  end
end

--- Each stream goes to its own kind of output, from the start of its newest file.
---@param cli cmd.Session
---@param stub table
---@param task string
---@return integer status
local function follow_both(cli, stub, task)
  local function follow(kind, write)
    return function()
      return cli:protect(function()
        for piece in opener(cli, stub, task, kind)("end", 0, true) do
          write(piece)
        end
      end)
    end
  end
  local _, status = require("async").race(
    follow("stdout", function(bytes)
      cli:write(bytes)
    end),
    follow("stderr", function(bytes)
      io.stderr:write(bytes)
    end)
  )
  return status
end

---@type cmd.Command
return {
  summary = "Print a task's logs",
  usage = "[<allocation>] [<task>]",
  help = [[Prints what a task has written to its standard output, or to its standard error. The task can be left
out if the allocation has only one. With -f and none of -stdout, -stderr and -tail, both streams are followed.]],
  flags = {
    "verbose",
    { "stdout", "bool", "Print the standard output, as is the default." },
    { "stderr", "bool", "Print the standard error." },
    target.JOB,
    target.GROUP,
    target.TASK,
    reading.FOLLOW,
    reading.TAIL,
    reading.LINES,
    reading.BYTES,
  },
  run = function(options, args, cli)
    if options.stdout and options.stderr then
      cli:fail("Unable to support both stdout and stderr")
    end
    reading.check_flags(cli)
    local stub, task = target.stub(cli, args[1]), target.task(cli, args[2])
    task = task ~= "" and task or only_task(cli, stub)
    if options.f and not (options.stdout or options.stderr or options.tail) then
      return follow_both(cli, stub, task)
    end
    reading.copy(cli, opener(cli, stub, task, options.stderr and "stderr" or "stdout"), function(bytes)
      cli:write(bytes)
    end)
  end,
}
