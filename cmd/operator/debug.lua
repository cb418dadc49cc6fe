local Capture = require("cmd.lib.capture")
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local json = require("json")
local sys = require("core.sys")
local tables = require("util.tables")

--- Files, and the route of each.
local ONCE = {
  ["agent-self"] = "agent/self",
  members = "agent/members",
  regions = "regions",
  namespaces = "namespaces",
  ["node-pools"] = "node/pools",
}
local AT_INTERVALS = {
  ["operator-raft"] = "operator/raft/configuration",
  ["operator-scheduler"] = "operator/scheduler/configuration",
  ["operator-autopilot-health"] = "operator/autopilot/health",
  jobs = "jobs",
  deployments = "deployments",
  evaluations = "evaluations",
  allocations = "allocations",
  nodes = "nodes",
  ["csi-plugins"] = "plugins?type=csi",
  ["csi-volumes"] = "volumes?type=csi",
  ["host-volumes"] = "volumes?type=host",
  metrics = "metrics",
}

---@param text string
---@param all string[]
---@param cli cmd.Session
---@param noun string
---@return string[]
local function choose(text, all, cli, noun)
  local chosen = {}
  for word in text:gmatch("[^,%s]+") do
    local matches = tables.filter(all, function(name)
      return word == "all" or name:sub(1, #word) == word
    end)
    if not matches[1] and word ~= "all" and word ~= "leader" then
      cli:fail("No %s matches %q", noun, word)
    end
    tables.extend(chosen, word == "leader" and { word } or matches)
  end
  return tables.keys(tables.set(chosen))
end

---@param cli cmd.Session
---@return table<string, table> requests that name each agent, by its folder
local function agents_of(cli)
  local options, agents, nodes = cli.options, {}, {}
  local members = cli:must("Error listing servers", cli.client.Status.Members({})).Members or {}
  local servers = choose(
    options.server_id or "all",
    tables.map(members, function(member)
      return member.Name
    end),
    cli,
    "server"
  )
  local listed, problem = cli.client.Node.List({ AllowStale = true })
  if listed == nil then
    cli:warn("Error listing nodes: %s", problem)
  end
  for _, node in ipairs(listed or {}) do
    nodes[#nodes + 1] = node.Status ~= "down"
        and (options.node_class or node.NodeClass) == node.NodeClass
        and node.ID
      or nil
  end
  local most, chosen = options.max_nodes or 10, choose(options.node_id or "all", nodes, cli, "node")
  chosen = most > 0 and table.move(chosen, 1, math.min(most, #chosen), 1, {}) or chosen
  cli:say("  Servers: (%d/%d) [%s]", #servers, #members, table.concat(servers, " "))
  cli:say("  Clients: (%d/%d) [%s]", #chosen, #nodes, table.concat(chosen, " "))
  for _, name in ipairs(servers) do
    agents["server/" .. name:gsub("[^%w_-]", "_")] = { ServerID = name }
  end
  for _, id in ipairs(chosen) do
    agents["client/" .. id:gsub("[^%w_-]", "_")] = { NodeID = id }
  end
  return agents
end

---@param cli cmd.Session
---@param capture cmd.Capture
---@param folder string
---@param routes table<string, string>
local function save_routes(cli, capture, folder, routes)
  for name, route in tables.sorted(routes) do
    local path, kind = route:match("^[^?]*"), route:match("%?type=(.*)")
    local query = { namespace = "*", type = kind, stale = cli.options.stale and "true" or nil }
    capture:save(("%s/%s.json"):format(folder, name), function()
      return cli.client:open("GET", "/v1/" .. path, query)
    end)
  end
end

--- What runs for the whole capture.
---@param cli cmd.Session
---@param capture cmd.Capture
---@param agents table<string, table>
---@return function[]
local function followers(cli, capture, agents)
  local options, all = cli.options, {}
  local function follow(path, method, request)
    all[#all + 1] = function()
      capture:stream(path, function()
        return cli.client:call(method, request)
      end)
    end
  end
  for folder, agent in tables.sorted(agents) do
    local request = tables.merge(agent, { PlainText = true })
    follow(
      folder .. "/monitor.log",
      "Agent.Monitor",
      tables.merge(request, { LogLevel = options.log_level or "trace" })
    )
    local past = options.log_file_export and { OnDisk = true }
      or options.log_lookback and { ServiceName = "drover", LogsSince = options.log_lookback }
    if past then
      follow(folder .. "/monitor_export.log", "Agent.MonitorExport", tables.merge(request, past))
    end
  end
  local topics = {}
  for topic in (options.event_topic or ""):gmatch("[^,%s]+") do
    topics[#topics + 1] = topic ~= "none" and (topic == "all" and "*" or topic:gsub("^%l", string.upper))
      or nil
  end
  if topics[1] then
    follow(
      "cluster/eventstream.json",
      "Event.Stream",
      { Topic = topics, Namespace = "*", Index = options.event_index }
    )
  end
  return all
end

---@param cli cmd.Session
---@param capture cmd.Capture
---@param agents table<string, table>
---@param length integer
---@param interval integer
local function record(cli, capture, agents, length, interval)
  local began, streams = sys.steady(), followers(cli, capture, agents)
  local following = async.spawn(async.all, streams)
  local _ <close> = async.defer(function()
    following:cancel()
  end)
  save_routes(cli, capture, "cluster", ONCE)
  for folder, agent in tables.sorted(agents) do
    capture:save(folder .. "/agent-host.json", function()
      return cli.client:open("GET", "/v1/agent/host", { node_id = agent.NodeID, server_id = agent.ServerID })
    end)
  end
  for number = 0, (length - 1) // interval do
    cli:say("    Capture interval %04d", number)
    save_routes(cli, capture, ("interval/%04d"):format(number), AT_INTERVALS)
    async.sleep(math.max(began + math.min((number + 1) * interval, length) - sys.steady(), 0))
  end
end

--- Flags of Nomad's, by why they are refused.
local REFUSED = {
  ["it is for Go's profiles"] = "pprof-duration pprof-interval",
  ["use `consul debug`"] = [[consul-http-addr consul-token consul-token-file consul-ca-cert consul-ca-path
    consul-client-cert consul-client-key]],
  ["use `vault debug`"] = "vault-address vault-token vault-ca-cert vault-ca-path vault-client-cert vault-client-key",
}

---@param flags (table|string)[]
---@return (table|string)[]
local function with_refused(flags)
  for why, names in tables.sorted(REFUSED) do
    for name in names:gmatch("%S+") do
      flags[#flags + 1] = { name, "string", "", refused = why }
    end
  end
  return flags
end

---@type cmd.Command
return {
  summary = "Capture logs and state for debugging",
  help = [[
Follows the logs of servers and clients for a while, lists the cluster's jobs, allocations and nodes at
intervals, and packs it all in an archive in the current directory. Ctrl-C ends it early and keeps what it has.
Tokens and variables are left out, but read it before sharing it.

It needs agent:read, node:read, operator:read and list-jobs in all namespaces; what it may not read it notes.]],
  -- stylua: ignore
  flags = with_refused({
    "log-include-location",
    { "duration", "duration", "How long to capture. The default is 5m." },
    { "interval", "duration", "The time between lists. The default is 30s." },
    { "log-level", "string", "The default is trace.", value = "level" },
    { "log-file-export", "bool", "Add each agent's log file." },
    { "log-lookback", "string", "Add this much of the journal of the unit drover.", value = "duration" },
    { "server-id", "string", 'Names of servers, "leader", or "all", which is the default.', value = "a,b" },
    { "node-id", "string", 'Prefixes of nodes\' IDs, or "all", which is the default.', value = "a,b" },
    { "node-class", "string", "Only nodes of this class.", value = "class" },
    { "max-nodes", "int", "At most this many nodes; 0 for all. The default is 10." },
    { "event-topic", "string", 'Topics of events to add, or "all".', value = "topic:filter,…" },
    { "event-index", "uint", "Start those events at this index.", value = "index" },
    { "stale", "bool", "Let any server answer, as during an outage." },
    { "output", "string", "Leave a folder in this directory, and make no archive.", value = "path" },
    { "verbose", "bool", "Name each file as it is begun." },
  }),
  run = function(options, _, cli)
    local length = options.duration or (5 * duration.MINUTE)
    local interval = options.interval or math.min(30 * duration.SECOND, length)
    if interval <= 0 or interval > length then
      cli:misuse("-interval must be more than 0, and no more than -duration")
    elseif options.log_file_export and options.log_lookback then
      cli:misuse("-log-file-export and -log-lookback do not go together")
    end
    cli:say("Starting debugger...\n")
    local agents, name = agents_of(cli), os.date("!nomad-debug-%Y-%m-%d-%H%M%SZ") --[[@as string]]
    local parent = options.output
      or cli:must("Error creating a directory", files.temporary_directory("drover-debug-"))
    local _ <close> = async.defer(function()
      return options.output or files.remove_tree(parent)
    end)
    local capture = Capture.new(cli, parent .. "/" .. name)
    cli:say(
      " Interval: %s\n Duration: %s\n\nCapturing cluster data...",
      duration.format(interval),
      duration.format(length)
    )
    async.race(function()
      record(cli, capture, agents, length, interval)
    end, function()
      async.await(function(wake)
        return require("core.loop").signal(sys.signals.SIGINT, wake)
      end)
    end)
    async.pause() -- the streams that were cancelled close their files
    assert(capture:create("index.json"):write(json.encode(json.array(tables.extend({}, capture.paths))))):close()
    if options.output then
      return cli:say("Created debug directory: %s", capture.root)
    end
    capture:archive(name .. ".tar.gz")
    cli:say("Created debug archive: %s.tar.gz", name)
  end,
}
