--- An agent: a server, a client or both, and the listeners in front of them.
local files = require("util.files")
local net = require("net")
local tables = require("util.tables")

---@class agent.Agent: api.Agent
---@field config table
---@field package listeners net.Listener[]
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
  return problem
    or self:keep(
      "RPC",
      require("net.rpc").listen(config.Addresses.RPC, config.Ports.RPC, require("api.service")(self))
    )
end

---@return string? problem
function Agent:start_client()
  local config, problem = self.config, nil
  if self.server then
    local ip = config.Addresses.RPC
    local own = net.join((ip == "0.0.0.0" or ip == "::") and "127.0.0.1" or ip, config.Ports.RPC)
    config = tables.merge(config, { Client = tables.merge(config.Client) })
    config.Client.Servers = tables.extend({ own }, config.Client.Servers)
  end
  self.client, problem = require("client").start(config)
  return problem
end

---@return string? problem
function Agent:start_http()
  local config, handle = self.config, require("api.http")(self)
  local options =
    { headers = config.HTTPAPIResponseHeaders, most_per_client = config.Limits.HTTPMaxConnsPerClient }
  for ip in config.Addresses.HTTP:gmatch("%S+") do
    local problem =
      self:keep("HTTP", require("net.http.server").listen(ip, config.Ports.HTTP, handle, options))
    if problem then
      return problem
    end
  end
end

--- Applies those settings of a new configuration that can change while the agent runs.
---@param config table
function Agent:reload(config)
  self.config.LogLevel = config.LogLevel
  if self.server then
    self.server:set_schedulers(config.Server.NumSchedulers or require("core.sys").cpus())
  end
end

--- Tasks run on, unless this is a -dev agent.
function Agent:stop()
  if self.client then
    self.client:stop(self.config.DevMode)
  end
  for _, listener in ipairs(self.listeners) do
    listener:close()
  end
  if self.server then
    self.server:stop()
  end
  if self.temporary then
    files.remove_tree(self.temporary)
  end
end

---@param config table an AgentConfig
---@return agent.Agent?, string?
function Agent.start(config)
  local self = setmetatable({ config = config, listeners = {} }, Agent)
  local problem = config.Server.Enabled and self:start_server()
    or config.Client.Enabled and self:start_client()
    or self:start_http()
  if problem then
    self:stop()
    return nil, problem
  end
  return self
end

return Agent
