--- The Consul clusters of an agent, by the names of its `consul` blocks. docs/consul.md describes their use.
local Cluster = require("consul.cluster")
local tables = require("util.tables")

local consul = {}

---@type table<string, consul.Cluster>
local opened = {}

--- For the main loop of a server or a client.
---@param config table the AgentConfig
---@param name string? "default", if nil or empty
---@return consul.Cluster?, string?
function consul.cluster(config, name)
  name = name ~= "" and name or "default"
  local settings, problem = tables.find(config.Consuls, "Name", name), nil
  if not opened[name] and not (settings and settings.Declared) then
    return nil,
      ("the agent's configuration has no consul block%s"):format(
        name == "default" and "" or (" named %q"):format(name)
      )
  elseif not opened[name] then
    opened[name], problem = Cluster.open(assert(settings))
  end
  return opened[name], problem
end

--- Those that have been used.
---@return table<string, consul.Cluster>
function consul.opened()
  return opened
end

return consul
