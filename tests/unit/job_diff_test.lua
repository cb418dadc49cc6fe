local diff = require("jobspec.diff")
local fields = require("jobspec.fields")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")
local test = require("tests.lib.test")
local variants = require("tests.lib.job_variants")

local Job = schema.type("Job")
local FIRST =
  { bool = false, int = 1, uint = 1, duration = 1, string = "a", bytes = "a", any = "a", list = { "a" } }
local SECOND =
  { bool = true, int = 2, uint = 2, duration = 2, string = "b", bytes = "b", any = "b", list = { "b" } }

local function is_stored(field)
  return (field.declared.only or "stored") == "stored"
end

--- A stored record in which every field, at every depth, holds something.
local function full(record)
  local value = {}
  for _, field in ipairs(tables.filter(fields[record], is_stored)) do
    local item = field.record and full(field.record) or FIRST[field.scalar]
    value[field.name] = ({ one = item, list = { item }, map = { key = item } })[field.container]
  end
  return value
end

--- Changes each scalar in turn, and calls `visit` with its path, such as "TaskGroups.Tasks.Env".
local function change_each(record, value, prefix, visit)
  for _, field in ipairs(tables.filter(fields[record], is_stored)) do
    local holder = field.container == "one" and value or value[field.name]
    local key = ({ one = field.name, list = 1, map = "key" })[field.container]
    if field.record then
      change_each(field.record, holder[key], prefix .. field.name .. ".", visit)
    else
      holder[key] = SECOND[field.scalar]
      visit(prefix .. field.name)
      holder[key] = FIRST[field.scalar]
    end
  end
end

