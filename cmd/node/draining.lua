--- Follows a node's drain, and its allocations as they leave.
local async = require("async")
local format = require("cmd.lib.format")
local sys = require("core.sys")

local draining = {}

---@param cli cmd.Session
---@param text string
---@param ... any
function draining.note(cli, text, ...)
  cli:say("%s: %s", format.time(sys.now()), text:format(...))
end

---@param before table
---@param now table
---@return string?
local function news_of(before, now)
  if before.ClientStatus ~= now.ClientStatus then
    return ("status %s -> %s"):format(before.ClientStatus, now.ClientStatus)
  elseif not now.DesiredTransition.Migrate then
    return nil
  elseif before.DesiredStatus ~= now.DesiredStatus then
    return "draining"
  end
  return not before.DesiredTransition.Migrate and "marked for migration" or nil
end

--- Only then are moves asked for, which Nomad's servers do not have.
---@param node table
---@param allocs table[]
---@return boolean
local function may_overlap(node, allocs)
  local found = (node.DrainStrategy or {}).Overlap
  for _, alloc in ipairs(allocs) do
    for _, group in ipairs(alloc.Job and alloc.Job.TaskGroups or {}) do
      found = found or group.Overlap
    end
  end
  return found and true or false
end

---@param cli cmd.Session
---@param node table
---@param seen table<string, integer>
---@return integer? index nil if the caller may read no job
local function tell_moves(cli, node, seen)
  local moves, meta = cli.client.Move.List({ Namespace = "*", NodeID = node.ID })
  local since = (node.LastDrain or {}).StartedAt or 0
  require("cmd.lib.views.moves").tell(
    cli,
    require("util.tables").filter(moves or {}, function(move)
      return move.ModifyTime >= since
    end),
    seen
  )
  return moves and meta.Index
end

--- Returns when the drain has ended and what it moved has stopped.
---@param cli cmd.Session
---@param id string
---@param allocs table[] as they were before the drain
function draining.follow(cli, id, allocs)
  local seen, indexes, announced, overlaps, moves_seen = {}, {}, false, cli.options.overlap, {}
  for _, alloc in ipairs(allocs) do
    seen[alloc.ID] = alloc
  end
  while true do
    local leaving = false
    local node, meta = cli:must("Error monitoring node", cli.client.Node.GetNode({ NodeID = id }))
    indexes.GetNode = meta.Index
    allocs, meta = cli:must("Error monitoring allocations", cli.client.Node.GetAllocs({ NodeID = id }))
    indexes.GetAllocs = meta.Index
    overlaps = overlaps or may_overlap(node, allocs)
    indexes.moves = overlaps and tell_moves(cli, node, moves_seen) or nil
    for _, alloc in ipairs(allocs) do
      local news = seen[alloc.ID] and news_of(seen[alloc.ID], alloc)
      if news then
        draining.note(cli, 'Alloc "%s" %s', alloc.ID, news)
      end
      seen[alloc.ID] = alloc
      leaving = leaving
        or alloc.DesiredTransition.Migrate
          and (alloc.ClientStatus == "running" or alloc.ClientStatus == "pending")
    end
    if not node.DrainStrategy and (node.LastDrain or {}).Status == "canceled" then
      return draining.note(cli, 'Drain of node "%s" was canceled', id)
    elseif not node.DrainStrategy and not announced then
      announced = true
      draining.note(cli, "Drain complete for node %s", id)
    end
    if announced and not leaving then
      return draining.note(cli, 'All allocations on node "%s" have stopped', id)
    end
    local function change_in(method)
      return function()
        cli.client.Node[method]({ NodeID = id, MinQueryIndex = math.max(indexes[method], 1) })
      end
    end
    async.race(change_in("GetNode"), change_in("GetAllocs"), function()
      if not indexes.moves then
        async.signal():wait()
      end
      cli.client.Move.List({ Namespace = "*", NodeID = id, MinQueryIndex = indexes.moves })
    end)
  end
end

return draining
