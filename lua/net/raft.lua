--- Makes the connections that a replica's Raft thread uses. Dialling, and any handshake, happen
--- here; the replica is then handed a descriptor.
---
---     local _ <close> = raft.connect(replica)
---     rpc.listen(ip, port, service, { [raft.PROTOCOL] = raft.acceptor(replica) })
local async = require("async")
local duration = require("util.duration")
local net = require("net")
local logger = require("log").named("raft")

local raft = {}

--- The first byte of a connection between two servers' replicas.
raft.PROTOCOL = "\2"

local DIAL_TIMEOUT = 3 * duration.SECOND
local FIRST_PAUSE, LONGEST_PAUSE = 50 * duration.MILLISECOND, duration.SECOND

---@param replica core.Replica
---@param connection net.Connection
---@param bytes string what has been read beyond the first byte
---@param id string? who was dialled
---@return true?, string?
local function hand_over(replica, connection, bytes, id)
  local _ <close> = connection
  bytes = bytes .. (connection.buffered > 0 and connection:read() or "")
  local fd = connection:fd()
  if not fd then
    return nil, connection.problem
  end
  return replica:adopt(fd, bytes, id)
end

--- What to do with an accepted connection whose first byte was `raft.PROTOCOL`.
---@param replica core.Replica
---@return fun(connection: net.Connection, bytes: string)
function raft.acceptor(replica)
  return function(connection, bytes)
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

--- Starts a task that keeps the replica connected to every other member, until it is cancelled.
---@param replica core.Replica
---@param dial (fun(address: string): net.Connection?, string?)? in place of `net.dial`
---@return async.Task
function raft.connect(replica, dial)
  local missing, dialers = {}, {} ---@type table<string, core.Peer>, table<string, async.Task>

  ---@param id string
  local function keep_dialling(id)
    local pause, warned = FIRST_PAUSE, false
    while missing[id] do
      local connected, problem = connect(replica, missing[id], dial or net.dial)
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
    async.await(function()
      return replica:on_role(function(status)
        missing = {}
        for _, peer in ipairs(status.peers) do
          if not peer.connected and peer.id ~= status.id then
            missing[peer.id] = peer
            dialers[peer.id] = dialers[peer.id] or async.spawn(keep_dialling, peer.id)
          end
        end
      end)
    end)
  end)
end

return raft