local function changed_fields(node, found)
  for _, field in ipairs(node.Fields or {}) do
    found[#found + 1] = field.Type ~= "None" and ("%s: %s > %s"):format(field.Name, field.Old, field.New)
      or nil
  end
  for _, part in ipairs({ "Objects", "TaskGroups", "Tasks" }) do
    for _, inner in ipairs(node[part] or {}) do
      changed_fields(inner, found)
    end
  end
  return found
end

-- The effect of a field is that of the longest path here that leads to it, and otherwise "in-place".
-- G stands for a group, and T for a task.
local EFFECTS = {}
for effect, paths in pairs({
  none = [[
    ID DispatchIdempotencyToken Payload NomadTokenID Status StatusDescription Stable Version SubmitTime
    CreateIndex ModifyIndex JobModifyIndex VersionTag G.Scaling.ID G.Scaling.Target G.Scaling.CreateIndex
    G.Scaling.ModifyIndex T.ScalingPolicies.ID T.ScalingPolicies.Target T.ScalingPolicies.CreateIndex
    T.ScalingPolicies.ModifyIndex]],
  destructive = [[
    G.Name G.Volumes G.EphemeralDisk G.Networks G.Consul G.Services.Connect G.RestartPolicy.RenderTemplates
    T.Name T.Driver T.User T.Config T.Env T.Meta T.Resources T.Artifacts T.Templates T.Vault T.Consul T.Secrets
    T.VolumeMounts T.CSIPluginConfig T.Identity T.Identities T.Services.Connect T.LogConfig.Disabled
    T.RestartPolicy.RenderTemplates]],
  ["in-place"] = [[
    G.Networks.CIDR G.Networks.IP T.Resources.IOPS T.Resources.Networks.CIDR T.Resources.Networks.IP]],
}) do
  for path in paths:gmatch("%S+") do
    EFFECTS[path] = effect
  end
end
for _, owner in ipairs({ "G", "T" }) do
  for path in ("SidecarService.Tags SidecarService.Meta SidecarTask.Resources.IOPS"):gmatch("%S+") do
    EFFECTS[owner .. ".Services.Connect." .. path] = "in-place"
  end
  EFFECTS[owner .. ".Services.Connect.SidecarTask.Resources.Networks.CIDR"] = "in-place"
  EFFECTS[owner .. ".Services.Connect.SidecarTask.Resources.Networks.IP"] = "in-place"
end

local function expected_effect(path)
  path = path:gsub("^TaskGroups%.Tasks", "T"):gsub("^TaskGroups", "G")
  while path and not EFFECTS[path] do
    path = path:match("^(.*)%.")
  end
  return EFFECTS[path] or "in-place"
end

local function stored(name, change)
  local spec = variants.load(name)
  if change then
    change(spec, spec.TaskGroups[1], spec.TaskGroups[1].Tasks[1])
  end
  return (assert(require("jobspec.admission").run(require("jobspec.canonical")(spec))))
end

test.case("a change to any one field shows in the diff, and has its effect", function()
  local old, new, count = full("Job"), full("Job"), 0
  change_each("Job", new, "", function(path)
    local effect = expected_effect(path)
    count = count + 1
    test.equal(diff.group_effect(old, new, "a"), effect, path)
    test.equal(diff.changed(old, new), effect ~= "none", path)
    -- A job's own update block shows in its groups, which inherit it.
    local shown = effect ~= "none" and not path:find("^Update%.")
    test.equal(changed_fields(diff.jobs(old, new), {})[1] ~= nil, shown, path)
  end)
  assert(count > 600, count)
end)

test.case("meta replaces the tasks that see the change, and only those", function()
  local function with_meta(job_value, task_value)
    return stored("running", function(job, group)
      job.Meta = { key = job_value }
      for _, task in ipairs(group.Tasks) do
        task.Meta = { key = task_value }
      end
    end)
  end
  test.equal(diff.group_effect(with_meta("1"), with_meta("2"), "app"), "destructive")
  test.equal(diff.group_effect(with_meta("1", "own"), with_meta("2", "own"), "app"), "in-place")
end)

test.case("a job is unchanged after storing, and after being submitted again as it is stored", function()
  for name in ("service batch system mesh gateway running"):gmatch("%a+") do
    local job = stored(name)
    local spec = schema.type("JobSpec"):from_json(Job:to_json(job), "sparse")
    local again = assert(require("jobspec.admission").run(require("jobspec.canonical")(spec)), name)
    test.equal(changed_fields(diff.jobs(Job:unpack(Job:pack(job)), again), {}), {}, name)
    test.equal(diff.changed(job, again), false, name)
  end
end)

test.case("null and empty are the same", function()
  local old, new = stored("running"), stored("running")
  local task = new.TaskGroups[1].Tasks[1]
  new.Constraints, task.Meta, task.Artifacts, task.Actions[1].Args = {}, {}, {}, json.array()
  test.equal({ diff.changed(old, new), diff.jobs(old, new, true).Type }, { false, "None" })
end)

test.case("the order of tasks and ports replaces nothing, and that of arguments does", function()
  local function arranged(reverse)
    return stored("running", function(_, group)
      local first, second = reverse and 2 or 1, reverse and 1 or 2
      group.Tasks = { group.Tasks[first], group.Tasks[second] }
      group.Networks[1].DynamicPorts = { [first] = { Label = "a" }, [second] = { Label = "http" } }
    end)
  end
  test.equal(diff.group_effect(arranged(false), arranged(true), "app"), "in-place")
  local old, new = stored("running"), stored("running")
  old.TaskGroups[1].Tasks[1].Config.args, new.TaskGroups[1].Tasks[1].Config.args = { "a", "b" }, { "b", "a" }
  test.equal(diff.group_effect(old, new, "app"), "destructive")
end)

test.case("a plan shows volumes and mounts, and says what each change forces", function()
  local new = stored("service", function(_, group, task)
    group.Count, group.Volumes.cache.Source = 4, "warm"
    task.VolumeMounts[1].Destination = "/srv"
    group.Tasks[2].KillTimeout = 1000000000
  end)
  local plan = diff.plan(stored("service"), new, { front = { Place = 1, DestructiveUpdate = 3, Stop = 0 } })
  test.equal(changed_fields(plan, {}), {
    "Count: 3 > 4",
    "Source: cache > warm",
    "KillTimeout: 5000000000 > 1000000000",
    "Destination: /data > /srv",
  })
  local text = require("cmd.lib.format").printable(require("cmd.lib.views.diff")(plan))
  test.contains(text, '+/- Task Group: "front" (1 create, 3 create/destroy update)')
  test.contains(text, '+/- Count: "3" => "4" (forces create)')
  test.contains(text, '+/- Task: "prepare" (forces in-place update)')
  test.contains(text, '+/- Task: "server" (forces create/destroy update)')
end)

return test.run()
