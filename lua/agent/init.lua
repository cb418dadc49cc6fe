--- An agent: a server, a client or both, and the listeners in front of them.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local net = require("net")
local security = require("net.security")
local tables = require("util.tables")
local watch = require("tls.watch")

local SETTLED = 2 * duration.SECOND

--- Past this share of its time, the main loop looks for help.
local BUSY = 0.5

---@class agent.Agent: api.Agent
---@field config table
---@field consul consul.Agent?
---@field loops api.Loops? once the main loop has been busy
---@field dns dns.Server? once it has been enabled
---@field package listeners net.Listener[]
---@field package tidying core.Waiter?
---@field package sender async.Task? of metrics
---@field package joiners async.Task[]
---@field package temporary string? where a -dev server keeps its state
local Agent = {}
Agent.__index = Agent

---@param what string
---@param listener net.Listener?
---@param problem string?
---@return string? problem
function Agent:keep(what, listener, problem)
  self.listeners[#self.listeners + 1] = listener
  return problem and ("cannot listen for %s: %s"):format(what, problem)
end

---@return string? problem
function Agent:start_server()
  local config, problem = self.config, nil
  local directory = config.Server.DataDir ~= "" and config.Server.DataDir or config.DataDir .. "/server"
  if config.DevMode then
    self.temporary, problem = files.temporary_directory("drover-server-")
  end
  if not problem then
    self.server, problem = require("server").start(self, self.temporary or directory)
  end
  if problem then
    return problem
  end
  local raft, service = require("net.raft"), require("api.service")(self)
  local others = { [raft.PROTOCOL] = raft.acceptor(self.server.replica) }
  local ip, most = config.Addresses.RPC, config.Limits.RPCMaxConnsPerClient
  return self:keep("RPC", require("net.rpc").listen(ip, config.Ports.RPC, service, others, most))
end

---@return string? problem
function Agent:start_client()
  local config = self.config
  if self.server then
    local ip = config.Addresses.RPC
    local own = net.join((ip == "0.0.0.0" or ip == "::") and "127.0.0.1" or ip, config.Ports.RPC)
    config = tables.merge(config, { Client = tables.merge(config.Client) })
    config.Client.Servers = tables.extend({ own }, config.Client.Servers)
  end
  local problem
  self.client, problem = require("client").start(config, self)
  return problem
end

---@return string? problem
function Agent:start_http()
  local config, handle = self.config, require("api.http")(self)
  local options = {
    headers = config.HTTPAPIResponseHeaders,
    most_per_client = config.Limits.HTTPMaxConnsPerClient,
    admit = security.admit_http,
  }
  options.is_upload = require("api.http_request").is_upload
  options.lend = self.server
    and function(connection, common)
      if async.load > BUSY then
        self.loops = self.loops or require("api.loops").new(self)
        self.loops:offer(connection, common)
      end
    end
  for ip in config.Addresses.HTTP:gmatch("%S+") do
    local problem =
      self:keep("HTTP", require("net.http.server").listen(ip, config.Ports.HTTP, handle, options))
    if problem then
      return problem
    end
  end
end

---@return dns.Server
function Agent:name_server()
  self.dns = self.dns or require("dns").new(self)
  return self.dns
end

--- Looks for the servers of `retry_join` until it finds one, or must give up.
---@param settings table a ServerJoinConfig
---@param default_port integer
---@param try join.Try
---@param is_lost (fun(): boolean)? whether to look again later
function Agent:keep_joining(settings, default_port, try, is_lost)
  self.joiners[#self.joiners + 1] = settings.RetryJoin
    and async.spawn(function()
      local _, problem = require("join").retry(settings, default_port, try)
      if problem then
        self.on_failure(problem)
      elseif is_lost then
        require("join").again(settings, default_port, try, is_lost)
      end
    end)
end

---@return string? problem
function Agent:join_servers()
  local gossip, server, port = assert(self.server).gossip, self.config.Server, self.config.Ports.Serf
  local settings = (server.RetryJoin or server.StartJoin) and server or server.ServerJoin
  self:keep_joining(settings, port, function(addresses)
    -- A list names this server too. Finding only itself is enough only for one that founds alone.
    local joined, problem, met_another = gossip:join(addresses)
    local content = met_another or joined > 0 and gossip.me.Tags.bootstrap ~= nil
    return content, problem or "only this server was found"
  end)
  if settings.StartJoin then
    local ok, problems = require("join").once(settings.StartJoin, port, function(addresses)
      local joined, problem = gossip:join(addresses)
      return joined > 0, problem
    end)
    return not ok and "start_join: " .. problems or nil
  end
end

---@return string? problem
function Agent:join()
  local link = self.client and self.client.link
  if link then
    local settings = self.config.Client.ServerJoin
    self:keep_joining(settings, link.DEFAULT_PORT, function(addresses)
      return link:offer(addresses)
    end, function()
      return not self.client:session()
    end)
    local consul = self.config.Consuls[1]
    if not (link.addresses[1] or settings.RetryJoin or consul.Declared and consul.ClientAutoJoin) then
      require("log")
        .named("agent")
        :warn("the client knows no servers: set client.servers, or use `node config`")
    end
  end
  return self.server and self:join_servers()
end

--- An agent with no use of its own for Consul loads nothing of it until a job does.
function Agent:start_consul()
  local block = self.config.Consuls[1]
  local looks = self.client and self.client.settings.allows("fingerprint", "consul")
  if block.Declared and (looks or block.ServerAutoJoin or block.ClientAutoJoin or block.AutoAdvertise) then
    self.consul = require("consul.agent").start(self)
  end
end

--- A bad address or certificate is found before anything starts. The default address, without TLS, has neither.
---@param config table
---@return string? problem
local function check_consul(config)
  local usual = require("schema").get("ConsulConfig").by_name.Addr.default
  for _, block in ipairs(config.Consuls) do
    local problem = (block.Addr ~= usual or block.EnableSSL)
      and select(2, require("consul").cluster(config, block.Name))
    if problem then
      return problem
    end
  end
end

--- Puts `config.Telemetry` into effect.
function Agent:start_telemetry()
  local settings = self.config.Telemetry
  require("core.metrics").set_span(assert(duration.parse(settings.InMemoryCollectionInterval)))
  if self.sender then
    self.sender:cancel()
  end
  local sends = settings.StatsdAddr .. settings.StatsiteAddr .. settings.DataDogAddr ~= ""
  self.sender = sends and async.spawn(require("telemetry.statsd").run, self) or nil
end

--- Moves the client's work away if `drain_on_shutdown` asks for that, and then takes the server out of the
--- cluster. The drain comes first, since it may need this server.
function Agent:leave()
  if self.client and self.config.Client.Drain then
    require("client.leaving").drain(self.client, self.config.Client.Drain)
  end
  if self.server then
    self.server.membership:leave()
  end
end

--- Tasks run on, unless this is a -dev agent.
function Agent:stop()
  watch.enable(false)
  if self.tidying then
    self.tidying:close()
  end
  if self.sender then
    self.sender:cancel()
  end
  for _, joiner in ipairs(self.joiners) do
    joiner:cancel()
  end
  if self.dns then
    self.dns:close()
  end
  if self.client then
    self.client:stop(self.config.DevMode)
  end
  if self.consul then
    self.consul:stop()
  end
  for _, listener in ipairs(self.listeners) do
    listener:close()
  end
  if self.loops then
    self.loops:close()
  end
  if self.server then
    self.server:stop()
  end
  if self.temporary then
    files.remove_tree(self.temporary)
  end
end

---@param config table an AgentConfig
---@param on_failure fun(problem: string) called if the agent cannot go on, and should be stopped
---@return agent.Agent?, string?
function Agent.start(config, on_failure)
  local self = setmetatable({ config = config, listeners = {}, joiners = {}, on_failure = on_failure }, Agent)
  watch.enable(true)
  local problem = select(2, security.configure(config))
    or check_consul(config)
    or config.Audit.Enabled and require("audit").start(config)
    or config.Server.Enabled and self:start_server()
    or config.Client.Enabled and self:start_client()
    or self:start_http()
    or config.DNS.Enabled and self:name_server():configure(config.DNS)
    or self:join()
  if problem then
    self:stop()
    return nil, problem
  end
  self:start_consul()
  self:start_telemetry()
  -- Starting leaves garbage and spent bytecode, which an idle agent would never give back.
  self.tidying = require("core.loop").timer(SETTLED, require("core.sys").trim)
  return self
end

return Agent
