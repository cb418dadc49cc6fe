--- An agent's DNS server: its sockets, and putting the `dns` block into effect.
local Catalogue = require("dns.catalogue")
local Zone = require("dns.zone")
local api = require("api")
local asker = require("dns.asker")
local async = require("async")
local dispatch = require("api.dispatch")
local duration = require("util.duration")
local metrics = require("util.metrics")
local net = require("net")
local schema = require("schema")
local socket = require("core.socket")
local tables = require("util.tables")
local wire = require("dns.wire")
local logger = require("log").named("dns")

local MOST_WAITING, MOST_CONNECTIONS = 1024, 256

--- For a connection to send a whole query, and to take its response.
local IDLE_TIMEOUT = 10 * duration.SECOND

local COUNTERS = {}
for name, code in pairs(wire.CODES) do
  COUNTERS[code] = "drover.dns." .. name:lower()
end

---@class dns.Server
---@field package agent api.Agent
---@field package zone dns.Zone?
---@field package port integer?
---@field package sockets table<string, { close: function }[]> by address and port
---@field package waiting integer datagrams that are being answered
---@field package connections integer
local Server = {}
Server.__index = Server

---@param agent api.Agent
---@return dns.Server
function Server.new(agent)
  return setmetatable({ agent = agent, sockets = {}, waiting = 0, connections = 0 }, Server)
end

--- Calls as any user of the API would, so the same rules of access hold.
---@param agent api.Agent
---@param token string
---@return dns.Caller
local function caller(agent, token)
  return function(name, fields)
    local method = assert(api.find(name))
    local request =
      schema.type(method.request_record):copy(tables.merge(fields, { AuthToken = token, AllowStale = true }))
    local reply, problem, status = dispatch.call(method, request, dispatch.context(agent, 0))
    status = not reply and (status or select(3, require("api.errors").decode(tostring(problem)))) or nil
    return reply and schema.type(method.reply_type):copy(reply), problem, status
  end
end

---@param bytes string
---@param in_datagram boolean
---@return string? response
function Server:respond(bytes, in_datagram)
  local query = wire.read(bytes)
  if not query then
    metrics.count("drover.dns.dropped")
    return nil
  end
  local answer = assert(self.zone):answer(query)
  metrics.count(COUNTERS[answer.code])
  return wire.write(query, answer, in_datagram)
end

---@param ip string
---@param port integer
---@return { close: function }?, string?
function Server:listen_udp(ip, port)
  local udp, problem
  local function serve(bytes, sender, sender_port)
    local _ <close> = async.defer(function()
      self.waiting = self.waiting - 1
    end)
    local response = self:respond(bytes, true)
    if response and udp then
      udp:send_to(sender, sender_port, response)
    end
  end
  udp, problem = socket.datagrams(ip, port, function(_, bytes, sender, sender_port)
    if self.waiting >= MOST_WAITING then
      metrics.count("drover.dns.dropped")
      return
    end
    self.waiting = self.waiting + 1
    async.spawn(serve, bytes, sender, sender_port)
  end)
  local function close()
    assert(udp):close()
    udp = nil
  end
  return udp and { close = close }, problem and ("listen udp %s: %s"):format(net.join(ip, port), problem)
end

--- Each message has its length before it.
---@param connection net.Connection
function Server:converse(connection)
  self.connections = self.connections + 1
  local _ <close> = async.defer(function()
    self.connections = self.connections - 1
  end)
  local pending = ""
  local function exchange()
    while #pending < 2 or #pending < 2 + string.unpack(">I2", pending) do
      local more = connection:read()
      if not more then
        return false
      end
      pending = pending .. more
    end
    local bytes, rest = string.unpack(">s2", pending)
    pending = pending:sub(rest)
    local response = self:respond(bytes, false)
    return response and connection:send(string.pack(">s2", response)) and connection:drain(0)
  end
  local going = self.connections <= MOST_CONNECTIONS
  while going do
    going = select(2, async.timeout(IDLE_TIMEOUT, exchange))
  end
end

---@param sockets { close: function }[]?
local function close_all(sockets)
  for _, each in ipairs(sockets or {}) do
    each:close()
  end
end

---@param ip string
---@param port integer
---@return { close: function }[]? sockets, string? problem
function Server:listen(ip, port)
  local udp, problem = self:listen_udp(ip, port)
  if not udp then
    return nil, "cannot listen for DNS: " .. problem
  end
  local tcp, failure = net.listen(ip, port, function(connection)
    self:converse(connection)
  end)
  if not tcp then
    udp:close()
    return nil, "cannot listen for DNS: " .. failure
  end
  return { udp, tcp }
end

---@param block table a NameServerConfig
---@return table<string, string> ips by address and port
local function places_of(block)
  local places = {}
  for ip in (block.Enabled and block.Address or ""):gmatch("%S+") do
    places[net.join(ip, block.Port)] = ip
  end
  return places
end

---@param block table a NameServerConfig
---@return table<string, string>
function Server.stats(block)
  return { addresses = table.concat(tables.keys(places_of(block)), " "), domain = block.Domain }
end

--- Sockets that stay as they are lose no query.
---@param block table a NameServerConfig
---@return string? problem
function Server:configure(block)
  local catalogue = Catalogue.new(asker(caller(self.agent, block.Token)), block.MaxStale)
  self.zone = Zone.new(block.Domain, block.TTL // duration.SECOND, function(namespace, service)
    return catalogue:find(namespace, service)
  end)
  local places, problem = places_of(block), nil
  for place, sockets in pairs(self.sockets) do
    if not places[place] then
      close_all(sockets)
      self.sockets[place] = nil
    end
  end
  for place, ip in tables.sorted(places) do
    if not (self.sockets[place] or problem) then
      self.sockets[place], problem = self:listen(ip, block.Port)
    end
  end
  self.port = block.Enabled and block.Port or nil
  return problem
end

--- Tries the new addresses, and changes nothing until the function that it returns is called.
---@param block table a NameServerConfig
---@return fun()? apply, string? problem
function Server:prepare(block)
  for place, ip in tables.sorted(places_of(block)) do
    if not self.sockets[place] then
      -- A socket of its own, which is about to close, may be in the way on the same port.
      local trial, problem = self:listen(ip, block.Port ~= self.port and block.Port or 0)
      if not trial then
        return nil, problem
      end
      close_all(trial)
    end
  end
  return function()
    local problem = self:configure(block)
    if problem then
      logger:error("DNS is not served on all of its addresses", "error", problem)
    end
  end
end

function Server:close()
  for place, sockets in pairs(self.sockets) do
    close_all(sockets)
    self.sockets[place] = nil
  end
end

return Server
