local tables = require("util.tables")

--- What a search can find, and the command that shows it.
local KINDS = {
  { context = "jobs", title = "Jobs", command = "job status" },
  { context = "allocs", title = "Allocs", command = "alloc status" },
  { context = "nodes", title = "Nodes", command = "node status" },
  { context = "evals", title = "Evals", command = "eval status" },
  { context = "deployment", title = "Deployment", command = "deployment status" },
  { context = "plugins", title = "Plugins", command = "plugin status" },
  { context = "volumes", title = "Volumes", command = "volume status" },
}

---@param cli cmd.Session
---@param prefix string
---@return string command, string id
local function identify(cli, prefix)
  local found =
    cli:must("Error querying search", cli.client.Search.PrefixSearch({ Prefix = prefix, Context = "all" }))
  local lists, count, command, only = {}, 0, "", ""
  for _, kind in ipairs(KINDS) do
    local ids = tables.filter((found.Matches or {})[kind.context], function(id)
      return id:sub(1, #prefix) == prefix
    end)
    if tables.set(ids)[prefix] then
      return kind.command, prefix
    elseif ids[1] then
      lists[#lists + 1] = ("%s:\n%s"):format(kind.title, table.concat(ids, ", "))
      count, command, only = count + #ids, kind.command, ids[1]
    end
  end
  if count == 0 then
    cli:fail('Unable to resolve ID: "%s"', prefix)
  elseif count > 1 then
    cli:fail('Multiple matches found for id "%s"\n\n%s', prefix, table.concat(lists, "\n\n"))
  end
  return command, only
end

return {
  summary = "Show a job, allocation, node, evaluation, deployment, CSI plugin or volume",
  usage = "[<id>]",
  help = "Finds out what an ID, or the start of one, belongs to, and shows its status. Without one, lists the jobs.",
  flags = { "ui", "verbose" },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(options, args, cli)
    local name, id = "job status", nil
    if args[1] then
      name, id = identify(cli, args[1])
    end
    local command = assert(require("cmd.lib.catalog").load(name))
    cli.name, cli.options = name, tables.merge(require("cmd.lib.flags").defaults(command), options)
    return command.run(cli.options, { id }, cli)
  end,
}
