--- Moves with no dip. The old copy keeps its place in the group, and its replacement runs beside it
--- without one until it is healthy.
local overlap = require("policies.reconcile.overlap")

local moves = {}

local UNHEALTHY = "alloc did not become healthy, so the one that it was to replace stays"
local NEEDLESS = "alloc is no longer needed as a replacement"

local SERVING = { running = true, back = true }

--- Settles each move that has a replacement, if it can be settled.
---@param work drover.Work
---@param allocs table[] those that count
---@return table[] allocs without the old copies that leave, and the replacements that hold no place
---@return table<string, table> starting the replacements that go on, by the IDs of the old copies
function moves.settle(work, allocs)
  local by_id, aside, starting, rest = {}, {}, {}, {}
  for _, alloc in ipairs(allocs) do
    by_id[alloc.ID] = alloc
  end
  for _, old in ipairs(allocs) do
    local move = work.situation.moves[old.ID]
    local new = move and by_id[move.ReplacementID]
    local healthy = new and (new.DeploymentStatus or {}).Healthy
    if new and (healthy == false or work.standing[new] ~= "running") then
      aside[new] = true
      work:stop(new, healthy == false and UNHEALTHY or NEEDLESS)
    elseif new and (healthy and new.ClientStatus == "running" or not SERVING[work.standing[old]]) then
      aside[old] = true
      work:stop(old, work.MOVING)
    elseif new then
      aside[new], starting[old.ID] = true, new
    end
  end
  for _, alloc in ipairs(allocs) do
    rest[#rest + 1] = not aside[alloc] and alloc or nil
  end
  return rest, starting
end

--- The IDs of the allocations that the outcome stops or replaces.
---@param outcome drover.Outcome
---@return table<string, true>
local function leaving_by(outcome)
  local ids = {}
  for _, each in ipairs(outcome.stop) do
    ids[each.alloc.ID] = true
  end
  for _, each in ipairs(outcome.place) do
    if each.previous then
      ids[each.previous.ID] = true
    end
  end
  return ids
end

--- Starts the replacements that `migrate.max_parallel` has room for, and says what the other moves wait for.
--- It comes last, since whatever else happens to an old copy makes its move needless.
---@param work drover.Work
---@param allocs table[] from old to new
---@param starting table<string, table> from `settle`
---@param held_back boolean outdated copies are not being updated
function moves.advance(work, allocs, starting, held_back)
  local group, leaving = assert(work.group), leaving_by(work.outcome)
  local most, obstacle = group.Migrate and group.Migrate.MaxParallel or 1, overlap.obstacle(group)
  local room, queue = most, {}
  for _, old in ipairs(allocs) do
    local move, new = work.situation.moves[old.ID], starting[old.ID]
    if new and (leaving[old.ID] or obstacle) then
      work:stop(new, NEEDLESS)
    end
    local open = move and not leaving[old.ID]
    if open and move.ReplacementID ~= "" then
      room = room - 1 -- also if that is being stopped, since its failure may call the others off
    elseif open and SERVING[work.standing[old]] then
      queue[#queue + 1] = old
    end
  end

  for _, old in ipairs(queue) do
    local move, outdated = work.situation.moves[old.ID], work.effect(old) == "destructive"
    local reason = obstacle
      or outdated and not held_back and "waiting for the job's update, which will replace it"
      or move.RetryAt > work.situation.now and move.StatusDescription
      or room <= 0 and ("waiting for its turn, since migrate.max_parallel is %d"):format(most)
    if not reason then
      room = room - 1
      -- A drain waits for room. A rebalance has chosen a node, and gives up if that no longer has any.
      local probe = move.Cause ~= "drain"
      work:place(
        "Migrate",
        { name = old.Name, previous = old, beside = true, as_previous = outdated, probe = probe }
      )
    elseif reason ~= move.StatusDescription then
      table.insert(work.outcome.moves, { alloc = old, reason = reason, refused = obstacle ~= nil })
    end
  end
end

return moves
