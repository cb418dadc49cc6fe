--- Finds the one object that a prefix names, or fails the command with a list of those that it could name.
--- Each function returns the object as lists show it, and moves the client into the object's namespace.
local tables = require("util.tables")

local resolve = {}

local FORBIDDEN = 403
local KINDS = { periodic = "Periodic", parameterized = "ParameterizedJob" }

---@param cli cmd.Session
---@param found table
---@return table found
local function enter(cli, found)
  cli.client.namespace = found.Namespace or cli.client.namespace
  return found
end

--- A job whose whole ID is the prefix wins over longer ones.
---@param cli cmd.Session
---@param prefix string
---@param kind "periodic"|"parameterized"? only jobs of this kind are looked at
---@return table
function resolve.job(cli, prefix, kind)
  if prefix == "" then
    cli:misuse("The job's ID is empty")
  end
  local jobs, problem, status = cli.client.Job.List({ Prefix = prefix })
  if status == FORBIDDEN then
    -- A token may be allowed to use a job and not to list any.
    return { ID = prefix, Namespace = cli.client.namespace }
  end
  jobs = cli:must(('Error querying job prefix "%s"'):format(prefix), jobs, problem)
  jobs = tables.filter(jobs, function(job)
    return not kind or job[KINDS[kind]]
  end)
  local exact = tables.filter(jobs, function(job)
    return job.ID == prefix
  end)
  jobs = exact[1] and exact or jobs
  if not jobs[1] then
    cli:fail('No %sjob(s) with prefix or ID "%s" found', kind and kind .. " " or "", prefix)
  elseif jobs[2] then
    cli:fail('Prefix "%s" matched multiple jobs\n\n%s', prefix, require("cmd.lib.views.job").list(cli, jobs))
  end
  return enter(cli, jobs[1])
end

---@param noun string
---@param method string that lists them
---@param list fun(cli: cmd.Session, matches: table[]): string
---@return fun(cli: cmd.Session, prefix: string): table
local function by_uuid(noun, method, list)
  return function(cli, prefix)
    local digits = prefix:gsub("-", "")
    if #digits < 2 then
      cli:fail("Identifier must contain at least two characters.")
    end
    -- Nomad looks up whole bytes only.
    local request = { Prefix = #digits % 2 == 0 and prefix or prefix:match("^(.*)[^-]") }
    local candidates = not digits:find("%X")
      and cli:must("Error querying " .. noun, cli.client:call(method, request))
    local matches = tables.filter(candidates or {}, function(candidate)
      return candidate.ID:sub(1, #prefix) == prefix:lower()
    end)
    if not matches[1] then
      cli:fail('No %s(s) with prefix or id "%s" found', noun, prefix)
    elseif matches[2] then
      cli:fail("Prefix matched multiple %ss\n\n%s", noun:gsub("y$", "ie"), list(cli, matches))
    end
    return enter(cli, matches[1])
  end
end

resolve.alloc = by_uuid("allocation", "Alloc.List", function(cli, allocs)
  return require("cmd.lib.views.alloc").list(cli, allocs)
end)

resolve.eval = by_uuid("evaluation", "Eval.List", function(cli, evals)
  return require("cmd.lib.views.eval").list(cli, evals)
end)

resolve.deployment = by_uuid("deployment", "Deployment.List", function(cli, deployments)
  return require("cmd.lib.views.deployment").list(cli, deployments)
end)

resolve.node = by_uuid("node", "Node.List", function(cli, nodes)
  return require("cmd.lib.format").table(nodes, {
    cli:id_column("ID", "ID"),
    { "Node Pool", "NodePool" },
    { "DC", "Datacenter" },
    { "Name", "Name" },
    { "Class", "NodeClass" },
    { "Drain", "Drain" },
    { "Eligibility", "SchedulingEligibility" },
    { "Status", "Status" },
  })
end)

resolve.scaling_policy = by_uuid("scaling policy", "Scaling.ListPolicies", function(cli, policies)
  return require("cmd.lib.views.scaling").policies(cli, policies)
end)

resolve.volume_claim = by_uuid("claim", "TaskGroupHostVolumeClaim.List", function(cli, claims)
  return require("cmd.volume.lib.host").claims(cli, claims)
end)

resolve.recommendation = by_uuid("recommendation", "Recommendation.ListRecommendations", function(cli, found)
  return require("cmd.lib.views.scaling").recommendations(cli, found)
end)

---@param cli cmd.Session
---@param prefixes string[]
---@return string[] ids
function resolve.recommendation_ids(cli, prefixes)
  local namespace = cli.client.namespace
  return tables.map(prefixes, function(prefix)
    cli.client.namespace = namespace
    return resolve.recommendation(cli, prefix).ID
  end)
end

--- As with jobs, a whole name wins over longer ones.
---@param noun string
---@param method string
---@return fun(cli: cmd.Session, prefix: string): table
local function by_name(noun, method)
  return function(cli, prefix)
    local matches = cli:must("Error retrieving " .. noun, cli.client:call(method, { Prefix = prefix }))
    local found = tables.find(matches, "Name", prefix) or not matches[2] and matches[1]
    if not matches[1] then
      cli:fail('No %s with prefix "%s" found', noun, prefix)
    elseif not found then
      cli:fail("Prefix matched multiple %ss\n\n%s", noun, require("cmd.lib.views.named").list(matches))
    end
    return found --[[@as table]]
  end
end

resolve.namespace = by_name("namespace", "Namespace.ListNamespaces")
resolve.node_pool = by_name("node pool", "NodePool.List")
resolve.quota = by_name("quota", "Quota.ListQuotaSpecs")

---@param cli cmd.Session
---@param prefix string
---@return string id of a CSI plugin
function resolve.plugin(cli, prefix)
  local matches, problem, status = cli.client.CSIPlugin.List({ Prefix = prefix })
  if status == FORBIDDEN and prefix ~= "" then
    return prefix
  end
  matches = tables.filter(cli:must("Error listing plugins", matches, problem), function(plugin)
    return plugin.ID:sub(1, #prefix) == prefix
  end)
  if not matches[1] then
    cli:fail('No plugins with prefix or ID "%s" found', prefix)
  elseif matches[2] and not tables.find(matches, "ID", prefix) then
    cli:fail("Prefix matched multiple plugins\n\n%s", require("cmd.lib.views.plugin").list(matches))
  end
  return matches[2] and prefix or matches[1].ID
end

return resolve
