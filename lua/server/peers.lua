--- One connection to each of the other servers, made when it is first needed.
local async = require("async")
local duration = require("util.duration")
local remote = require("api.remote")
local rpc = require("net.rpc")
local tables = require("util.tables")
local logger = require("log").named("server.rpc")

local DOUBT_TIMEOUT = 500 * duration.MILLISECOND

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
---@param region string? the server's, if it is not this one's
---@return rpc.Session?
function Peers:session(address, region)
  local session = self.sessions[address]
  if session and not session.closed then
    return session
  end
  self.dialling[address] = self.dialling[address]
    or async.spawn(function()
      local dialled, problem = rpc.dial(address, self.service, region)
      if problem then
        logger:debug("cannot reach a server", "address", address, "error", problem)
      end
      self.sessions[address], self.dialling[address] = dialled, nil
      return dialled
    end)
  return self.dialling[address]:join()
end

--- Drops a server unless it shows at once that it is there. One that has only stopped leading
--- still answers the calls that it has.
---@param address string
function Peers:doubt(address)
  local session = self.sessions[address]
  if not session or session.closed then
    return self:drop(address)
  end
  async.spawn(function()
    local in_time = async.timeout(DOUBT_TIMEOUT, function()
      remote.call(session, "Status.Ping", {})
    end)
    if not in_time then
      session:close()
    end
  end)
end

--- Ends the calls in progress to a server that is known to be gone.
---@param address string
function Peers:drop(address)
  if self.dialling[address] then
    self.dialling[address]:cancel()
    self.dialling[address] = nil
  end
  if self.sessions[address] then
    self.sessions[address]:close()
    self.sessions[address] = nil
  end
end

function Peers:close()
  for address in pairs(tables.merge(self.sessions, self.dialling)) do
    self:drop(address)
  end
end

return Peers
