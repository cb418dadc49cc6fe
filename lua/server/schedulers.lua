--- The pool of scheduler threads. Each starts only when the others are busy.
local json = require("json")
local sys = require("core.sys")
local thread = require("core.thread")

--- Evaluations that one thread is given at a time.
local DEPTH = 16

---@class server.Schedulers
---@field size integer how many threads may be given work
---@field package settings string
---@field threads { link: core.Thread, load: integer, id: string, started: integer }[]
---@field package callbacks table<string, fun(problem: string?)[]>
local Schedulers = {}
Schedulers.__index = Schedulers

---@param settings server.Settings
---@return server.Schedulers
function Schedulers.new(settings)
  return setmetatable(
    { size = settings.schedulers, settings = json.encode(settings), threads = {}, callbacks = {} },
    Schedulers
  )
end

---@return table
function Schedulers:start_thread()
  local worker = { link = assert(thread.start("server.scheduler", self.settings)), load = 0 }
  worker.id, worker.started = sys.uuid(), sys.now()
  worker.link:listen(function(message)
    if message then
      local id, problem = message:match("^(%S+) ?(.*)$")
      local callbacks = self.callbacks[id]
      worker.load, self.callbacks[id] = worker.load - 1, callbacks[2] and callbacks or nil
      table.remove(callbacks, 1)(problem ~= "" and problem or nil)
    end
  end)
  table.insert(self.threads, worker)
  return worker
end

--- The least loaded thread that has room.
---@return table?
function Schedulers:free()
  local best
  for position = 1, math.min(self.size, #self.threads) do
    local worker = self.threads[position]
    best = worker.load < (best and best.load or DEPTH) and worker or best
  end
  if (not best or best.load > 0) and #self.threads < self.size then
    return self:start_thread()
  end
  return best
end

---@param worker table from `free`
---@param ticket table
---@param callback fun(problem: string?)
function Schedulers:give(worker, ticket, callback)
  -- After a change of leader, an evaluation can be given out again before its first run has ended.
  self.callbacks[ticket.ID] = self.callbacks[ticket.ID] or {}
  table.insert(self.callbacks[ticket.ID], callback)
  worker.load = worker.load + 1
  worker.link:send(json.encode(ticket))
end

function Schedulers:close()
  for _, worker in ipairs(self.threads) do
    worker.link:send("")
  end
  for _, worker in ipairs(self.threads) do
    worker.link:join()
  end
  self.threads, self.size = {}, 0
end

return Schedulers
