--- CSI plugins. A plugin's row follows from its instances, which nodes list, and from the jobs that run it.
--- Counts are always taken afresh from those, never adjusted, so no order of updates can leave them wrong.
local codec = require("core.codec")
local keys = require("server.state.keys")
local problems = require("csi.problems")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.csi")

local csi_plugins = {}

schema.record("StoredCSIPlugin", {
  { embed = "CSIPlugin" },
  { "Controller", "?CSIControllerInfo", doc = "What its controllers can do, even while none runs." },
})
schema.record("CSIPluginGroup", {
  { "PluginID", "string" },
  { "Type", "string" },
  { "Group", "string" },
  { "Count", "int" },
})
schema.record("CSIPluginRunner", {
  doc = "A job that runs plugins, and is not stopped.",
  { "Namespace", "string" },
  { "ID", "string" },
  { "System", "bool" },
  { "Groups", "[]CSIPluginGroup" },
})

local Stored, Info, Runner =
  schema.type("StoredCSIPlugin"), schema.type("CSIInfo"), schema.type("CSIPluginRunner")

local LISTINGS = { controller = "CSIControllerPlugins", node = "CSINodePlugins" }
local MOST_COLLECTED = 200

---@param db server.Db
---@param id string
---@return table? StoredCSIPlugin
function csi_plugins.get(db, id)
  return db:get_as(keys.csi_plugins(id), "StoredCSIPlugin")
end

---@param db server.Db
---@param id string
---@param role "controller"|"node"
---@param node string
---@return table? CSIInfo
function csi_plugins.instance(db, id, role, node)
  return db:get_as(keys.csi_instances(id, role, node), "CSIInfo")
end

---@param db server.Db
---@param id string
---@param role "controller"|"node"
---@return table<string, table> CSIInfos by node
function csi_plugins.instances(db, id, role)
  local instances = {}
  local found, values = db:scan(keys.csi_instances(id, role))
  for position, key in ipairs(found) do
    instances[keys.last_part(key)] = assert(Info:unpack(values[position]))
  end
  return instances
end

---@param db server.Db
---@param job table a CSIPluginRunner
---@param group table
---@return integer
local function expected_of(db, job, group)
  if not job.System then
    return group.Count
  end
  local summary = db:get_as(keys.summaries(job.Namespace, job.ID), "JobSummary")
  local counts = summary and (summary.Summary or {})[group.Group]
  return counts and counts.Queued + counts.Starting + counts.Running + counts.Unknown or 0
end

--- Sets what a plugin's jobs are to run. For a system job that changes with each placement.
---@param db server.Db
---@param plugin table
---@return table plugin
function csi_plugins.add_expected(db, plugin)
  plugin.ControllerJobs, plugin.NodeJobs, plugin.ControllersExpected, plugin.NodesExpected = {}, {}, 0, 0
  local function add(role, job, count)
    local jobs, total = plugin[role .. "Jobs"], role .. "sExpected"
    jobs[job.Namespace] = jobs[job.Namespace] or {}
    local entry = jobs[job.Namespace][job.ID] or { Namespace = job.Namespace, ID = job.ID, Expected = 0 }
    jobs[job.Namespace][job.ID], entry.Expected, plugin[total] =
      entry, entry.Expected + count, plugin[total] + count
  end
  for _, packed in ipairs(select(2, db:scan(keys.csi_jobs()))) do
    local job = assert(Runner:unpack(packed))
    for _, group in ipairs(job.Groups) do
      if group.PluginID == plugin.ID and group.Type ~= "node" then
        add("Controller", job, expected_of(db, job, group))
      end
      if group.PluginID == plugin.ID and group.Type ~= "controller" then
        add("Node", job, expected_of(db, job, group))
      end
    end
  end
  return plugin
end

---@param db server.Db
---@param id string
---@param role string
---@return integer
local function count_healthy(db, id, role)
  local count, yes = 0, schema.type("bool"):pack(true)
  for _, packed in ipairs(select(2, db:scan(keys.csi_instances(id, role)))) do
    count = count + (codec.field(packed, "Healthy") == yes and 1 or 0)
  end
  return count
end

--- The plugin, which is made if need be, and is counted again and stored when the write ends.
---@param db server.Db
---@param id string
---@return table
local function edit(db, id)
  return assert(db:edit(keys.csi_plugins(id), function()
    return csi_plugins.get(db, id) or { ID = id, CreateIndex = db.index, CreateTime = db.now }
  end, function(_, plugin)
    plugin.ControllersHealthy, plugin.NodesHealthy =
      count_healthy(db, id, "controller"), count_healthy(db, id, "node")
    plugin.ModifyIndex, plugin.ModifyTime = db.index, db.now
    db:put(keys.csi_plugins(id), Stored:pack(csi_plugins.add_expected(db, plugin)))
  end))
