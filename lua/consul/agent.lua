--- What an agent does in Consul for itself, from its start to its end.
local Cluster = require("consul.cluster")
local Registrar = require("consul.registrar")
local async = require("async")
local consul = require("consul")
local duration = require("util.duration")
local tables = require("util.tables")

local LEAVING_PATIENCE = 2 * duration.SECOND

---@class consul.Agent: consul.Owner
---@field package config table
---@field package loops async.Task[]
---@field package registrar consul.Registrar? if it advertises itself
local Agent = {}
Agent.__index = Agent

--- A workload's service is left alone until its allocation has said which it wants.
---@param client client.Client
---@return fun(id: string): boolean
local function strays_of(client)
  return function(id)
    local alloc_id = id:match("^_nomad%-task%-(%x+%-%x+%-%x+%-%x+%-%x+)%-")
    local runner = client.allocs[alloc_id]
    return alloc_id ~= nil and (not runner or runner.consul ~= nil or runner:is_over())
  end
end

---@param body function
---@param ... any
function Agent:spawn(body, ...)
  table.insert(self.loops, async.spawn(body, ...))
end

--- Registers its services, or brings them up to date.
function Agent:advertise()
  if self.registrar then
    self.registrar:set(self, require("consul.advertise")(self.config, self.config.Consuls[1]))
  end
end

---@param agent agent.Agent
---@return consul.Agent
function Agent.start(agent)
  local self, client = setmetatable({ config = agent.config, loops = {} }, Agent), agent.client
  for _, block in ipairs(agent.config.Consuls) do
    local cluster = assert(consul.cluster(agent.config, block.Name))
    if client and client.settings.allows("fingerprint", "consul") then
      self:spawn(require("consul.fingerprint").follow, client, cluster)
    end
    if client then
      Registrar.of(cluster).is_stray = strays_of(client)
    end
  end
  local cluster = assert(consul.cluster(agent.config))
  self.registrar = cluster.settings.AutoAdvertise and Registrar.of(cluster) or nil
  self:advertise()
  if agent.server and cluster.settings.ServerAutoJoin then
    self:spawn(require("consul.discovery").for_server, cluster, agent.server)
  end
  if client and not agent.server and cluster.settings.ClientAutoJoin then
    self:spawn(require("consul.discovery").for_client, cluster, client)
  end
  return self
end

function Agent:stop()
  for _, loop in ipairs(self.loops) do
    loop:cancel()
  end
  if self.registrar then
    self.registrar:set(self, {})
    self.registrar:await_removal(LEAVING_PATIENCE, "")
  end
end

--- A part of a reload. The blocks themselves are changed in place, before the function that it returns is called.
---@type agent.Preparation
function Agent.prepare_reload(agent, fresh, replaced)
  local accesses = {}
  for name, cluster in pairs(consul.opened()) do
    local block = tables.find(fresh.Consuls, "Name", name)
    local access, problem = Cluster.access_for(block and block.Declared and block or cluster.settings)
    if not access then
      return nil, problem
    elseif cluster.access.tls then
      replaced[cluster.access.tls.material] = true
    end
    accesses[cluster] = access
  end
  return function()
    for cluster, access in pairs(accesses) do
      cluster:adopt(access)
    end
    if agent.consul then
      agent.consul:advertise()
    end
  end
end

return Agent
