--- Finds the allocations that cannot take a job's new version where they are, because it has more of
--- them in one place than its distinct_hosts or distinct_property allows.
local state = require("server.state")
local tables = require("util.tables")

local FALSE = tables.set({ "false", "False", "FALSE", "f", "F", "0" })

---@class server.Limit
---@field target string? the property; nil for the node itself
---@field most integer
---@field used table<string, integer>

---@param constraints table[]?
---@param limits server.Limit[] to add to
---@return server.Limit[]
local function add_limits(constraints, limits)
  for _, rule in ipairs(constraints or {}) do
    if rule.Operand == "distinct_property" then
      limits[#limits + 1] =
        { target = rule.LTarget, most = math.tointeger(tonumber(rule.RTarget)) or 1, used = {} }
    elseif rule.Operand == "distinct_hosts" and not FALSE[rule.RTarget] then
      limits[#limits + 1] = { most = 1, used = {} }
    end
  end
  return limits
end

--- The most up to date stay, and then the lowest names.
---@param db server.Db
---@param job table
---@param allocs table[]
---@return table<string, true> ids
return function(db, job, allocs)
  local shared, by_group = add_limits(job.Constraints, {}), {}
  for _, group in ipairs(job.TaskGroups) do
    local limits = add_limits(group.Constraints, tables.extend({}, shared))
    for _, task in ipairs(group.Tasks or {}) do
      add_limits(task.Constraints, limits)
    end
    by_group[group.Name] = limits[1] and limits
  end
  local limited = tables.filter(allocs, function(alloc)
    return by_group[alloc.TaskGroup] ~= nil and state.allocs.is_live(alloc)
  end)
  table.sort(limited, function(a, b)
    return a.JobIndex > b.JobIndex or a.JobIndex == b.JobIndex and a.Name .. a.ID < b.Name .. b.ID
  end)

  local found, properties = {}, {}
  local function value_of(limit, node)
    if not limit.target then
      return node
    end
    properties[node] = properties[node] or state.nodes.properties(db, node)
    return properties[node][limit.target]
  end
  for _, alloc in ipairs(limited) do
    for _, limit in ipairs(by_group[alloc.TaskGroup]) do
      local value = value_of(limit, alloc.NodeID)
      found[alloc.ID] = found[alloc.ID] or not value or (limit.used[value] or 0) >= limit.most or nil
    end
    for _, limit in ipairs(not found[alloc.ID] and by_group[alloc.TaskGroup] or {}) do
      local value = value_of(limit, alloc.NodeID)
      limit.used[value] = (limit.used[value] or 0) + 1
    end
  end
  return found
end
