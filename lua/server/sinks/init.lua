--- On the leader, gives each sink a thread of its own, so that none can hold up another, or the server.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local state = require("server.state")
local tables = require("util.tables")
local thread = require("core.thread")
local logger = require("log").named("server.sinks")

---@class server.Sinks
---@field package server server.Server
---@field package couriers table<string, core.Thread> those that have not ended, though they may have been told to
---@field package ended async.Signal
local Sinks = {}
Sinks.__index = Sinks

---@param server server.Server
---@return server.Sinks
function Sinks.new(server)
  return setmetatable({ server = server, couriers = {}, ended = async.signal() }, Sinks)
end

---@param name string
function Sinks:start(name)
  local server = self.server
  local chosen = server.config.Server.Events.SinkDir
  local directory = chosen ~= "" and chosen or server.directory .. "/sinks"
  local argument = json.encode({ name = name, settings = server.settings, directory = directory })
  local link, problem = thread.start("server.sinks.courier", argument)
  if not link then
    return logger:error("cannot start a sink", "sink", name, "error", problem)
  end
  self.couriers[name] = link
  link:listen(function()
    link:join()
    self.couriers[name] = nil
    self.ended:notify()
  end)
end

---@param wanted table<string, true>
function Sinks:stop_all_but(wanted)
  for name, link in pairs(self.couriers) do
    if not wanted[name] then
      link:send("")
    end
  end
end

--- Runs until it is cancelled. A sink's thread starts only when its last one has ended, which keeps the order.
function Sinks:lead()
  local server = self.server
  local _ <close> = async.defer(function()
    self:stop_all_but({})
  end)
  while true do
    local names, index = server:look(function(db)
      return state.sinks.names(db), db.index
    end)
    self:stop_all_but(tables.set(names))
    for _, name in ipairs(names) do
      if not self.couriers[name] then
        self:start(name)
      end
    end
    async.race(function()
      server:await_change({ state.keys.sinks() }, index, duration.MINUTE)
    end, function()
      self.ended:wait()
      async.sleep(100 * duration.MILLISECOND)
    end)
  end
end

function Sinks:close()
  self:stop_all_but({})
  for _, link in pairs(self.couriers) do
    link:join()
  end
  self.couriers = {}
end

return Sinks
