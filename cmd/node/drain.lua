local draining = require("cmd.node.draining")
local duration = require("util.duration")
local input = require("cmd.lib.input")
local target = require("cmd.node.target")

---@param cli cmd.Session
local function check_options(cli)
  local options = cli.options
  local limited = options.deadline or options.force or options.no_deadline
  if options.monitor and (options.enable or options.disable) then
    cli:misuse("The -monitor flag cannot be used with the '-enable' or '-disable' flags")
  elseif not options.monitor and not options.enable == not options.disable then
    cli:misuse("Either the '-enable' or '-disable' flag must be set, unless using '-monitor'")
  elseif options.disable and (limited or options.ignore_system or options.overlap) then
    cli:misuse("-disable can't be combined with flags configuring drain strategy")
  elseif options.deadline and (options.force or options.no_deadline) then
    cli:misuse("-deadline can't be combined with -force or -no-deadline")
  elseif options.force and options.no_deadline then
    cli:misuse("-force and -no-deadline are mutually exclusive")
  elseif options.force and options.overlap then
    cli:misuse("-force and -overlap are mutually exclusive")
  elseif options.deadline and options.deadline <= 0 then
    cli:misuse("A positive drain duration must be given")
  end
end

---@param cli cmd.Session
---@param node table
---@return table request
local function request_for(cli, node)
  local options = cli.options
  -- A drain that is changed or cancelled keeps what was said when it began.
  local earlier = node.DrainStrategy and (node.LastDrain or {}).Meta or nil
  local meta = require("util.tables").merge(earlier, input.pairs(cli, options.meta))
  meta[options.enable and "message" or "cancel_message"] = options.m or options.enable and meta.message or nil
  return {
    NodeID = node.ID,
    MarkEligible = options.disable and not options.keep_ineligible,
    Meta = next(meta) and meta,
    DrainSpec = options.enable and {
      Deadline = options.force and -duration.SECOND
        or options.no_deadline and 0
        or options.deadline
        or duration.HOUR,
      IgnoreSystemJobs = options.ignore_system,
      Overlap = options.overlap,
    } or nil,
  }
end

---@type cmd.Command
return {
  summary = "Move the allocations off a node",
  usage = "[<node>]",
  help = [[
Starts or cancels the emptying of a node, and follows it until its allocations have stopped. Services leave
at the pace of their migrate block, batch work is waited for, and system jobs go last. The node stays
ineligible afterwards.]],
  -- stylua: ignore
  flags = {
    target.SELF,
    { "enable", "bool", "Start a drain, or change the one that is going on." },
    { "disable", "bool", "Cancel the drain, and make the node eligible." },
    { "monitor", "bool", "Only follow the drain that is going on." },
    { "detach", "bool", "Return without following the drain." },
    { "deadline", "duration", "Stop whatever is left after this long; an hour unless given.", value = "duration" },
    { "no-deadline", "bool", "Wait for as long as it takes." },
    { "force", "bool", "Stop everything at once." },
    { "overlap", "bool", "Stop a service's copy only when its replacement is healthy." },
    { "ignore-system", "bool", "Leave system jobs running." },
    { "keep-ineligible", "bool", "With -disable, leave the node ineligible." },
    { "m", "string", "Say why; it is kept with the drain.", value = "message" },
    { "meta", "list", "Keep this with the drain. May be repeated.", value = "key=value" },
    { "yes", "bool", "Do not ask about a node that is named only by a prefix." },
  },
  run = function(options, args, cli)
    check_options(cli)
    local id, nodes = target.id(cli, args[1]), cli.client.Node
    local node = cli:must("Error querying node", nodes.GetNode({ NodeID = id }))
    local follows = not options.disable and not options.detach
    local allocs = follows and cli:must("Error querying allocations", nodes.GetAllocs({ NodeID = id })) or {}
    if options.monitor and not node.DrainStrategy then
      return cli:say("No drain strategy set")
    elseif options.monitor then
      draining.note(cli, 'Monitoring node "%s": Ctrl-C to detach monitoring', id)
      return draining.follow(cli, id, allocs)
    end
    local question = ('Are you sure you want to %s drain mode for node "%s"?'):format(
      options.enable and "enable" or "disable",
      id
    )
    if
      (args[1] or id) ~= id
      and not options.yes
      and not input.confirm(cli, question, "Canceling drain toggle")
    then
      return
    end
    cli:must("Error updating drain specification", nodes.UpdateDrain(request_for(cli, node)))
    if not follows then
      return cli:say('Node "%s" drain strategy %s', id, options.enable and "set" or "unset")
    end
    draining.note(cli, "Ctrl-C to stop monitoring: will not cancel the node drain")
    draining.note(cli, 'Node "%s" drain strategy set', id)
    draining.follow(cli, id, allocs)
  end,
}
