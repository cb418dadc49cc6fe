--- Writes the configuration entries of a job's ingress and terminating gateways to Consul.
local consul = require("consul")
local tables = require("util.tables")

local entries = {}

--- What is not set is left out, because a Consul refuses the fields that are newer than itself.
--- A limit of 0 is set.
---@param value any
---@return any
local function given(value)
  if type(value) ~= "table" then
    return value ~= "" and value or nil
  end
  local kept = {}
  for key, item in pairs(value) do
    -- The values of headers are the user's, and may be empty.
    kept[key] = (key == "Add" or key == "Set") and next(item) and item or given(item)
  end
  return next(kept) and kept or nil
end

---@param listener table a ConsulIngressListener
---@return table
local function listener_entry(listener)
  return tables.merge(listener, {
    Services = tables.map(listener.Services, function(service)
      -- Consul takes only the source of certificates for one service.
      return tables.merge(service, { TLS = { SDS = (service.TLS or {}).SDS } })
    end),
  })
end

---@param service table
---@return table? entry
local function entry_of(service)
  local gateway = (service.Connect or {}).Gateway or {}
  if gateway.Ingress then
    local listeners = tables.map(gateway.Ingress.Listeners, listener_entry)
    return given({
      Kind = "ingress-gateway",
      Name = service.Name,
      TLS = gateway.Ingress.TLS,
      Listeners = listeners,
    })
  elseif gateway.Terminating then
    return given({
      Kind = "terminating-gateway",
      Name = service.Name,
      Services = gateway.Terminating.Services,
    })
  end
end

---@param config table the AgentConfig; only its Consuls are read
---@param job table
---@param group table
---@param service table
---@param entry table
---@return string? problem
local function write(config, job, group, service, entry)
  local unplaced = { group = group, alloc = { Job = job } } ---@type any
  local name, namespace = require("consul.scope")(unplaced, nil, service)
  local cluster, problem = consul.cluster(config, name)
  if not cluster then
    return problem
  end
  local query = { partition = given((group.Consul or {}).Partition) }
  local reply, failure = cluster:call("PUT", "config", { body = entry, namespace = namespace, query = query })
  return failure or assert(reply).value ~= true and "Consul did not say that it has stored it" or nil
end

---@param config table the AgentConfig; only its Consuls are read
---@param job table
---@return string? problem
function entries.write(config, job)
  for _, group in ipairs(job.TaskGroups) do
    for _, service in ipairs(group.Services or {}) do
      local entry = entry_of(service)
      local problem = entry and write(config, job, group, service, entry)
      if problem then
        return ("cannot write the configuration entry of the gateway %q: %s"):format(service.Name, problem)
      end
    end
  end
end

return entries
