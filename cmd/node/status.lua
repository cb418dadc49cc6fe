local format = require("cmd.lib.format")
local target = require("cmd.node.target")

---@param cli cmd.Session
---@param nodes table[]
local function print_table(cli, nodes)
  local options = cli.options
  local function os_name(node)
    return (node.Attributes or {})["os.name"] or ""
  end
  local function running(node)
    local view = require("cmd.node.node_view")
    return #view.running(view.allocations(cli, node.ID))
  end
  cli:say(format.table(nodes, {
    cli:id_column("ID", "ID"),
    { "Node Pool", "NodePool" },
    { "DC", "Datacenter" },
    { "Name", "Name" },
    { "Class", "NodeClass" },
    options.os and { "OS", os_name } or false,
    options.verbose and { "Address", "Address" } or false,
    options.verbose and { "Version", "Version" } or false,
    { "Drain", "Drain" },
    { "Eligibility", "SchedulingEligibility" },
    { "Status", "Status" },
    options.allocs and { "Running Allocs", running } or false,
  }))
end

---@param cli cmd.Session
local function list(cli)
  local options = cli.options
  if options.quiet and (options.verbose or options.json) then
    cli:fail("-quiet cannot be used with -verbose or -json")
  end
  local request = {
    Filter = options.filter,
    PerPage = options.per_page,
    NextToken = options.page_token,
    Fields = { OS = options.os },
  }
  local nodes, meta = cli:must("Error querying node status", cli.client.Node.List(request))
  table.sort(nodes, function(a, b)
    return a.CreateIndex > b.CreateIndex
  end)
  if cli:formatted("[]NodeListStub", nodes) then
    return
  elseif options.quiet then
    for _, node in ipairs(nodes) do
      cli:say(node.ID)
    end
    return
  elseif #nodes == 0 then
    return cli:say("No nodes registered")
  end
  print_table(cli, nodes)
  if meta.NextToken ~= "" then
    cli:say(
      "\nResults have been paginated. To get the next page run:\n\ndrover node status -page-token %s",
      meta.NextToken
    )
  end
end

---@type cmd.Command
return {
  summary = "List the nodes, or show one",
  usage = "[<node>]",
  help = [[With no node, lists them all. With a node's ID, or the start of it, shows its drivers and events, what
it has given out, what is in use, and its allocations.]],
  flags = {
    "verbose",
    "json",
    "t",
    "ui",
    "filter",
    "per-page",
    "page-token",
    target.SELF,
    { "allocs", "bool", "In the list, count each node's running allocations." },
    { "os", "bool", "In the list, name each node's operating system." },
    { "quiet", "bool", "List only the IDs." },
    { "short", "bool", "For one node, leave out events and resources." },
    { "stats", "bool", "For one node, show its cores, memory and disks in detail." },
  },
  run = function(options, args, cli)
    if not args[1] and not options.self then
      list(cli)
      return cli:refer("nodes")
    end
    local node =
      cli:must("Error querying node info", cli.client.Node.GetNode({ NodeID = target.id(cli, args[1]) }))
    if not cli:formatted("Node", node) then
      require("cmd.node.node_view").show(cli, node)
    end
    cli:refer("node", node.ID)
  end,
}
