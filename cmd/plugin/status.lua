local format = require("cmd.lib.format")
local tables = require("util.tables")

--- The CSI specification's name for each feature.
local CONTROLLER_FEATURES = {
  ATTACH_READONLY = "SupportsReadOnlyAttach",
  CLONE_VOLUME = "SupportsClone",
  CONTROLLER_ATTACH_DETACH = "SupportsAttachDetach",
  CREATE_DELETE_SNAPSHOT = "SupportsCreateDeleteSnapshot",
  CREATE_DELETE_VOLUME = "SupportsCreateDelete",
  EXPAND_VOLUME = "SupportsExpand",
  GET_CAPACITY = "SupportsGetCapacity",
  GET_VOLUME = "SupportsGet",
  LIST_SNAPSHOTS = "SupportsListSnapshots",
  LIST_VOLUMES = "SupportsListVolumes",
  LIST_VOLUMES_PUBLISHED_NODES = "SupportsListVolumesAttachedNodes",
  VOLUME_CONDITION = "SupportsCondition",
}
local NODE_FEATURES = {
  EXPAND_VOLUME = "SupportsExpand",
  GET_VOLUME_STATS = "SupportsStats",
  STAGE_UNSTAGE_VOLUME = "RequiresNodeStageVolume",
  VOLUME_ACCESSIBILITY_CONSTRAINTS = "AccessibleTopology",
  VOLUME_CONDITION = "SupportsCondition",
}

---@param cli cmd.Session
---@param role "Controller"|"Node"
---@param instances table<string, table>?
---@param features table<string, string>
local function print_features(cli, role, instances, features)
  local info = select(2, tables.sorted(instances)())
  local names = tables.filter(tables.keys(features), function(name)
    return info and (info[role .. "Info"] or {})[features[name]]
  end)
  if names[1] then
    cli:section(role .. " Capabilities", format.indent(table.concat(names, "\n"), "  "))
  end
end

---@param cli cmd.Session
---@param plugin table
local function print_details(cli, plugin)
  print_features(cli, "Controller", plugin.Controllers, CONTROLLER_FEATURES)
  print_features(cli, "Node", plugin.Nodes, NODE_FEATURES)
  local rows = { { "Node ID", "Accessible Topology" } }
  for node, info in tables.sorted(plugin.Nodes) do
    local topology = info.NodeInfo and info.NodeInfo.AccessibleTopology
    rows[#rows + 1] = topology and { node:sub(1, 8), require("cmd.volume.lib.csi").segments(topology) }
  end
  if rows[2] then
    cli:section("Accessible Topologies", format.columns(rows))
  end
end

---@param cli cmd.Session
---@param prefix string
local function show(cli, prefix)
  local id = require("cmd.lib.resolve").plugin(cli, prefix)
  local plugin = cli:must("Error querying plugin", cli.client.CSIPlugin.Get({ ID = id }))
  if cli:formatted("CSIPlugin", plugin) then
    return
  end
  cli:say(format.pairs({
    { "ID", plugin.ID },
    { "Provider", plugin.Provider },
    { "Version", plugin.Version },
    { "Controllers Healthy", plugin.ControllersHealthy },
    { "Controllers Expected", plugin.ControllersExpected },
    { "Nodes Healthy", plugin.NodesHealthy },
    { "Nodes Expected", plugin.NodesExpected },
  }))
  if not cli.options.short then
    if cli.options.verbose then
      print_details(cli, plugin)
    end
    cli:section("Allocations", require("cmd.lib.views.alloc").list(cli, plugin.Allocations or {}))
  end
end

---@type cmd.Command
return {
  summary = "List CSI plugins, or show one",
  usage = "[<plugin>]",
  flags = {
    { "type", "string", "The type of plugin.", default = "csi", value = "csi" },
    { "short", "bool", "Leave out the allocations." },
    "verbose",
    "json",
    "t",
  },
  run = function(options, args, cli)
    if options.type ~= "csi" and options.type ~= "" then
      cli:fail("Unsupported plugin type: %s", options.type)
    elseif args[1] then
      return show(cli, args[1])
    end
    local plugins = cli:must("Error querying CSI plugins", cli.client.CSIPlugin.List())
    if not cli:formatted("[]CSIPluginListStub", plugins) then
      cli:say(format.bold("Container Storage Interface"))
      cli:say(plugins[1] and require("cmd.lib.views.plugin").list(plugins) or "No CSI plugins")
    end
  end,
}
