--- Builds the tree of a JobDiff. Scalars and maps of strings become fields; blocks and lists become objects.
local effect = require("jobspec.effect")
local fields = require("jobspec.fields")
local json = require("json")
local tables = require("util.tables")

local EMPTY = {}

--- Lists that have a place of their own in the tree, whether or not they changed.
local MEMBERS = { Job = "TaskGroups", TaskGroup = "Tasks" }
--- These show no unchanged fields, and are told apart by a name and not by a field.
local HEADINGS = { Job = "ID", TaskGroup = "Name", Task = "Name" }

--- The order of the blocks in Nomad's plans, where it is not the schema's. Any others come last.
local ORDERS = {
  Job = "Datacenters Constraints Affinities Periodic ParameterizedJob",
  TaskGroup = "Constraints Affinities RestartPolicy Migrate ReschedulePolicy EphemeralDisk Consul Update Disconnect Networks Scaling Services",
  Task = "Constraints Affinities Config Resources LogConfig DispatchPayload Artifacts Services Vault Consul Secrets Templates Identity Identities Actions",
  NetworkResource = "ReservedPorts DynamicPorts",
  ParameterizedJobConfig = "MetaOptional",
  Service = "CanaryTags",
  Template = "Wait",
}

---@type table<string, jobspec.Field[]> by record
local ordered = setmetatable({}, {
  __index = function(known, record)
    local first = {}
    for name in (ORDERS[record] or ""):gmatch("%S+") do
      first[#first + 1] = assert(tables.find(fields[record], "name", name))
    end
    local rest = tables.filter(fields[record], function(field)
      return not tables.find(first, "name", field.name)
    end)
    known[record] = tables.extend(first, rest)
    return first
  end,
})

---@param value any
---@return string?
local function text(value)
  if math.type(value) == "float" then
    return json.encode(math.tointeger(value) or value)
  end
  return value ~= nil and value ~= json.null and tostring(value) or nil
end

--- Collects the leaves of a value under names such as `mount[0][type]`.
---@param value any
---@param name string
---@param leaves table<string, string>
---@return table<string, string> leaves
local function flatten(value, name, leaves)
  if type(value) ~= "table" then
    leaves[name] = text(value)
    return leaves
  end
  for key, item in pairs(value) do
    local listed = math.type(key) ~= nil
    local inner = name == "" and tostring(key) or ("%s[%s]"):format(name, listed and key - 1 or key)
    flatten(listed and type(item) == "table" and next(item) == nil and "{}" or item, inner, leaves)
  end
  return leaves
end

---@param name string
---@param old string?
---@param new string?
---@return table FieldDiff
local function field_diff(name, old, new)
  local kind = old == new and "None" or not old and "Added" or not new and "Deleted" or "Edited"
  return { Type = kind, Name = name, Old = old or "", New = new or "" }
end

---@param into table[]
---@param name string
---@param old table?
---@param new table?
---@return table[] into
local function add_leaves(into, name, old, new)
  old, new = flatten(old or EMPTY, name, {}), flatten(new or EMPTY, name, {})
  for key in pairs(tables.merge(old, new)) do
    into[#into + 1] = field_diff(key, old[key], new[key])
  end
  return into
end

---@param node table
---@return boolean
local function is_changed(node)
  return node.Type ~= "None"
end

---@param a table
---@param b table
---@return boolean
local function in_order(a, b)
  if a.Name ~= b.Name then
    return a.Name < b.Name
  end
  return a.Old < b.Old or a.Old == b.Old and a.New < b.New
end

---@param a table
---@param b table
---@return boolean
local function by_name(a, b)
  return a.Name < b.Name
end

---@param list table[]
---@return table[]?
local function unless_empty(list)
  return list[1] and list
end

---@param name string
---@param old any absent if the object is new
---@param new any
---@param parts { Fields: table[], Objects: table[]? }
---@param contextual boolean?
---@return table ObjectDiff
local function object(name, old, new, parts, contextual)
  local changed_fields, changed_objects =
    tables.filter(parts.Fields, is_changed), tables.filter(parts.Objects, is_changed)
  local kind = (changed_fields[1] or changed_objects[1]) and "Edited" or "None"
  local shown = contextual and parts.Fields or changed_fields
  table.sort(shown, in_order)
  return {
    Type = new and not old and "Added" or old and not new and "Deleted" or kind,
    Name = name,
    Fields = unless_empty(shown),
    Objects = unless_empty(contextual and parts.Objects or changed_objects),
  }
end

--- A list of scalars is shown as a set, unless only its order or repeats changed.
---@param name string
---@param old any[]?
---@param new any[]?
---@return table[] FieldDiff
local function list_fields(name, old, new)
  local before, after, found = tables.set(old), tables.set(new), {}
  for item in pairs(tables.merge(before, after)) do
    found[#found + 1] = field_diff(name, before[item] and text(item), after[item] and text(item))
  end
  local reordered = tables.deep_equal(before, after) and not tables.deep_equal(old or EMPTY, new or EMPTY)
  return reordered and add_leaves({}, name, old, new) or found
end

--- A list that only gains items counts as added, and one that only loses them as deleted.
---@param items table[] FieldDiff
---@return string
local function common_type(items)
  local kind = "None"
  for _, item in ipairs(tables.filter(items, is_changed)) do
    kind = (kind == "None" or kind == item.Type) and item.Type or "Edited"
  end
  return kind
end

local record_diff

---@param parts { Fields: table[], Objects: table[] }
---@param field jobspec.Field
---@param old any
---@param new any
---@param contextual boolean?
local function add_field(parts, field, old, new, contextual)
  local name = field.declared.diff or field.name
  if field.record then
    for _, pair in ipairs(field.container == "one" and { { old, new } } or effect.pair(field, old, new)) do
      local node = (pair[1] or pair[2]) and record_diff(field.record, name, pair[1], pair[2], contextual)
      parts.Objects[#parts.Objects + 1] = node and is_changed(node) and node or nil
    end
  elseif field.declared.diff_as == "joined" then
    old, new = table.concat(old or EMPTY, ","), table.concat(new or EMPTY, ",")
    if old ~= "" or new ~= "" then
      table.insert(parts.Fields, field_diff(name, old ~= "" and old or nil, new ~= "" and new or nil))
    end
  elseif field.container == "one" then
    old, new = text(old), text(new)
    if old or new then
      table.insert(parts.Fields, field_diff(name, old ~= "" and old or nil, new ~= "" and new or nil))
    end
  elseif field.container == "map" and (field.scalar == "string" or field.declared.diff_as == "leaves") then
    add_leaves(parts.Fields, name, old, new)
  else
    local found = field.container == "list" and list_fields(name, old, new) or add_leaves({}, "", old, new)
    local node = object(name, old and next(old), new and next(new), { Fields = found }, contextual)
    node.Type = field.container == "list" and common_type(found) or node.Type
    local shown = found[1] and (is_changed(node) or field.container == "list")
    parts.Objects[#parts.Objects + 1] = shown and node or nil
  end
end

--- A group or a task that has not changed is only named.
---@param record string
---@param value table
---@return table
local function unchanged(record, value)
  local tasks = record == "TaskGroup"
    and value.Tasks
    and tables.map(value.Tasks, function(task)
      return unchanged("Task", task)
    end)
  table.sort(tasks or {}, by_name)
  return { Type = "None", Name = value.Name, Tasks = tasks or nil }
end

---@param field jobspec.Field
---@param old table[]?
---@param new table[]?
---@param contextual boolean?
---@return table[]
local function members(field, old, new, contextual)
  local nodes = tables.map(effect.pair(field, old, new), function(pair)
    return pair.equal and unchanged(field.record, pair[2])
      or record_diff(field.record, (pair[1] or pair[2]).Name, pair[1], pair[2], contextual)
  end)
  table.sort(nodes, by_name)
  return nodes
end

---@param record string
---@param name string
---@param old table|false|nil
---@param new table|false|nil
---@param contextual boolean?
---@return table
function record_diff(record, name, old, new, contextual)
  local parts, inner = { Fields = {}, Objects = {} }, {}
  for _, field in ipairs(ordered[record]) do
    local declared, a, b = field.declared, (old or EMPTY)[field.name], (new or EMPTY)[field.name]
    local hidden = a == nil and b == nil
      or declared.diff == false
      or declared.diff_as == "edits" and (a == b or not (old and new))
    if field.name == MEMBERS[record] then
      inner = members(field, a, b, contextual)
    elseif declared.update ~= "none" and not hidden and field.name ~= HEADINGS[record] then
      add_field(parts, field, a, b, contextual)
    end
  end
  local node = object(name, old, new, parts, contextual and not HEADINGS[record])
  if inner[1] then
    node[MEMBERS[record]] = inner
    node.Type = not is_changed(node) and tables.filter(inner, is_changed)[1] and "Edited" or node.Type
  end
  return node
end

---@param old table?
---@param new table?
---@param contextual boolean?
---@return table JobDiff
return function(old, new, contextual)
  local node = record_diff("Job", (new or old or EMPTY).ID, old, new, contextual)
  node.ID, node.Name = node.Name, nil
  return node
end
