--- Makes the connections that a replica's Raft thread uses. Dialling, and any handshake, happen
--- here; the replica is then handed a descriptor, and the TLS session that goes with it.
---
---     local _ <close> = raft.connect(replica)
---     rpc.listen(ip, port, service, { [raft.PROTOCOL] = raft.acceptor(replica) })
local async = require("async")
local duration = require("util.duration")
local security = require("net.security")
local tables = require("util.tables")
local logger = require("log").named("raft")

local raft = {}

--- The first byte of a connection between two servers' replicas.
raft.PROTOCOL = "\2"

local DIAL_TIMEOUT = 3 * duration.SECOND
local FIRST_PAUSE, LONGEST_PAUSE = 50 * duration.MILLISECOND, duration.SECOND
--- How long old connections outlast their replacements, which the peers must first hear of.
local OVERLAP = duration.SECOND

---@param replica core.Replica
---@param connection net.Connection
---@param bytes string what has been read beyond the first byte
---@param id string? who was dialled
---@return true?, string?
local function hand_over(replica, connection, bytes, id)
  local _ <close> = connection
  connection:drain(0)
  bytes = bytes .. (connection.buffered > 0 and connection:read() or "")
  local fd = connection:fd()
  if not fd then
    return nil, connection.problem
  end
  local session = connection.tls
  connection.tls = nil
  return replica:adopt(fd, bytes, id, session, security.generation)
end

--- What to do with an accepted connection whose first byte was `raft.PROTOCOL`.
---@param replica core.Replica
---@return fun(connection: net.Connection, bytes: string)
function raft.acceptor(replica)
  return function(connection, bytes)
    if (connection.role or "server") ~= "server" then
      return require("net.complain")(
        logger,
        "refused a connection",
        "from",
        connection:peer() or "",
        "error",
        "it is not from a server of this region"
      )
    end
    hand_over(replica, connection, bytes)
  end
end

---@param replica core.Replica
---@param peer core.Peer
---@param dial fun(address: string): net.Connection?, string?
---@return true?, string?
local function connect(replica, peer, dial)
  local in_time, connection, problem = async.timeout(DIAL_TIMEOUT, function()
    return dial(peer.address)
  end)
  if not connection then
    return nil, in_time and problem or "timed out"
  end
  connection:send(raft.PROTOCOL)
  return hand_over(replica, connection, "", peer.id)
end

--- After a change to who is trusted, replaces each connection before it closes the old one, so that
--- no server takes the change for the leader's death.
---@param replica core.Replica
---@param dial fun(address: string): net.Connection?, string?
---@param others fun(): core.Peer[]
local function follow_trust(replica, dial, others)
  local generation = security.generation
  while true do
    while generation == security.generation do
      security.changed:wait()
    end
    generation = security.generation
    async.all(tables.map(others(), function(peer)
      return function()
        connect(replica, peer, dial)
      end
    end))
    async.sleep(OVERLAP)
    replica:hang_up(generation)
  end
end

--- Starts a task that keeps the replica connected to every other member, until it is cancelled.
---@param replica core.Replica
---@param dial (fun(address: string): net.Connection?, string?)? in place of `security.dial_rpc`
---@return async.Task
function raft.connect(replica, dial)
  local missing, dialers = {}, {} ---@type table<string, core.Peer>, table<string, async.Task>
  local others = {} ---@type core.Peer[]
  dial = dial or security.dial_rpc

  ---@param id string
  local function keep_dialling(id)
    local pause, warned = FIRST_PAUSE, false
    while missing[id] do
      local connected, problem = connect(replica, missing[id], dial)
      if not connected and not warned then
        warned = true
        logger:warn("cannot reach a server", "id", id, "error", problem)
      end
      async.sleep(pause)
      pause = math.min(pause * 2, LONGEST_PAUSE)
    end
    dialers[id] = nil
  end

  return async.spawn(function()
    local _ <close> = async.defer(function()
      for _, dialer in pairs(dialers) do
        dialer:cancel()
      end
    end)
    local _ <close> = async.spawn(follow_trust, replica, dial, function()
      return others
    end)
    async.await(function()
      return replica:on_role(function(status)
        missing = {}
        others = tables.filter(status.peers, function(peer)
          return peer.id ~= status.id
        end)
        for _, peer in ipairs(others) do
          if not peer.connected then
            missing[peer.id] = peer
            dialers[peer.id] = dialers[peer.id] or async.spawn(keep_dialling, peer.id)
          end
        end
      end)
    end)
  end)
end

return raft
