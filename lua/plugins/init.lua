--- A client's plugins: the Lua files of its plugin directory. docs/plugins.md describes them.
local async = require("async")
local fs = require("core.fs")
local strings = require("util.strings")
local tables = require("util.tables")
local logger = require("log").named("client.plugin")

local plugins = {}

local NVIDIA = "nomad-device-nvidia"
local EXECUTABLE = tonumber("111", 8)

--- What each kind of plugin adds to a client. `offer` takes what the hook `fingerprint` gave.
---@class plugins.Kind
---@field hooks table<string, string> the form of its hooks
---@field install (fun(plugin: plugins.Plugin, client: client.Client): string?)?
---@field offer fun(plugin: plugins.Plugin, client: client.Client, found: any): string?
---@field withdraw (fun(plugin: plugins.Plugin, client: client.Client, problem: string))? after a failure

--- Looks at the machine, and changes the node to match. A failure is logged once.
---@param plugin plugins.Plugin
---@param client client.Client
local function refresh(plugin, client)
  local found, problem = plugin:call("fingerprint")
  local before =
    tables.deep_copy({ client.node.Attributes, client.node.NodeResources.Devices, plugin.status })
  problem = problem or plugin.kind.offer(plugin, client, found)
  if problem and plugin.kind.withdraw then
    plugin.kind.withdraw(plugin, client, problem)
  end
  if problem and problem ~= plugin.problem then
    logger:warn("a plugin's fingerprint failed", "plugin", plugin.name, "error", problem)
  end
  plugin.problem = problem
  if
    client.node_values
    and not tables.deep_equal(
      before,
      { client.node.Attributes, client.node.NodeResources.Devices, plugin.status }
    )
  then
    client.node_values = require("client.environment").node_values(client.node, client.settings.agent.Region)
    client.presence:announce()
  end
end

--- A `plugin` block shows that the operator counts on a binary, so only then is the start refused.
---@param settings client.Settings
---@param path string
---@param provided table<string, any>
---@return string? problem
local function refuse_binary(settings, path, provided)
  local name = strings.after_last(path, "/"):gsub("%.exe$", "")
  if provided[name] then
    logger:warn("ignoring a plugin binary, because drover has its own", "plugin", name, "path", path)
  elseif tables.find(settings.plugins, "Name", name) then
    return ('plugin "%s": %s is a program, and drover cannot run Nomad\'s Go plugins; a plugin is a .lua file'):format(
      name,
      path
    )
  else
    logger:warn(
      "ignoring a program in the plugin directory: drover cannot run Nomad's Go plugins",
      "path",
      path
    )
  end
end

---@param settings client.Settings
---@return plugins.Plugin[]?, string?
local function discover(settings)
  local directory, found, binaries = settings.agent.PluginDir, {}, {}
  local names, unreadable, code = fs.list(directory)
  if not names and code ~= "ENOENT" then
    return nil, "plugin_dir: " .. unreadable
  end
  local provided = require("drivers").labels()
  for name in tables.sorted(tables.set(names)) do
    local path = directory .. "/" .. name
    local info = not name:find("^%.") and fs.stat(path) or {}
    if info.kind == "file" and name:find("%.lua$") then
      local plugin, problem = require("plugins.plugin").from_file(path, settings)
      if not plugin or provided[plugin.name] then
        return nil,
          ("plugin %s: %s"):format(path, problem or ("the name %q is taken"):format(assert(plugin).name))
      end
      found[#found + 1], provided[plugin.name] = plugin, true
    elseif info.kind == "file" and info.mode & EXECUTABLE ~= 0 then
      binaries[#binaries + 1] = path
    end
  end
  if
    not provided[NVIDIA]
    and (tables.find(settings.plugins, "Name", NVIDIA) or require("drivers.program").find("nvidia-smi"))
  then
    local plugin, problem = require("plugins.plugin").from_module("plugins.nvidia", settings)
    if not plugin then
      return nil, ('plugin "%s": %s'):format(NVIDIA, problem)
    end
    found[#found + 1] = plugin
  end
  provided[NVIDIA] = true
  for _, path in ipairs(binaries) do
    local problem = refuse_binary(settings, path, provided)
    if problem then
      return nil, problem
    end
  end
  for _, block in ipairs(settings.plugins) do
    if not provided[block.Name] then
      logger:warn("a plugin block has no effect, because there is no such plugin", "plugin", block.Name)
    end
  end
  return found
end

--- Loads the plugins, and waits for the first fingerprint of each: so a node that restarts does not
--- lose its attributes and devices for a moment.
---@param client client.Client
---@return string? problem
function plugins.start(client)
  local found, problem = discover(client.settings)
  client.plugins = tables.filter(found, function(plugin)
    return plugin.config.enabled
  end)
  for _, plugin in ipairs(client.plugins) do
    local node = client.node
    plugin.context.node =
      { id = node.ID, name = node.Name, datacenter = node.Datacenter, pool = node.NodePool }
    problem = problem or plugin.kind.install and plugin.kind.install(plugin, client)
    logger:info("loaded plugin", "plugin", plugin.name, "kind", plugin.declared.kind)
  end
  async.all(tables.map(not problem and client.plugins or {}, function(plugin)
    return function()
      refresh(plugin, client)
    end
  end))
  return problem
end

--- Runs for as long as the client does.
---@param client client.Client
function plugins.attend(client)
  async.all(tables.map(client.plugins, function(plugin)
    return function()
      while plugin.declared.hooks.fingerprint do
        async.sleep(plugin.config.fingerprint_period)
        refresh(plugin, client)
      end
    end
  end))
end

return plugins
