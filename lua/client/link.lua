--- The client's one connection to the servers. When it fails, the next call dials the next server.
local async = require("async")
local duration = require("util.duration")
local net = require("net")
local remote = require("api.remote")
local rpc = require("net.rpc")
local tables = require("util.tables")
local logger = require("log").named("client")

local link = {}

local PING_TIMEOUT = 5 * duration.SECOND

---@class client.Link
---@field session rpc.Session?
---@field addresses string[] those that the servers advertise, or until then the configured ones
---@field dropped async.Signal notified when a connection ends, or there are new servers to try
---@field package configured string[] `fixed`, and those that were last discovered
---@field package fixed string[]
---@field package position integer
---@field package learnt boolean?
---@field package service rpc.Service
---@field package dialling async.Task?
local Link = { DEFAULT_PORT = 4647 }
Link.__index = Link

---@param texts string[]?
---@return string[]? addresses, string? problem
local function with_ports(texts)
  local addresses = {}
  for _, text in ipairs(texts or {}) do
    local host, port = net.split(text, Link.DEFAULT_PORT)
    if not host or text:find("=", 1, true) then
      return nil, ("the server %q is not a host, or a host and port"):format(text)
    end
    addresses[#addresses + 1] = net.join(host, port --[[@as integer]])
  end
  return addresses
end

---@param configured string[]?
---@param service rpc.Service answers the servers' calls
---@return client.Link?, string?
function link.new(configured, service)
  local addresses, problem = with_ports(configured)
  if not addresses then
    return nil, problem
  end
  local self =
    { addresses = addresses, configured = addresses, fixed = addresses, position = 0, service = service }
  self.dropped = async.signal()
  return setmetatable(self, Link), nil
end

--- Makes one call on a connection of its own.
---@param address string
---@param method string
---@param request table
---@return table? reply, string? problem
function Link:call_at(address, method, request)
  local in_time, reply, problem = async.timeout(PING_TIMEOUT, function()
    local session <close>, unreachable = rpc.dial(address, self.service)
    if not session then
      return nil, unreachable
    end
    return remote.call(session, method, request)
  end)
  return reply, in_time and problem or address .. " did not answer"
end

--- Those of the addresses at which a server answers.
---@param addresses string[]
---@return string[] answering, string problems
function Link:sound(addresses)
  local answering, problems = {}, {}
  async.all(tables.map(addresses, function(address)
    return function()
      local reply, problem = self:call_at(address, "Status.Ping", {})
      table.insert(reply and answering or problems, reply and address or problem)
    end
  end))
  table.sort(answering)
  return answering, table.concat(problems, "; ")
end

--- Adds servers that were discovered, provided that one of them answers.
---@param addresses string[]
---@return boolean ok, string? problem
function Link:offer(addresses)
  local answering, problems = self:sound(addresses)
  if not answering[1] then
    return false, problems
  end
  self.configured = tables.keys(tables.set(tables.extend(tables.extend({}, self.fixed), addresses)))
  self.addresses = self.learnt and self.addresses or answering
  self.dropped:notify()
  return true
end

--- Forgets all servers but those of the given ones that answer. If none does, nothing changes.
---@param texts string[]
---@return boolean ok, string? problem
function Link:replace(texts)
  local addresses, problem = with_ports(texts)
  if addresses then
    addresses, problem = self:sound(addresses)
  end
  if not (addresses and addresses[1]) then
    return false, problem
  end
  self.addresses, self.configured, self.fixed = addresses, addresses, addresses
  if self.session and not tables.set(addresses)[self.session.address] then
    self.session:close()
  end
  self.dropped:notify()
  return true
end

--- Takes the servers' own list. The configured addresses remain, for when none of those answers.
---@param servers { RPCAdvertiseAddr: string }[]?
function Link:learn(servers)
  if servers and servers[1] then
    self.addresses = tables.map(servers, function(server)
      return server.RPCAdvertiseAddr
    end)
    table.sort(self.addresses)
    if not self.learnt then
      -- Otherwise all the clients of a lost server would move to the same other one.
      self.learnt, self.position = true, math.random(#self.addresses)
    end
  end
end

---@return rpc.Session?, string?
function Link:dial()
  local known = tables.set(self.addresses)
  local candidates = tables.filter(self.configured, function(address)
    return not known[address]
  end)
  candidates = tables.extend(tables.extend({}, self.addresses), candidates)
  local problem = "no servers" ---@type string?
  for _ = 1, #candidates do
    self.position = self.position % #candidates + 1
    self.session, problem = rpc.dial(candidates[self.position], self.service)
    if self.session then
      logger:debug("connected to a server", "address", self.session.address)
      self.session.on_close = function()
        self.dropped:notify()
      end
      return self.session
    end
  end
  return nil, problem
end

---@return rpc.Session?, string?
function Link:connect()
  if self.session and not self.session.closed then
    return self.session
  elseif not self.dialling or self.dialling.done then
    self.dialling = async.spawn(self.dial, self)
  end
  local session, problem = self.dialling:join()
  return session, not session and (problem or "the client is stopping") or nil
end

---@param method string
---@param request table
---@return table? reply
---@return string? problem
---@return boolean? unanswered
function Link:call(method, request)
  local session, problem = self:connect()
  if not session then
    return nil, problem, true
  end
  local reply, failure, _, unanswered = remote.call(session, method, request)
  return reply, failure, unanswered
end

--- Gives up the current server.
function Link:drop()
  if self.dialling then
    self.dialling:cancel()
  end
  if self.session then
    self.session:close()
  end
end

return link
