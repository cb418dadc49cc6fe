--- The server half of an agent: its replica, its threads, and the leader's duties when they fall to it.
local Callers = require("server.callers")
local Heartbeats = require("server.heartbeats")
local Keyring = require("server.keyring")
local Membership = require("server.membership")
local Peers = require("server.peers")
local Schedulers = require("server.schedulers")
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local keys = require("server.state.keys")
local metrics = require("util.metrics")
local raft = require("net.raft")
local routing = require("server.routing")
local security = require("net.security")
local sys = require("core.sys")
local tables = require("util.tables")
local thread = require("core.thread")
local logger = require("log").named("server")

local RAFT_TICK = 25 * duration.MILLISECOND

--- The replica measures its log in bytes, and `raft_snapshot_threshold` in entries.
local USUAL_ENTRY_BYTES = 2048

---@class server.Server: server.Access
---@field id string
---@field address string where other servers call it
---@field directory string
---@field callers server.Callers
---@field scratch string a directory for files that need not outlive the process
---@field config table
---@field status core.ReplicaStatus as of the last change of role
---@field leading boolean it leads, and has taken up the leader's duties
---@field relay function? only a `server.Deputy` has it
---@field stopping boolean? its state can no longer be read
---@field changed async.Signal for `status` and `leading`
---@field duties fun(server: server.Server)[] more to run while it leads
---@field broker server.Broker?
---@field heartbeats server.Heartbeats
---@field keyring server.Keyring
---@field schedulers server.Schedulers
---@field sinks server.Sinks? once it has led a cluster that has one
---@field script_threads { close: function }? once a script has had a thread
---@field peers server.Peers
---@field gossip gossip.Pool
---@field membership server.Membership
---@field autopilot server.Autopilot?
---@field node_sessions table<string, rpc.Session>
---@field package writer core.Thread
---@field package connector async.Task
---@field package roles core.Subscription
---@field package leadership async.Task?
local Server = setmetatable({ dispatch = routing }, require("server.access"))
Server.__index = Server

--- Calls `reader` now, and after each change under the prefixes, until the task is cancelled.
---@param prefixes string[]
---@param reader fun(db: server.Db)
function Server:follow(prefixes, reader)
  while true do
    local index = self:look(function(db)
      reader(db)
      return db.index
    end)
    self:await_change(prefixes, index)
  end
end

---@param leading boolean
function Server:set_leading(leading)
  self.leading = leading and self.leadership ~= nil
  self.changed:notify()
end

---@param status core.ReplicaStatus
function Server:take_role(status)
  local before = self.status
  self.status = status
  if status.role ~= before.role or status.term ~= before.term and status.role == "leader" then
    metrics.count("nomad.raft.state." .. status.role)
  end
  if before.leader and before.leader ~= status.leader and before.leader ~= self.id then
    self.peers:doubt(before.leader_address)
  end
  if self.leadership and (not status.ready or status.term ~= before.term) then
    logger:info("cluster leadership lost")
    self.leadership:cancel()
    self.leadership = nil
  end
  if status.ready and not self.leadership then
    logger:info("cluster leadership acquired")
    self:set_leading(false)
    self.leadership = async.spawn(require("server.leadership"), self)
  end
  self:set_leading(self.leading)
end

--- Starts the leader's duties again, for a state that has been replaced under them.
function Server:lead_afresh()
  if self.leadership then
    self.leadership:cancel()
    self:set_leading(false)
    self.leadership = async.spawn(require("server.leadership"), self)
  end
end

---@param count integer
function Server:set_schedulers(count)
  self.schedulers.size = count
  if self.broker then
    self.broker:dispense()
  end
end

---@return boolean known_leader, integer since_contact
function Server:contact()
  if self.status.role == "leader" then
    return true, 0
  end
  local status = self.replica:status()
  return status.leader ~= nil, status.last_contact or 0
end

---@return boolean, string
function Server:healthy()
  if self.keyring.starting then
    return false, "the root keys are not unwrapped yet"
  end
  return self.status.leader ~= nil, "no leader"
end

---@return integer format of the cluster's state
function Server:format()
  return self:look(function(db)
    return db.store:format()
  end)
end

---@return table ServerMember
function Server:member()
  return Membership.describe(self.gossip.me)
end

---@return table[] ServerMember
function Server:members()
  return tables.map(self.gossip:list(), Membership.describe)
end

--- Where to call the other live servers of a region.
---@param region string? its own by default
---@return string[]
function Server:neighbours(region)
  local others = tables.filter(self.membership:live(region), function(member)
    return member ~= self.gossip.me
  end)
  return tables.map(others, Membership.address)
end

---@return table[] NodeServerInfo
function Server:servers_for_nodes()
  return self.membership.for_nodes
end

