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

--- Splits allocations into the `count` to keep and the rest. The first to go are those whose name a
--- newer one has too, then those that are `leaving` anyway, then the highest names.
---@param allocs table[] from old to new
---@param count integer
---@param leaving fun(alloc: table): boolean
---@return table[] kept, table[] surplus
function names.trim(allocs, count, leaving)
  if #allocs <= count then
    return allocs, {}
  end
  local ranked, newest = {}, {}
  for _, alloc in ipairs(allocs) do
    newest[alloc.Name] = alloc
  end
  for position, alloc in ipairs(allocs) do
    local class = newest[alloc.Name] ~= alloc and 2 or leaving(alloc) and 1 or 0
    ranked[position] = { alloc = alloc, rank = class << 60 | names.index(alloc) << 28 | position }
  end
  table.sort(ranked, function(a, b)
    return a.rank < b.rank
  end)
  local kept, surplus = {}, {}
  for position, each in ipairs(ranked) do
    table.insert(position <= count and kept or surplus, each.alloc)
  end
  return kept, surplus
end

return names
