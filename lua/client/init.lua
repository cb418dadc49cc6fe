--- The client half of an agent: it offers this machine to the servers, and runs what they place on
--- it. docs/client.md describes it.
local alloc_runner = require("client.alloc_runner")
local async = require("async")
local collector = require("client.collector")
local credentials = require("client.credentials")
local disk = require("client.disk")
local drivers = require("drivers")
local duration = require("util.duration")
local environment = require("client.environment")
local files = require("util.files")
local fingerprint = require("client.fingerprint")
local fs = require("core.fs")
local leaving = require("client.leaving")
local link = require("client.link")
local meta = require("client.meta")
local predecessors = require("client.predecessors")
local presence = require("client.presence")
local reporter = require("client.reporter")
local store = require("client.store")
local sys = require("core.sys")
local tables = require("util.tables")
local watch = require("client.watch")
local logger = require("log").named("client")

local client = {}

local UNLISTABLE = tonumber("711", 8)
local LAST_REPORT_PATIENCE = duration.SECOND

---@class client.Client
---@field agent api.Agent that it is a part of
---@field node_id string
---@field node table
---@field node_values table<string, string>
---@field host_env table<string, string>
---@field settings client.Settings
---@field store client.Store
---@field drivers table<string, drivers.Loaded>
---@field plugins plugins.Plugin[]
---@field allocs table<string, client.AllocRunner>
---@field migrate_tokens table<string, string> by allocation
---@field meta client.Meta
---@field callers client.Callers
---@field link client.Link
---@field presence client.Presence
---@field credentials client.Credentials
---@field reporter client.Reporter
---@field collector client.Collector
---@field csi client.CSIRegistry? once it has had a plugin or a volume
---@field dynamic_volumes client.DynamicVolumes? once it has had any
---@field cpu_samples table? what client.stats last measured
---@field package turns async.Queue
---@field loops table<string, async.Task>
---@field package temporary string? the directory that -dev made
local Client = {}
Client.__index = Client

--- Calls a server as this node, unless the request has a token of its own.
---@param method string
---@param request table
---@return table? reply
---@return string? problem
---@return boolean? unanswered the connection failed
function Client:call(method, request)
  local own = { Region = self.settings.agent.Region, AuthToken = self.credentials:for_calls() }
  return self.link:call(method, tables.merge(own, request))
end

--- Looks again for the plugins that provide secrets, and for those that make volumes.
function Client:find_plugins()
  local before = tables.merge(self.node.Attributes)
  if self.settings.allows("fingerprint", "secrets_plugins") then
    require("client.secrets.plugins").fingerprint(self.node, self.settings)
  end
  if self.settings.allows("fingerprint", "plugins_host_volume") then
    require("client.volumes.plugins").fingerprint(self.node, self.settings)
  end
  if not tables.deep_equal(before, self.node.Attributes) then
    self.node_values = environment.node_values(self.node, self.settings.agent.Region)
    self.presence:announce()
  end
end

--- As `vault.clusters.prepare`, which a client that has never had Vault does not load.
---@param blocks table[] VaultConfigs
---@param replaced table<tls.Material, true>
---@return fun()?, string?
function Client:prepare_vault(blocks, replaced)
  if package.loaded["vault.clusters"] or tables.find(blocks, "Enabled", true) then
    return require("vault.clusters").prepare(self, blocks, replaced)
  end
  return function() end
end

---@return rpc.Session?
function Client:session()
  local session = self.link.session
  return session and not session.closed and session or nil
end

---@param id string
---@return boolean
function Client:has_allocation(id)
  return self.allocs[id] ~= nil
end

--- An allocation that still has its directory.
---@param id string
---@return client.AllocRunner?, string?, integer?
function Client:allocation(id)
  local runner = self.allocs[id]
  if runner and not runner.state.Collected then
    return runner
  end
  return nil, ('Unknown allocation "%s"'):format(id), 404
end

---@return string[]
function Client:servers()
  return self.link.addresses
end

---@return boolean ok, string message
function Client:healthy()
  if #self:servers() == 0 then
    return false, "no known servers"
  elseif not self.presence:is_current() then
    return false, "no server has answered a heartbeat in time"
  end
  return true, "ok"
end

