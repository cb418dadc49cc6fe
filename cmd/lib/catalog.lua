--- Which commands there are. A command needs no entry here, unless it starts a group or has another name.
local catalog = {}

---@class cmd.Command
---@field summary string one line, for lists
---@field usage string? its arguments
---@field help string?
---@field flags (cmd.Flag|string)[]?
---@field offline boolean? it talks to no agent
---@field failure_status integer? its exit status after an error, if that is not 1
---@field complete (fun(args: string[], cli: cmd.Session): string[]?)? what may follow these arguments
---@field broken string? why a user's file is no command
---@field run (fun(options: table, args: string[], cli: cmd.Session): integer?)? absent only if it is broken

catalog.groups = {
  acl = "Work with access control",
  ["acl auth-method"] = "Work with the ways to log in",
  ["acl binding-rule"] = "Work with what a login grants",
  ["acl policy"] = "Work with policies",
  ["acl role"] = "Work with roles",
  ["acl token"] = "Work with tokens",
  alloc = "Work with allocations",
  config = "Work with agent configuration",
  deployment = "Work with deployments",
  eval = "Work with evaluations",
  event = "Follow events",
  job = "Work with jobs",
  ["job periodic"] = "Work with periodic jobs",
  ["job tag"] = "Name versions of jobs",
  namespace = "Work with namespaces",
  node = "Work with nodes",
  ["node identity"] = "Work with nodes' signed identities",
  ["node intro"] = "Introduce new nodes",
  ["node meta"] = "Work with nodes' metadata",
  ["node pool"] = "Work with node pools",
  operator = "Look after the cluster",
  ["operator scheduler"] = "Work with the scheduler's settings",
  ["operator autopilot"] = "Work with the upkeep of the servers",
  ["operator gossip"] = "Work with gossip between servers",
  ["operator gossip keyring"] = "Work with the keys that encrypt gossip",
  ["operator raft"] = "Work with the servers of Raft",
  ["operator root"] = "Work with the root keys",
  ["operator root keyring"] = "Work with the keys that encrypt variables and sign identities",
  ["operator snapshot"] = "Save, check and restore the servers' state",
  plugin = "Work with CSI plugins",
  queue = "Work with batch queues",
  quota = "Limit what namespaces may use",
  recommendation = "Work with recommended sizes of tasks",
  scaling = "Work with what autoscalers use",
  ["scaling policy"] = "Read scaling policies",
  script = "Work with cluster scripts",
  server = "Work with servers",
  service = "Work with the catalogue of services",
  setup = "Prepare Consul or Vault for the cluster",
  sink = "Have events delivered",
  system = "Clean up the state",
  ["system reconcile"] = "Work out stored figures again",
  tls = "Make and read TLS certificates",
  ["tls ca"] = "Make and read certificate authorities",
  ["tls cert"] = "Make and read certificates",
  var = "Work with variables",
  volume = "Work with volumes",
  ["volume claim"] = "Work with the claims on sticky host volumes",
  ["volume snapshot"] = "Work with snapshots of CSI volumes",
}

--- Other names for commands.
catalog.aliases = {
  ["-v"] = "version",
  ["-version"] = "version",
  ["--version"] = "version",
  action = "job action",
  exec = "alloc exec",
  fs = "alloc fs",
  init = "job init",
  inspect = "job inspect",
  logs = "alloc logs",
  plan = "job plan",
  run = "job run",
  start = "job start",
  stop = "job stop",
  validate = "job validate",
}

--- A file named init.lua would be its folder's module, and `monitor` is a command as well as a folder.
local MODULES = {
  ["job init"] = "cmd.job.example",
  ["monitor export"] = "cmd.monitor.export",
  ["node pool init"] = "cmd.node.pool.example",
  ["quota init"] = "cmd.quota.example",
  ["var init"] = "cmd.var.example",
  ["volume init"] = "cmd.volume.example",
}

---@param module string
---@return boolean
local function exists(module)
  for _, search in ipairs(package.searchers) do
    if type(search(module)) == "function" then
      return true
    end
  end
  return false
end

---@param name string such as "job run"
---@return cmd.Command?
function catalog.load(name)
  local module = MODULES[name] or ("cmd." .. name):gsub("[ -]", { [" "] = ".", ["-"] = "_" })
  local command = name:find("^%l[%l%d -]*$") and exists(module) and require(module)
  return type(command) == "table" and command.run and command or nil
end

--- What a group is for, if the name is one: drover's own, or a folder of the user's commands.
---@param name string
---@return string?
function catalog.group(name)
  return catalog.groups[name] or require("cmd.lib.user").group(name)
end

--- Reads a command's name from the front of the arguments.
---@param words string[]
---@return string name of the command or, if there is none, of the group that was reached
---@return cmd.Command?
---@return string[] rest
function catalog.find(words)
  local group = ""
  while words[1] do
    local name = group == "" and words[1] or group .. " " .. words[1]
    if not catalog.groups[name] and not MODULES[name .. " " .. (words[2] or "")] then
      name = catalog.aliases[name] or name
      local command = catalog.load(name) or require("cmd.lib.user").load(name)
      if command then
        return name, command, { table.unpack(words, 2) }
      elseif not catalog.group(name) then
        break
      end
    end
    group = name
    table.remove(words, 1)
  end
  return group, nil, words
end

--- Loads every command.
---@return table<string, cmd.Command> by name
function catalog.all()
  local names, commands = {}, {}
  for name, module in pairs(MODULES) do
    names[module] = name
  end
  for _, module in ipairs(require("core.modules")) do
    local path = module:match("^cmd%.(.*)")
    local name = names[module] or path and path:gsub("[._]", { ["."] = " ", _ = "-" })
    if name and (names[module] or catalog.groups[name:match("^(.*) ")] or not name:find(" ")) then
      commands[name] = catalog.load(name)
    end
  end
  return commands
end

--- The words that may follow a group's, each with its summary.
---@param group string "" for the top level
---@return table<string, string>
function catalog.members(group)
  local prefix, found = group == "" and "" or group .. " ", require("cmd.lib.user").members(group)
  local all = catalog.all()
  for name, command in pairs(all) do
    local word = name:sub(1, #prefix) == prefix and name:match("^%S+", #prefix + 1)
    if word then
      found[word] = catalog.groups[prefix .. word] or (all[prefix .. word] or command).summary
    end
  end
  for alias, target in pairs(group == "" and catalog.aliases or {}) do
    found[alias] = alias:find("^%l") and catalog.load(target) and ("Short for '%s'"):format(target) or nil
  end
  return found
end

return catalog
