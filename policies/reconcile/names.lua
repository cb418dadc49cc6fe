--- Each copy of a group has a name with an index, such as web.api[2]. The lowest are used first.
local names = {}

---@param alloc table
---@return integer
function names.index(alloc)
  return math.tointeger(tonumber(alloc.Name:match("%[(%d+)%]$"))) or 0
end

--- Gives out the names that none of `holders` has.
---@param job table
---@param group table
---@param holders table[]
---@return fun(): string
function names.free(job, group, holders)
  local taken, index = {}, -1
  for _, alloc in ipairs(holders) do
    taken[names.index(alloc)] = true
  end
  return function()
    repeat
      index = index + 1
    until not taken[index]
    return ("%s.%s[%d]"):format(job.ID, group.Name, index)
  end
end

--- Splits allocations into those to keep and the rest. Of those with one name, the one to keep is
--- not `leaving`, and has the latest version. Past `count`, the leaving go first, then the highest names.
---@param allocs table[] from old to new
---@param count integer
---@param leaving fun(alloc: table): boolean
---@return table[] kept, table[] surplus
function names.trim(allocs, count, leaving)
  local best, kept, surplus = {}, {}, {}
  for _, alloc in ipairs(allocs) do
    local rival = best[alloc.Name]
    local wins = not rival or leaving(rival) and not leaving(alloc)
    if wins or leaving(rival) == leaving(alloc) and alloc.JobIndex >= rival.JobIndex then
      best[alloc.Name] = alloc
    end
  end
  for _, alloc in ipairs(allocs) do
    table.insert(best[alloc.Name] == alloc and kept or surplus, alloc)
  end
  if #kept > count then
    local rank = {}
    for _, alloc in ipairs(kept) do
      rank[alloc] = names.index(alloc) + (leaving(alloc) and math.maxinteger // 2 or 0)
    end
    table.sort(kept, function(a, b)
      return rank[a] < rank[b]
    end)
    table.move(kept, count + 1, #kept, #surplus + 1, surplus)
    kept = table.move(kept, 1, count, 1, {})
  end
  return kept, surplus
end

return names
