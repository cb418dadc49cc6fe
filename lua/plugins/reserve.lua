--- The step that gives a task the devices that were placed for it.
local device = require("plugins.device")
local events = require("client.events")
local fit = require("plugins.plugin").fit
local schema = require("schema")
local tables = require("util.tables")

schema.record("PluginMount", { { "source", "string" }, { "target", "string" }, { "read_only", "bool" } })
schema.record("PluginReservation", {
  { "env", "map[string]" },
  { "devices", "[]PluginMount" },
  { "mounts", "[]PluginMount" },
})

--- One call for each plugin, so that it can set a variable that names them all.
---@param task client.TaskRunner
---@return table<plugins.Plugin, string[]>? ids, string? problem
local function ids_by_plugin(task)
  local wanted = {}
  for _, model in ipairs(((task.owner.alloc.AllocatedResources.Tasks or {})[task.name] or {}).Devices or {}) do
    local plugin = device.owner(task.owner.client, device.label(model))
    if not plugin then
      return nil, "no plugin of this client offers " .. device.label(model)
    end
    wanted[plugin] = tables.extend(wanted[plugin] or {}, model.DeviceIDs)
  end
  return wanted
end

---@param task client.TaskRunner
---@param given table a PluginReservation
---@return string? problem
local function grant(task, given)
  local mounts = {}
  for _, kind in ipairs({ "devices", "mounts" }) do
    for _, mount in ipairs(given[kind] or {}) do
      local source = mount.source or ""
      local target = mount.target or source
      if not source:find("^/") or not target:find("^/[^/]") or (target .. "/"):find("/%.?%.?/") then
        return ("%s need a source and a target that are plain absolute paths"):format(kind)
      end
      mounts[target] =
        { source = source, target = target, read_only = mount.read_only, device = kind == "devices" }
    end
  end
  -- A task with no root of its own sees the host's paths as they are.
  if task.owner.client.drivers[task.definition.Driver].driver.isolates then
    task.mounts = tables.merge(task.mounts, mounts)
  end
  for name, value in pairs(given.env or {}) do
    task.added_env[name] = value
  end
end

---@type client.TaskStep
return {
  prepare = function(task)
    local wanted, missing = ids_by_plugin(task)
    if not wanted then
      return events.driver_failure("cannot reserve devices: " .. missing), true
    end
    for plugin, ids in pairs(wanted) do
      local given, problem = plugin:call("reserve", ids)
      if not problem then
        given, problem = fit("PluginReservation", given, "its result")
      end
      problem = problem or grant(task, given)
      if problem then
        return events.driver_failure(("plugin %q cannot reserve devices: %s"):format(plugin.name, problem)),
          true
      end
    end
  end,
}
