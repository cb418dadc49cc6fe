--- Chooses between an allocation that was unknown and those that replaced it.
local SURPLUS = "alloc not needed due to disconnected client reconnect"

--- Whether the original stays, by the group's `disconnect.reconcile`.
---@type table<string, fun(original: table, replacement: table): boolean>
local KEEPS_ORIGINAL = {
  keep_original = function()
    return true
  end,
  keep_replacement = function()
    return false
  end,
  best_score = function(original, replacement)
    return replacement.ClientStatus ~= "running" or original.Score >= replacement.Score
  end,
  longest_running = function(original, replacement)
    return replacement.ClientStatus ~= "running" or original.RunningSince <= replacement.RunningSince
  end,
}

---@param work drover.Work
---@param best table the older
---@param rival table
---@return boolean
local function holds_against(work, best, rival)
  local standing = work.standing[rival]
  if standing ~= "running" and standing ~= "back" then
    return true
  elseif work.effect(best) == "destructive" and work.effect(rival) ~= "destructive" then
    return false
  end
  local rules = assert(work.group).Disconnect
  return (KEEPS_ORIGINAL[rules and rules.Reconcile] or KEEPS_ORIGINAL.best_score)(best, rival)
end

--- Of each line of replacements that starts with one that is back, keeps one. One that is still out
--- of touch, and has been replaced, holds no place but may yet come back.
---@param work drover.Work
---@param allocs table[] from old to new
---@param all table[] those that no longer count too, since a line may pass through them
---@return table[] holders
return function(work, allocs, all)
  local line_of, best, holders, counted = {}, {}, {}, {}
  for _, alloc in ipairs(allocs) do
    counted[alloc] = true
  end
  for _, alloc in ipairs(all) do
    local line = line_of[alloc.ID] or counted[alloc] and work.standing[alloc] == "back" and alloc.ID
    if line then
      line_of[alloc.ID], line_of[alloc.NextAllocation] = line, line
      if counted[alloc] and not (best[line] and holds_against(work, best[line], alloc)) then
        best[line] = alloc
      end
    end
  end

  for _, alloc in ipairs(allocs) do
    local line = line_of[alloc.ID]
    if line and best[line] ~= alloc then
      work:stop(alloc, SURPLUS)
    elseif line or alloc.NextAllocation == "" then
      holders[#holders + 1] = alloc
    elseif work.standing[alloc] ~= "unknown" then
      work:stop(alloc, SURPLUS)
    else
      work:keep(alloc)
    end
  end
  return holders
end