end

---@param plugin table?
---@return boolean
function csi_plugins.can_serve(plugin)
  return plugin ~= nil
    and plugin.NodesHealthy > 0
    and (not plugin.ControllerRequired or plugin.ControllersHealthy > 0)
end

---@param db server.Db
---@param id string
---@param role string
---@param node table
---@param info table? a CSIInfo
---@return boolean recovered it is healthy, and has changed
local function put_instance(db, id, role, node, info)
  if info and state.nodes.is_silent(node) then
    info = tables.merge(info, { Healthy = false, HealthDescription = "the node is out of reach" })
  end
  local key, packed = keys.csi_instances(id, role, node.ID), info and Info:pack(info)
  if packed == db:get(key) then
    return false
  end
  local plugin = edit(db, id)
  if not (info and packed) then
    db:delete(key)
    return false
  end
  db:put(key, packed)
  if info.Provider ~= "" then
    plugin.Provider, plugin.Version = info.Provider, info.ProviderVersion
  end
  -- Many plugins say that they have a controller, and work without one. So one is required once it has run.
  if role == "controller" and info.Healthy then
    plugin.ControllerRequired, plugin.Controller = info.RequiresControllerPlugin, info.ControllerInfo
  end
  return info.Healthy
end

--- Takes in the plugins that a node lists. A node that is being removed is given as its ID alone.
---@param db server.Db
---@param node table
function csi_plugins.take_listing(db, node)
  local known, recovered = tables.set(tables.map(db:scan(keys.csi_plugins()), keys.last_part)), false
  for role, field in tables.sorted(LISTINGS) do
    local listed = node[field] or {}
    for id in tables.sorted(tables.merge(known, listed)) do
      local info = listed[id] and (role == "controller" or listed[id].NodeInfo) and listed[id] or nil
      recovered = not problems.with_name("plugin ID", id) and put_instance(db, id, role, node, info)
        or recovered
    end
  end
  if recovered then
    state.evals.unblock(db)
    state.nodes.evaluate_system_jobs(db, node)
  end
end

--- Takes in a new version of a job.
---@param db server.Db
---@param head table
---@param groups table[]? its GroupOutlines; none if it is purged
function csi_plugins.take_job(db, head, groups)
  local key, running = keys.csi_jobs(head.Namespace, head.ID), {}
  for _, group in ipairs(not head.Stop and groups or {}) do
    for _, task in ipairs(group.Tasks or {}) do
      local config = task.CSIPluginConfig
      running[#running + 1] = config
        and { PluginID = config.ID, Type = config.Type, Group = group.Name, Count = group.Count }
    end
  end
  local old = db:get_as(key, "CSIPluginRunner")
  for _, group in ipairs(tables.extend(old and old.Groups or {}, running)) do
    edit(db, group.PluginID)
  end
  if running[1] then
    db:put(
      key,
      Runner:pack({
        Namespace = head.Namespace,
        ID = head.ID,
        System = head.Type == "system",
        Groups = running,
      })
    )
  elseif old then
    db:delete(key)
  end
end

--- Whether an allocation runs a plugin.
---@param db server.Db
---@param alloc table
---@return boolean
function csi_plugins.is_run_by(db, alloc)
  local job = db:get_as(keys.csi_jobs(alloc.Namespace, alloc.JobID), "CSIPluginRunner")
  return job ~= nil and tables.find(job.Groups, "Group", alloc.TaskGroup) ~= nil
end

--- The node whose controller is to be asked. It is the same for as long as it is healthy, so that it sees
--- the calls about a volume in their order.
---@param db server.Db
---@param id string
---@return string? node
function csi_plugins.controller_node(db, id)
  for node, info in tables.sorted(csi_plugins.instances(db, id, "controller")) do
    if info.Healthy then
      return node
    end
  end
end

--- A phase of garbage collection: removes the plugins that have no job, no instance and no volume.
---@param db server.Db
---@param from string?
---@param force boolean
---@return string? next
function csi_plugins.collect(db, from, force)
  local found, values = db:scan(keys.csi_plugins(), from, MOST_COLLECTED + 1)
  for position = 1, math.min(#found, MOST_COLLECTED) do
    local plugin = assert(Stored:unpack(values[position]))
    local used = next(csi_plugins.add_expected(db, plugin).ControllerJobs)
      or next(plugin.NodeJobs)
      or db:has_any(keys.csi_instances(plugin.ID))
      or db:has_any(keys.csi_plugin_volumes(plugin.ID))
    if not used and (force or db.now - plugin.ModifyTime > db.settings.gc.csi_plugin) then
      db:delete(found[position])
    end
  end
  return found[MOST_COLLECTED + 1]
end

return csi_plugins
