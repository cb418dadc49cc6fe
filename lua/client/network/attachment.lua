--- Joins an allocation's namespace to a CNI network, and takes it off again.
---
--- All that is needed to undo a step is saved before the next. So a later agent can always clean up,
--- whatever has become of the configuration.
local BOOT_ID = require("util.boot_id")
local async = require("async")
local bridge = require("client.network.bridge")
local cni = require("client.network.cni")
local duration = require("util.duration")
local netns = require("core.netns")
local tables = require("util.tables")
local logger = require("log").named("client.network")

local attachment = {}

local MOST_AT_ONCE, ATTEMPTS = 8, 3
--- Before the second attempt, if a plugin was busy. It is twice as long before the third.
local BUSY_PAUSE = 2 * duration.SECOND

--- The plugins race to make what a network's members share, so the first of each mode goes alone.
local proven, busy, freed = {}, 0, async.signal()

---@param most integer
---@return table turn to be closed
local function take_turn(most)
  while busy >= most do
    freed:wait()
  end
  busy = busy + 1
  return async.defer(function()
    busy = busy - 1
    freed:notify()
  end)
end

--- Whether the namespace that was joined is still there.
---@param saved table a ClientNetwork
---@return boolean
function attachment.survives(saved)
  return saved.Boot == BOOT_ID and saved.Number == netns.number(saved.Namespace)
end

---@param runner client.AllocRunner
---@param saved table
function attachment.undo(runner, saved)
  local _ <close> = take_turn(MOST_AT_ONCE)
  local survives, rebooted = attachment.survives(saved), saved.Boot ~= BOOT_ID
  -- After a reboot its old address may be another allocation's, whose rules must stay.
  local leaving =
    tables.merge(saved, { Namespace = not survives and "" or nil, Result = rebooted and "" or nil })
  for position = #(saved.Plugins or {}), 1, -1 do
    local done, problem
    for attempt = 1, ATTEMPTS do
      local later
      done, problem, later = cni.call("DEL", saved.Plugins[position], leaving)
      if done then
        break
      elseif later and attempt < ATTEMPTS then
        async.sleep(attempt * BUSY_PAUSE)
      end
    end
    if not done then
      logger:warn("cannot clean up a network", "alloc_id", runner.id, "error", problem)
    end
  end
  if saved.Plugins and not rebooted and not (survives and saved.Complete) then
    bridge.sweep(runner.id)
  end
  runner.client.store:save_network(runner.id, nil)
end

---@param runner client.AllocRunner
---@return table[]?
local function port_mappings(runner)
  local client, mappings = runner.client.settings.client, {}
  local everywhere = client.BindWildcardDefaultHostNetwork and not (client.HostNetworks or {})[1]
  for _, port in ipairs(runner.alloc.AllocatedResources.Shared.Ports or {}) do
    for _, protocol in ipairs({ "tcp", "udp" }) do
      mappings[#mappings + 1] = {
        hostPort = port.Value,
        containerPort = port.To > 0 and port.To or port.Value,
        protocol = protocol,
        hostIP = not everywhere and port.HostIP or nil,
      }
    end
  end
  return mappings[1] and mappings or nil
end

---@param runner client.AllocRunner
---@param own table<string, string>
---@return string?, string?
local function arguments(runner, own)
  local alloc, words = runner.alloc, { "IgnoreUnknown=true" }
  local given = {
    NOMAD_REGION = runner.client.settings.agent.Region,
    NOMAD_NAMESPACE = alloc.Namespace,
    NOMAD_JOB_ID = alloc.JobID,
    NOMAD_GROUP_NAME = alloc.TaskGroup,
    NOMAD_ALLOC_ID = alloc.ID,
  }
  for name, value in tables.sorted(tables.merge(own, given)) do
    if not (name .. value):find("[;=%z]") then
      words[#words + 1] = name .. "=" .. value
    elseif not given[name] then
      return nil, ('the CNI argument %q has a ";" or a "="'):format(name)
    end
  end
  return table.concat(words, ";")
end

---@param runner client.AllocRunner
---@param mode string
---@param saved table
---@return string? problem
---@return boolean? later a plugin was busy
local function add(runner, mode, saved)
  local store = runner.client.store
  local _ <close> = take_turn(proven[mode] and MOST_AT_ONCE or 1)
  local problem = mode == "bridge" and bridge.admit_traffic(runner.client.settings.client) or nil
  local result, later
  for _, plugin in ipairs(saved.Plugins) do
    problem = problem or select(2, store:save_network(runner.id, saved))
    if problem then
      return problem, later
    end
    result, problem, later = cni.call("ADD", plugin, saved)
    saved.Result = result or saved.Result
  end
  saved.Complete = not problem
  proven[mode] = proven[mode] or saved.Complete
  return problem or select(2, store:save_network(runner.id, saved)), later
end

---@param runner client.AllocRunner
---@param mode string "bridge" or "cni/NAME"
---@param namespace string
---@param own_arguments table<string, string>
---@param last table? one more plugin, for a bridge
---@return table? saved a ClientNetwork
---@return string?
function attachment.make(runner, mode, namespace, own_arguments, last)
  local client = runner.client.settings.client
  local network = mode == "bridge" and bridge.network(client, last)
    or cni.networks(client.CNIConfigDir)[mode:sub(5)]
  local args, problem = arguments(runner, own_arguments)
  if not network or not args then
    return nil, problem or ("%s describes no network %q"):format(client.CNIConfigDir, mode:sub(5))
  end
  for attempt = 1, ATTEMPTS do
    local saved = {
      ID = runner.id,
      Namespace = namespace,
      Number = netns.number(namespace),
      Boot = BOOT_ID,
      Path = client.CNIPath,
      Args = args,
      Plugins = cni.configure(network, { portMappings = port_mappings(runner) }),
      Result = "",
    }
    local later
    problem, later = add(runner, mode, saved)
    if not problem then
      return saved
    end
    attachment.undo(runner, saved)
    if later and attempt < ATTEMPTS then
      async.sleep(attempt * BUSY_PAUSE)
    end
  end
  return nil, problem
end

return attachment
