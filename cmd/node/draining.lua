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

--- Returns when the drain has ended and what it moved has stopped.
---@param cli cmd.Session
---@param id string
---@param allocs table[] as they were before the drain
function draining.follow(cli, id, allocs)
  local seen, indexes, announced = {}, {}, false
  for _, alloc in ipairs(allocs) do
    seen[alloc.ID] = alloc
  end
  while true do
    local leaving = false
    local node, meta = cli:must("Error monitoring node", cli.client.Node.GetNode({ NodeID = id }))
    indexes.GetNode = meta.Index
    allocs, meta = cli:must("Error monitoring allocations", cli.client.Node.GetAllocs({ NodeID = id }))
    indexes.GetAllocs = meta.Index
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
    async.race(change_in("GetNode"), change_in("GetAllocs"))
  end
end

return draining
