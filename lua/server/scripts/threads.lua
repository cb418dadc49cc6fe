--- A thread for each script that the main loop has work for, so that a slow script delays only itself. One that
--- has been idle for a while ends. `server.scripts.thread` is the other end.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local loop = require("core.loop")
local schema = require("schema")
local thread = require("core.thread")

local threads = {}

local IDLE = duration.MINUTE

local Any = schema.type("any")

---@class server.ScriptThread
---@field link core.Thread
---@field script table? the version that it has
---@field answers table<integer, function>
---@field asked integer
---@field timer any

---@type table<string, server.ScriptThread>
local running = {}

--- With those that have been told to end.
---@type table<server.ScriptThread, true>
local alive = {}

---@param name string
---@param worker server.ScriptThread
local function retire_when_idle(name, worker)
  local asked = worker.asked
  worker.timer = loop.timer(IDLE, function()
    worker.timer:close()
    if worker.asked ~= asked or next(worker.answers) then
      return retire_when_idle(name, worker)
    end
    running[name] = nil
    worker.link:send("")
  end)
end

---@param server server.Server
---@param name string
---@return server.ScriptThread?, string?
local function start(server, name)
  local link, problem = thread.start("server.scripts.thread", json.encode(server.settings))
  if not link then
    return nil, problem
  end
  local worker = { link = link, answers = {}, asked = 0 }
  link:listen(function(message)
    if message then
      local answer = assert(Any:unpack(message))
      local wake = worker.answers[answer.id]
      if wake then
        wake(answer.value, answer.problem)
      end
      return
    end
    worker.timer:close()
    link:join()
    alive[worker], running[name] = nil, running[name] ~= worker and running[name] or nil
    for _, wake in pairs(worker.answers) do
      wake(nil, "its thread ended")
    end
  end)
  retire_when_idle(name, worker)
  running[name], alive[worker], server.script_threads = worker, true, threads
  return worker
end

--- Has a script's thread do one of the tasks of `server.scripts.thread`.
---@param server server.Server
---@param script table
---@param task string
---@param ... any plain data, with no nil
---@return any value, string? problem
function threads.ask(server, script, task, ...)
  ---@type server.ScriptThread?, string?
  local worker, problem = running[script.Name], nil
  if not worker then
    worker, problem = start(server, script.Name)
  end
  if not worker then
    return nil, problem
  end
  local id = worker.asked + 1
  local news = worker.script ~= script and schema.type("Script"):pack(script) or nil
  worker.link:send(Any:pack({ id = id, task = task, arguments = { ... }, script = news }))
  worker.asked, worker.script = id, script
  return async.await(function(wake)
    worker.answers[id] = wake
    return function()
      worker.answers[id] = nil
    end
  end)
end

function threads.close()
  for worker in pairs(alive) do
    worker.timer:close()
    worker.link:send("")
  end
  for worker in pairs(alive) do
    worker.link:join()
  end
  running, alive = {}, {}
end

return threads
