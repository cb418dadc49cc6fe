--- Runs what drivers do beside their tasks, and tells the servers when what a driver offers changes.
local async = require("async")
local drivers = require("drivers")
local environment = require("client.environment")
local tables = require("util.tables")
local logger = require("log").named("client")

---@param client client.Client
---@param name string
---@return drivers.Host
local function host_for(client, name)
  local loaded, host = client.drivers[name], { node = client.node }

  function host.report(status)
    if tables.deep_equal(status, loaded.status) then
      return
    end
    logger:info(
      "a driver changed",
      "driver",
      name,
      "healthy",
      status.healthy,
      "description",
      status.description
    )
    loaded.status = status
    drivers.describe({ [name] = loaded }, client.node)
    client.node_values = environment.node_values(client.node, client.settings.agent.Region)
    client.presence:announce()
  end

  function host.is_live(alloc_id, task)
    for _, each in ipairs((client.allocs[alloc_id] or {}).tasks or {}) do
      if (not task or each.name == task) and not each:is_dead() then
        return true
      end
    end
    return false
  end

  return host
end

---@param client client.Client
return function(client)
  local attendants = {}
  for name, loaded in pairs(client.drivers) do
    attendants[#attendants + 1] = loaded.instance.attend
      and function()
        loaded.instance:attend(host_for(client, name))
      end
  end
  async.all(attendants)
end
