--- A JobDiff as text.
local format = require("cmd.lib.format")
local printf = require("template.printf")
local tables = require("util.tables")

local NONE = {}
local MARKERS = {
  Added = { "+", "green" },
  Deleted = { "-", "red" },
  Edited = { "+/-", "light_yellow" },
}
local COLORS = {
  create = "green",
  destroy = "red",
  migrate = "blue",
  canary = "light_yellow",
  ["in-place update"] = "cyan",
  ["create/destroy update"] = "yellow",
}

---@param ... table[]? siblings
---@return integer
local function marker_width(...)
  local width = 0
  for position = 1, select("#", ...) do
    for _, node in ipairs(select(position, ...) or NONE) do
      width = math.max(width, MARKERS[node.Type] and #MARKERS[node.Type][1] + 1 or 0)
    end
  end
  return width
end

---@param node table
---@param margin integer
---@param width integer
---@return string
local function marked(node, margin, width)
  local marker = MARKERS[node.Type]
  local text = marker and format.paint(marker[2], marker[1]) or ""
  return (" "):rep(margin) .. text .. (" "):rep(width - (marker and #marker[1] or 0))
end

---@param notes string[]?
---@return string
local function annotations(notes)
  local painted = tables.map(notes, function(note)
    local color = COLORS[note:match("^%S+ (.*)")]
    return color and format.paint(color, note) or note
  end)
  return painted[1] and (" (%s)"):format(table.concat(painted, ", ")) or ""
end

---@param field table
---@return string
local function change(field)
  local shown = field.Type == "Deleted" and field.Old or field.New
  return field.Type == "Edited" and printf("%q => %q", field.Old, field.New) or printf("%q", shown)
end

---@param lines string[]
---@param node table
---@param margin integer
---@param width integer of the markers
local function add_contents(lines, node, margin, width)
  local longest = 0
  for _, field in ipairs(node.Fields or NONE) do
    longest = math.max(longest, #field.Name)
  end
  for _, field in ipairs(node.Fields or NONE) do
    local name = field.Name .. ": " .. (" "):rep(longest - #field.Name)
    lines[#lines + 1] = marked(field, margin, width)
      .. name
      .. change(field)
      .. annotations(field.Annotations)
  end
  for _, object in ipairs(node.Objects or NONE) do
    lines[#lines + 1] = marked(object, margin, width) .. object.Name .. " {"
    add_contents(lines, object, margin + 2, marker_width(object.Fields, object.Objects))
    lines[#lines + 1] = (" "):rep(margin + width) .. "}"
  end
end

---@param lines string[]
---@param group table
---@param outer_width integer
---@param verbose boolean?
local function add_group(lines, group, outer_width, verbose)
  local counts = {}
  for kind, count in tables.sorted(group.Updates) do
    counts[#counts + 1] = count .. " " .. kind
  end
  lines[#lines + 1] = marked(group, 0, outer_width)
    .. format.bold(printf("Task Group: %q", group.Name))
    .. annotations(counts)
  local width = marker_width(group.Fields, group.Objects, group.Tasks)
  local margin = 2 + outer_width - marker_width({ group })
  if verbose or group.Type == "Edited" then
    add_contents(lines, group, margin, width)
  end
  for _, task in ipairs(group.Tasks or NONE) do
    lines[#lines + 1] = marked(task, margin, width)
      .. format.bold(printf("Task: %q", task.Name))
      .. annotations(task.Annotations)
    if verbose or task.Type == "Edited" then
      add_contents(lines, task, margin + 2, marker_width(task.Fields, task.Objects))
    end
  end
  lines[#lines + 1] = ""
end

---@param diff table JobDiff
---@param verbose boolean? also spell out what is added or deleted as a whole
---@return string
return function(diff, verbose)
  local lines = { marked(diff, 0, marker_width({ diff })) .. format.bold(printf("Job: %q", diff.ID)) }
  local width = marker_width(diff.Fields, diff.Objects, diff.TaskGroups)
  if verbose or diff.Type == "Edited" then
    add_contents(lines, diff, 0, width)
  end
  for _, group in ipairs(diff.TaskGroups or NONE) do
    add_group(lines, group, width, verbose)
  end
  return (table.concat(lines, "\n"):gsub("\n$", ""))
end
