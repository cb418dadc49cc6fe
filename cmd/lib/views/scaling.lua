--- Scaling policies and recommendations, in tables.
local format = require("cmd.lib.format")
local tables = require("util.tables")

local view = {}

---@param policy table
---@return string
function view.target(policy)
  local parts = {}
  for _, key in ipairs({ "Namespace", "Job", "Group", "Task" }) do
    parts[#parts + 1] = (policy.Target or {})[key] and key .. ":" .. policy.Target[key]
  end
  return table.concat(parts, ",")
end

---@generic T
---@param items T[]
---@param key fun(item: T): string
---@return T[]
local function sorted_by(items, key)
  items = tables.extend({}, items)
  table.sort(items, function(a, b)
    return key(a) < key(b)
  end)
  return items
end

---@param cli cmd.Session
---@param policies table[]
---@return string
function view.policies(cli, policies)
  local columns =
    { cli:id_column("ID", "ID"), { "Enabled", "Enabled" }, { "Type", "Type" }, { "Target", view.target } }
  return format.table(
    sorted_by(policies, function(policy)
      return view.target(policy) .. " " .. policy.Type
    end),
    columns
  )
end

---@param cli cmd.Session
---@param recommendations table[]
---@return string
function view.recommendations(cli, recommendations)
  local sorted = sorted_by(recommendations, function(each)
    return table.concat({ each.Namespace, each.JobID, each.Group, each.Task, each.Resource }, " ")
  end)
  return format.table(sorted, {
    { "ID", "ID" },
    cli.client.namespace == "*" and { "Namespace", "Namespace" },
    { "Job", "JobID" },
    { "Group", "Group" },
    { "Task", "Task" },
    { "Resource", "Resource" },
    { "Value", "Value" },
  })
end

return view
