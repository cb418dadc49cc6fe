--- What `node status` shows of one node.
local alloc_view = require("cmd.lib.views.alloc")
local duration = require("util.duration")
local format = require("cmd.lib.format")
local tables = require("util.tables")
local usage_view = require("cmd.node.usage_view")

local node_view = {}

---@param map table?
---@return string
local function names(map)
  return table.concat(tables.keys(map), ",")
end

---@param node table
---@return string
local function drain(node)
  local strategy = node.DrainStrategy
  if not strategy then
    return tostring(node.Drain)
  end
  local deadline = strategy.Deadline < 0 and "force drain"
    or strategy.ForceDeadline == 0 and "no deadline"
    or format.time(strategy.ForceDeadline) .. " deadline"
  return "true; "
    .. deadline
    .. (strategy.IgnoreSystemJobs and "; ignoring system jobs" or "")
    .. (strategy.Overlap and "; overlapping" or "")
end

---@param node table
---@param mark_unhealthy boolean
---@return string
local function detected_drivers(node, mark_unhealthy)
  local found = {}
  for name, driver in tables.sorted(node.Drivers) do
    if driver.Detected then
      found[#found + 1] = name .. (mark_unhealthy and not driver.Healthy and " (unhealthy)" or "")
    end
  end
  return table.concat(found, ",")
end

--- The CSI volumes that are claimed on a node, by ID; none if the caller may not list them.
---@param cli cmd.Session
---@param node table
---@return table<string, table>
local function csi_volumes(cli, node)
  local volumes = {}
  local listed = next(node.CSINodePlugins or {})
    and cli.client.CSIVolume.List({ NodeID = node.ID, Namespace = "*" })
  for _, volume in ipairs(listed or {}) do
    volumes[volume.ID] = volume
  end
  return volumes
end

---@param cli cmd.Session
---@param node table
---@param host table?
local function print_basics(cli, node, host)
  local rows = {
    { "ID", node.ID },
    { "Name", node.Name },
    { "Node Pool", node.NodePool },
    { "Class", node.NodeClass },
    { "DC", node.Datacenter },
    { "Drain", drain(node) },
    { "Eligibility", node.SchedulingEligibility },
    { "Status", node.Status },
    { "CSI Controllers", names(node.CSIControllerPlugins) },
    { "CSI Drivers", names(node.CSINodePlugins) },
    host and { "Uptime", duration.format(host.Uptime * duration.SECOND) },
  }
  local short = cli.options.short
  tables.extend(rows, (short or not cli.options.verbose) and {
    { "Host Volumes", names(node.HostVolumes) },
    { "Host Networks", names(node.HostNetworks) },
    { "CSI Volumes", names(csi_volumes(cli, node)) },
    { short and "Drivers" or "Driver Status", detected_drivers(node, not short) },
  } or nil)
  cli:say(format.pairs(rows))
end

---@param cli cmd.Session
---@param title string
---@param heading string[]
---@param map table?
---@param row_of fun(value: table): any[]
local function print_table(cli, title, heading, map, row_of)
  local rows = { heading }
  for name, value in tables.sorted(map) do
    rows[#rows + 1] = tables.extend({ name }, row_of(value))
  end
  if #rows > 1 then
    cli:section(title, format.columns(rows))
  end
end

---@param cli cmd.Session
---@param node table
local function print_equipment(cli, node)
  print_table(cli, "Host Volumes", { "Name", "ReadOnly", "Source" }, node.HostVolumes, function(volume)
    return { volume.ReadOnly, volume.Path }
  end)
  local heading = { "ID", "Name", "Namespace", "Plugin ID", "Schedulable", "Provider", "Access Mode" }
  print_table(cli, "CSI Volumes", heading, csi_volumes(cli, node), function(volume)
    return {
      volume.Name,
      volume.Namespace,
      volume.PluginID,
      volume.Schedulable,
      volume.Provider,
      volume.AccessMode,
    }
  end)
  print_table(
    cli,
    "Host Networks",
    { "Name", "CIDR", "Interface", "ReservedPorts" },
    node.HostNetworks,
    function(network)
      return { network.CIDR, network.Interface, network.ReservedPorts }
    end
  )
  print_table(
    cli,
    "Drivers",
    { "Driver", "Detected", "Healthy", "Message", "Time" },
    node.Drivers,
    function(driver)
      return { driver.Detected, driver.Healthy, driver.HealthDescription, format.time(driver.UpdateTime) }
    end
  )
end

---@param cli cmd.Session
---@param node table
local function print_events(cli, node)
  local verbose = cli.options.verbose or nil
  local rows = { { "Time", "Subsystem", "Message", verbose and "Details" } }
  for _, event in ipairs(node.Events or {}) do
    local details = {}
    for key, value in tables.sorted(event.Details) do
      details[#details + 1] = key .. ": " .. value
    end
    local driver = event.Subsystem == "Driver" and (event.Details or {}).driver
    local subsystem = driver and "Driver: " .. driver or event.Subsystem
    table.insert(
      rows,
      2,
      { format.time(event.Timestamp), subsystem, event.Message, verbose and table.concat(details, ", ") }
    )
  end
  cli:section("Node Events", format.columns(rows))
end

---@param map table<string, string>?
---@return string
local function sorted_pairs(map)
  local rows = {}
  for key, value in tables.sorted(map) do
    rows[#rows + 1] = { key, value }
  end
  return format.pairs(rows)
end

--- As the table of allocations wants them: with a JobVersion, and with no column for the node's name.
---@param cli cmd.Session
---@param id string
---@return table[] allocs
function node_view.allocations(cli, id)
  local allocs = cli:must("Error querying node allocations", cli.client.Node.GetAllocs({ NodeID = id })) or {}
  for _, alloc in ipairs(allocs) do
    alloc.JobVersion, alloc.NodeName = alloc.Job and alloc.Job.Version or 0, nil
  end
  return allocs
end

---@param allocs table[]
---@return table[]
function node_view.running(allocs)
  return tables.filter(allocs, function(alloc)
    return alloc.ClientStatus == "running"
  end)
end

---@param cli cmd.Session
---@param node table
function node_view.show(cli, node)
  local options, allocs = cli.options, node_view.allocations(cli, node.ID)
  local host, problem
  if not options.short then
    host, problem = cli.client.ClientStats.Stats({ NodeID = node.ID })
    if not host then
      cli:error("\nerror fetching node stats: %s", problem)
    end
  end
  print_basics(cli, node, host)
  if not options.short then
    if options.verbose then
      print_equipment(cli, node)
    end
    print_events(cli, node)
    if node.NodeResources then
      usage_view.summary(cli, node, node_view.running(allocs), host)
    end
    if host and options.stats then
      usage_view.details(cli, host)
    end
  end
  cli:section("Allocations", alloc_view.list(cli, alloc_view.newest_first(allocs)))
  if options.verbose then
    cli:section("Attributes", sorted_pairs(node.Attributes))
    require("cmd.lib.views.device").attributes(cli, (node.NodeResources or {}).Devices)
    cli:section("Meta", sorted_pairs(node.Meta))
  end
end

return node_view
