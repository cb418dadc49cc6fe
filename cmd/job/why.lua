local format = require("cmd.lib.format")
local tables = require("util.tables")

local WITHHELD = {
  nodes = "Nodes are not shown: that needs the right to read them.",
  logs = "The log is not shown: that needs read-logs.",
}

---@param cli cmd.Session
---@param node table a WhyNode
---@return string
local function name_of(cli, node)
  return ("%s (%s)"):format(node.NodeName, cli:id(node.NodeID))
end

---@param cli cmd.Session
---@param placement table a WhyPlacement
local function show_placement(cli, placement)
  local rows = tables.map(placement.Rules or {}, function(rule)
    return { rule.Nodes, rule.Exhausted and "no room: " .. rule.Rule or rule.Rule }
  end)
  local after = placement.Fit > 0 and (", once the %d that fit are counted"):format(placement.Fit) or ""
  local text = ("Of %d nodes, none is left%s."):format(placement.Nodes, after)
  if rows[1] then
    text = text .. "\n" .. format.columns({ { "Nodes", "Removed By" }, table.unpack(rows) })
  end
  cli:section(('Placement of Group "%s"'):format(placement.Group), text)
  for position, miss in ipairs(placement.Misses or {}) do
    local heading = position == 1 and "\nNearest misses:\n" or ""
    cli:say("%s  %s: %s", heading, name_of(cli, miss), table.concat(miss.Problems or {}, "; "))
  end
end

---@param cli cmd.Session
---@param failure table a WhyFailure
local function show_failure(cli, failure)
  local rows = {
    { "Allocation", cli:id(failure.AllocID) },
    { "Task", ("%s.%s, version %d"):format(failure.Group, failure.Task, failure.JobVersion) },
    { "Time", cli:when(failure.Time) },
    { "Event", failure.Message },
  }
  rows[#rows + 1] = failure.NodeName ~= "" and { "Node", failure.NodeName } or nil
  cli:section("Last Failure", format.pairs(rows))
  if failure.Log and failure.Log[1] then
    cli:say("\nThe end of its %s:\n%s", failure.LogType, format.indent(table.concat(failure.Log, "\n"), "  "))
  elseif failure.LogProblem ~= "" then
    cli:say("\nIts log could not be read: %s", failure.LogProblem)
  end
end

---@param cli cmd.Session
---@param node table a WhyNode
local function show_node(cli, node)
  local title = ('Group "%s" on Node %s'):format(node.Group, name_of(cli, node))
  local has = node.Copies > 0 and ("It has %d of the group's copies. "):format(node.Copies) or ""
  if not node.Fits then
    return cli:section(
      title,
      ("%sA copy cannot go here:\n  - %s"):format(has, table.concat(node.Problems or {}, "\n  - "))
    )
  end
  local rows = {}
  for term, score in tables.sorted(node.Scores) do
    rows[#rows + 1] = { term, ("%.3f"):format(score) }
  end
  local verdict = "%sA copy fits, with a score of %.3f; the best node has %.3f.\n%s"
  cli:section(title, verdict:format(has, node.Score, node.BestScore, format.pairs(rows)))
end

---@type cmd.Command
return {
  summary = "Say why a job is not running or not healthy",
  usage = "<job>",
  help = [[
Says what a job waits for, which rule removed how many nodes, which nodes came nearest and by how much, and how a
task last failed, with the end of its log.

It exits with 0 if nothing is wrong, 2 if it has given a reason, and 1 on an error.]],
  flags = {
    "json",
    "t",
    "verbose",
    { "node", "string", "Also explain this node, given by name or ID, with its scores.", value = "node" },
  },
  run = function(options, args, cli)
    local resolve = require("cmd.lib.resolve")
    local job, node = resolve.job(cli, args[1]), nil
    if options.node then
      local filter = "Name == " .. require("json").encode(options.node)
      local named = cli:must("Error querying nodes", cli.client.Node.List({ Filter = filter }))
      node = #named == 1 and named[1] or resolve.node(cli, options.node)
    end
    local request = { JobID = job.ID, Namespace = job.Namespace, NodeID = node and node.ID }
    local why = cli:must("Error explaining job", cli.client.Job.Why(request))
    if cli:formatted("JobWhy", why) then
      return why.Fine and 0 or 2
    end
    cli:say("%s", why.Summary)
    for _, reason in ipairs(why.Reasons or {}) do
      cli:say("  - %s", table.concat({ reason.Message, table.unpack(reason.Details or {}) }, "\n    "))
    end
    for _, placement in ipairs(why.Placements or {}) do
      if placement.Fit < placement.Wanted then
        show_placement(cli, placement)
      end
    end
    if why.Failure then
      show_failure(cli, why.Failure)
    end
    for _, each in ipairs(why.Node or {}) do
      show_node(cli, each)
    end
    for _, what in ipairs(not why.Fine and why.Withheld or {}) do
      cli:say("\n%s", WITHHELD[what] or what)
    end
    return why.Fine and 0 or 2
  end,
}
