--- Stands for the server on a further API loop. It has the state, and callers and keys of its own. A request
--- that turns out to need another server is relayed to the main loop.
local Callers = require("server.callers")
local Keyring = require("server.keyring")
local codec = require("core.codec")
local remote = require("api.remote")
local schema = require("schema")

---@class server.Deputy: server.Server
---@field package main rpc.Session
---@field package ask fun(kind: string, question: string): string?, string?
local Deputy = setmetatable({ dispatch = require("server.routing") }, require("server.access"))
Deputy.__index = Deputy

---@return boolean known_leader, integer since_contact
function Deputy:contact()
  if self.leading then
    return true, 0
  end
  local status = self.replica:status()
  return status.leader ~= nil, status.role ~= "leader" and status.last_contact or 0
end

---@param method api.Method
---@param request table
---@return any reply, string? problem, integer? status
function Deputy:relay(method, request)
  local reply, problem, status = remote.call_packed(self.main, method.name, request)
  return reply and codec.raw(reply), problem, status
end

--- As `server.scripts.threads.ask`. The main loop has those threads.
---@param script table
---@param ... any
---@return any value, string? problem
function Deputy:ask_script(script, ...)
  local Any = schema.type("any")
  local answer, problem = self.ask("script", Any:pack({ schema.type("Script"):pack(script), ... }))
  return answer and Any:unpack(answer), problem
end

--- The main loop ends this one when anything in the briefing changes.
---@param briefing { settings: server.Settings, consuls: table[], leading: boolean }
---@param ask fun(kind: string, question: string): string?, string? puts a question to the main loop
---@return server.Deputy
function Deputy.new(briefing, ask)
  local replica = assert(require("core.replica").current())
  local self = setmetatable({
    replica = replica,
    status = replica:status(),
    settings = briefing.settings,
    config = { Consuls = briefing.consuls },
    leading = briefing.leading,
    ask = ask,
    main = {
      call = function(_, name, packed)
        return ask("call", name .. "\0" .. packed)
      end,
    },
  }, Deputy)
  self.callers = Callers.new(self)
  function self.callers.through()
    ask("tokens", "")
  end
  self.keyring = Keyring.at_second_hand(self, function(id)
    local answer, problem = ask("key", id or "")
    if not answer then
      return nil, problem
    end
    local key_id, start = string.unpack("z", answer)
    return { id = key_id, cipher = answer:sub(start) }
  end)
  return self
end

return Deputy
