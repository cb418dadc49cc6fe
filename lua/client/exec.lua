--- Runs a command inside a task, and carries its input and output.
local async = require("async")
local schema = require("schema")
local tables = require("util.tables")
local logger = require("log").named("client.exec")

---@param runner client.AllocRunner
---@param task client.TaskRunner
---@param request table
---@return string[]? args, string? problem, integer? status
local function command_of(runner, task, request)
  if request.Action == "" then
    local args = request.Cmd or {}
    local valid = args[1] and not table.concat(args):find("\0", 1, true)
    return valid and args or nil, "the command is empty, or holds a NUL", 400
  elseif request.JobID ~= "" and request.JobID ~= runner.alloc.JobID then
    return nil, ("job %s does not have allocation %s"):format(request.JobID, runner.id), 400
  end
  local action = tables.find(task.definition.Actions, "Name", request.Action)
  return action and tables.extend({ action.Command }, action.Args),
    ("action %s not found in task %s"):format(request.Action, task.name),
    404
end

---@param session drivers.Session
---@param ctx api.Context
local function feed(session, ctx)
  for input in ctx.receive do
    local stdin, size = input.Stdin or {}, input.TtySize
    if stdin.Data then
      session:write(stdin.Data)
    end
    if stdin.Close then
      session:close_input()
    end
    if size then
      session:resize(size.Height, size.Width)
    end
  end
end

---@param runner client.AllocRunner
---@param request table
---@param ctx api.Context
---@return true?, string? problem, integer? status
return function(runner, request, ctx)
  local task = tables.find(runner.tasks, "name", request.Task)
  if runner.client.settings.client.DisableRemoteExec then
    return nil, "this client has disable_remote_exec set", 403
  elseif not task then
    return nil, ("unknown task name %q"):format(request.Task), 400
  end
  local handle = task.handle
  local args, problem, status = command_of(runner, task, request)
  if not args then
    return nil, problem, status
  elseif not handle then
    return nil, ("task %q is not running"):format(task.name), 404
  elseif not handle.exec then
    return nil, ("the driver %q cannot run a command in a task"):format(task.definition.Driver), 400
  end
  local session <close>, failure = task:exec(args, request.Tty)
  if not session then
    return nil, failure
  end
  logger:info(
    "running a command",
    "alloc_id",
    runner.id,
    "task",
    task.name,
    "program",
    args[1],
    "action",
    request.Action
  )

  local function say(output)
    ctx.send(schema.type("ExecOutput"):to_json(output))
  end
  local _ <close> = async.spawn(feed, session, ctx)
  local which, code = async.race(function()
    return session:run(function(stream, bytes)
      say({ [stream] = { Data = bytes } })
    end)
  end, function()
    while task.handle == handle do
      runner.wakeup:wait()
    end
  end)
  if which == 2 then
    return nil, ("task %q has ended"):format(task.name)
  end
  say({ stdout = { Close = true } })
  say({ stderr = { Close = true } })
  say({ exited = true, result = { exit_code = code } })
  return true
end