---@return table<string, table<string, string>>
function Server:stats()
  local status = self.replica:status()
  return {
    nomad = {
      server = "true",
      leader = tostring(status.role == "leader"),
      format = tostring(self:format()),
      leader_addr = status.leader_address or "",
      bootstrap = tostring(self.config.Server.BootstrapExpect == 1),
      known_regions = tostring(#self.membership:regions()),
    },
    serf = self.gossip:stats(),
    raft = {
      state = status.role:gsub("^%l", string.upper),
      term = tostring(status.term),
      commit_index = tostring(status.commit),
      applied_index = tostring(status.applied),
      last_log_index = tostring(status.last_index),
      last_snapshot_index = tostring(status.snapshot_index),
      last_contact = status.last_contact and duration.format(status.last_contact) or "never",
      num_peers = tostring(math.max(0, #status.peers - 1)),
    },
  }
end

--- Stands for the replica after a stop, so that requests which are still under way end quietly.
local CLOSED = setmetatable({}, {
  __index = function()
    error(async.CANCELLED)
  end,
})

function Server:stop()
  self.stopping = true
  self.roles:close()
  if self.leadership then
    self.leadership:cancel()
    self.leadership = nil
  end
  self.keyring:close()
  self.membership:close()
  self.connector:cancel()
  self.peers:close()
  self.schedulers:close()
  if self.sinks then
    self.sinks:close()
  end
  if self.script_threads then
    self.script_threads.close()
  end
  self.replica:close()
  self.replica = CLOSED
  self.writer:join()
end

---@param directory string
---@return string? id, string? problem
local function identity(directory)
  local path = directory .. "/node-id"
  local text, unreadable = files.read(path)
  if text or fs.stat(path) then
    local id = (text or ""):match("^%s*([%x-]+)%s*$")
    return id and #id == 36 and id or nil, unreadable or path .. " is damaged: it must hold this server's ID"
  end
  local id = sys.uuid()
  local ok, problem = files.replace(path, id .. "\n")
  return ok and id, problem
end

---@param config table an AgentConfig
---@param directory string
---@param me gossip.Member
---@return core.Replica?, string?
local function open_replica(config, directory, me)
  local server = config.Server
  local options = {
    dir = directory,
    id = me.Tags.id,
    address = Membership.address(me),
    format = require("server.formats").NEWEST,
    durable = not config.DevMode,
    join = not me.Tags.bootstrap,
    tick = RAFT_TICK * (server.RaftMultiplier or 1),
    snapshot_bytes = server.RaftSnapshotThreshold and server.RaftSnapshotThreshold * USUAL_ENTRY_BYTES,
    trailing_entries = server.RaftTrailingLogs,
  }
  local peers = directory .. "/raft/peers.json"
  if fs.stat(peers) then
    return require("server.recovery").open(options, peers)
  end
  fs.mkdir(files.directory_of(peers)) -- where an operator will look for it
  return require("core.replica").open(options)
end

---@param agent api.Agent
---@param directory string
---@return server.Server?, string?
function Server.start(agent, directory)
  local config = assert(agent.config)
  local ok, problem = files.make_directories(directory, tonumber("700", 8))
  local id, me, replica, gossip
  if ok then
    id, problem = identity(directory)
  end
  if id then
    me, problem = Membership.introduce(config, id)
  end
  if me then
    replica, problem = open_replica(config, directory, me)
  end
  if not (me and replica) then
    return nil, problem
  end
  gossip, problem = require("gossip").start({
    me = me,
    ip = config.Addresses.Serf,
    port = config.Ports.Serf,
    key = config.Server.EncryptKey,
    directory = not config.DevMode and directory or nil,
    rejoin_after_leave = config.Server.RejoinAfterLeave,
  })
  if not gossip then
    replica:close()
    return nil, problem
  end
  require("core.place").attach(replica, keys.PLACE)

  local settings = require("server.settings")(config)
  local self = setmetatable({
    id = id,
    address = Membership.address(me),
    directory = directory,
    scratch = directory .. "/scratch",
    gossip = gossip,
    config = config,
    settings = settings,
    replica = replica,
    status = replica:status(),
    leading = false,
    changed = async.signal(),
    duties = { Membership.lead, Keyring.lead },
    schedulers = Schedulers.new(settings),
    peers = Peers.new(require("api.service")(agent)),
    node_sessions = {},
    writer = assert(thread.start("server.writer", json.encode(settings))),
  }, Server)
  files.remove_tree(self.scratch)
  self.callers = Callers.new(self)
  self.duties[#self.duties + 1] = settings.authority and require("server.mirror").lead
  self.heartbeats, self.membership = Heartbeats.new(self), Membership.new(self)
  self.keyring = Keyring.start(self, agent.on_failure)
  self.connector = raft.connect(replica, function(address)
    return security.dial_rpc(self.membership:locate(address))
  end)
  self.roles = replica:on_role(function(status)
    self:take_role(status)
  end)
  return self
end

return Server