---@return table<string, string>
function Client:stats()
  local last_beat = self.presence.last_beat
  return {
    node_id = self.node_id,
    known_servers = table.concat(self:servers(), ","),
    num_allocations = tostring(#tables.keys(self.allocs)),
    last_heartbeat = last_beat and duration.format(sys.steady() - last_beat) or "never",
    heartbeat_ttl = duration.format(self.presence.ttl),
  }
end

--- Starting a process holds up the loop for a moment, so many starts go one by one, with the
--- network served in between.
function Client:take_turn()
  local turn = async.signal()
  self.turns:push(turn)
  turn:wait()
end

function Client:give_turns()
  while true do
    self.turns:pop():notify()
    async.pause()
  end
end

--- Takes in an allocation that is new or has changed.
---@param alloc table
function Client:take(alloc)
  local runner = self.allocs[alloc.ID]
  if runner then
    runner:update(alloc)
  elseif predecessors.ENDED[alloc.ClientStatus] then
    logger:debug("ignoring an allocation that has ended", "alloc_id", alloc.ID)
  elseif not alloc.ID:find("^[%x-]+$") or not alloc_runner.group_of(alloc) then
    logger:error("ignoring an allocation with a bad ID or without its group", "alloc_id", alloc.ID)
  else
    self.allocs[alloc.ID] = alloc_runner.new(self, alloc)
    self.allocs[alloc.ID]:start()
    self.collector:wake()
  end
end

--- Stops the client. Tasks run on for the next agent to find, unless `end_tasks` is set.
---@param end_tasks boolean?
function Client:stop(end_tasks)
  self.loops.watch:cancel()
  self.loops.collector:cancel()
  self.loops.isolation:cancel()
  self.collector:stop()
  local runners = tables.merge(self.allocs)
  local function each(method)
    async.all(tables.map(tables.keys(runners), function(id)
      return function()
        runners[id][method](runners[id])
      end
    end))
  end
  if end_tasks then
    each("abandon_unless_plugin") -- the others need those to unmount their volumes
    each("abandon")
  end
  async.timeout(LAST_REPORT_PATIENCE, function()
    each("saved")
    if self:session() then
      self.reporter:drain()
    end
  end)
  each("detach")
  for _, loop in pairs(self.loops) do
    loop:cancel()
  end
  self.link:drop()
  self:release()
end

function Client:release()
  if self.node_id then
    require("drivers.cgroups").of(self.settings):close(self.node_id)
  end
  if self.store then
    self.store:close()
  end
  if self.temporary then
    disk.remove(self.temporary)
  end
end

---@return string? problem
function Client:open_directories()
  local settings = self.settings
  if settings.state_dir == "" or settings.alloc_dir == "" then
    local temporary, problem = files.temporary_directory("drover-client-")
    if not temporary then
      return problem
    end
    self.temporary = temporary
    fs.chmod(self.temporary, UNLISTABLE)
    settings.state_dir = settings.state_dir ~= "" and settings.state_dir or self.temporary .. "/client"
    settings.alloc_dir = settings.alloc_dir ~= "" and settings.alloc_dir or self.temporary .. "/alloc"
  end
  local ok, failure = files.make_directories(settings.alloc_dir, UNLISTABLE)
  if not ok then
    return failure
  end
  settings.alloc_dir = assert(fs.realpath(settings.alloc_dir))
  settings.volumes_dir = settings.volumes_dir ~= "" and settings.volumes_dir
    or files.directory_of(settings.alloc_dir) .. "/host_volumes"
  local opened, problem = store.open(settings.state_dir, not settings.dev)
  if not opened then
    return problem
  end
  self.store = opened
end

---@return string? problem
function Client:describe_node()
  local settings = self.settings
  local identity, problem =
    self.store:identity(settings.client.NoHostUUID == false and fingerprint.host_id() or nil)
  if not identity then
    return problem
  end
  local node, undescribed = fingerprint.node(settings, identity)
  local loaded, unloaded = drivers.load(settings)
  if not node or not loaded then
    return undescribed or unloaded
  end
  self.node, self.drivers, self.credentials = node, loaded, credentials.new(self, identity)
  drivers.describe(self.drivers, self.node)
  problem = require("plugins").start(self)
  if problem then
    return problem
  end
  self.node_id, self.node_values = self.node.ID, environment.node_values(self.node, settings.agent.Region)
  self.host_env = sys.environ()
  for name in pairs(settings.list("env.denylist")) do
    self.host_env[name] = nil
  end
  self.meta = meta.new(self)
  return self.meta:restore()
end

---@return string? problem
function Client:restore()
  local volumes, unreadable = self.store:volumes()
  if not volumes then
    return unreadable
  elseif volumes[1] then
    require("client.volumes.dynamic").of(self):adopt(volumes)
  end
  local saved, problem = self.store:load()
  for _, each in ipairs(saved or {}) do
    self.allocs[each.alloc.ID] = alloc_runner.new(self, each.alloc, each.state)
    self.allocs[each.alloc.ID]:restore()
  end
  return problem
end

---@param config table an AgentConfig
---@param agent api.Agent
---@return client.Client?, string?
function client.start(config, agent)
  local settings, problem = require("client.settings").from(config)
  if not settings then
    return nil, problem
  end
  local self =
    setmetatable({ settings = settings, allocs = {}, migrate_tokens = {}, turns = async.queue() }, Client)
  self.presence, self.reporter, self.collector = presence.new(self), reporter.new(self), collector.new(self)
  local service = require("api.service")({ client = self, config = config })
  local connection, bad_server = link.new(config.Client.Servers, service)
  if not connection then
    return nil, bad_server
  end
  self.link, self.agent, self.callers = connection, agent, require("client.callers").new(self)
  local use_vault
  use_vault, problem = self:prepare_vault(config.Vaults, {})
  problem = problem or self:open_directories() or self:describe_node() or self:restore()
  if problem then
    self:release()
    return nil, problem
  end
  self.loops = {
    presence = async.spawn(self.presence.run, self.presence),
    watch = async.spawn(watch.run, self),
    reporter = async.spawn(self.reporter.run, self.reporter),
    collector = async.spawn(self.collector.run, self.collector),
    isolation = async.spawn(leaving.watch_isolation, self),
    drivers = async.spawn(require("client.driver_host"), self),
    plugins = async.spawn(require("plugins").attend, self),
    turns = async.spawn(self.give_turns, self),
  }
  assert(use_vault)()
  if self.dynamic_volumes then
    self.loops.volumes = async.spawn(self.dynamic_volumes.restore_all, self.dynamic_volumes)
  end
  logger:info("started client", "node_id", self.node_id, "alloc_dir", settings.alloc_dir)
  return self
end

return client
