--- One connection to each of the other servers, made when it is first needed.
local async = require("async")
local rpc = require("net.rpc")
local logger = require("log").named("server.rpc")

---@class server.Peers
---@field package service rpc.Service
---@field package sessions table<string, rpc.Session>
---@field package dialling table<string, async.Task>
local Peers = {}
Peers.__index = Peers

---@param service rpc.Service
---@return server.Peers
function Peers.new(service)
  return setmetatable({ service = service, sessions = {}, dialling = {} }, Peers)
end

---@param address string
---@return rpc.Session?
function Peers:session(address)
  local session = self.sessions[address]
  if session and not session.closed then
    return session
  end
  self.dialling[address] = self.dialling[address]
    or async.spawn(function()
      local dialled, problem = rpc.dial(address, self.service)
      if problem then
        logger:debug("cannot reach a server", "address", address, "error", problem)
      end
      self.sessions[address], self.dialling[address] = dialled, nil
      return dialled
    end)
  return self.dialling[address]:join()
end

--- Ends the calls in progress to a server that is known to be gone.
---@param address string
function Peers:drop(address)
  if self.sessions[address] then
    self.sessions[address]:close()
    self.sessions[address] = nil
  end
end

function Peers:close()
  for address in pairs(self.sessions) do
    self:drop(address)
  end
end

return Peers
