--- Finds the one object that a prefix names, or fails the command with a list of those that it could name.
--- Each function returns the object as lists show it, and moves the client into the object's namespace.
local tables = require("util.tables")

local resolve = {}

local FORBIDDEN = 403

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
---@return table
function resolve.job(cli, prefix)
  if prefix == "" then
    cli:misuse("The job's ID is empty")
  end
  local jobs, problem, status = cli.client.Job.List({ Prefix = prefix })
  if status == FORBIDDEN then
    -- A token may be allowed to use a job and not to list any.
    return { ID = prefix, Namespace = cli.client.namespace }
  end
  jobs = cli:must(('Error querying job prefix "%s"'):format(prefix), jobs, problem)
  local exact = tables.filter(jobs, function(job)
    return job.ID == prefix
  end)
  jobs = exact[1] and exact or jobs
  if not jobs[1] then
    cli:fail('No job(s) with prefix or ID "%s" found', prefix)
  elseif jobs[2] then
    cli:fail('Prefix "%s" matched multiple jobs\n\n%s', prefix, require("cmd.lib.views.job").list(cli, jobs))
  end
  return enter(cli, jobs[1])
end

---@param noun string
---@param service string
---@param list fun(cli: cmd.Session, matches: table[]): string
---@return fun(cli: cmd.Session, prefix: string): table
local function by_uuid(noun, service, list)
  return function(cli, prefix)
    local digits = prefix:gsub("-", "")
    if #digits < 2 then
      cli:fail("Identifier must contain at least two characters.")
    end
    -- Nomad looks up whole bytes only.
    local request = { Prefix = #digits % 2 == 0 and prefix or prefix:match("^(.*)[^-]") }
    local candidates = not digits:find("%X")
      and cli:must("Error querying " .. noun, cli.client[service].List(request))
    local matches = tables.filter(candidates or {}, function(candidate)
      return candidate.ID:sub(1, #prefix) == prefix:lower()
    end)
    if not matches[1] then
      cli:fail('No %s(s) with prefix or id "%s" found', noun, prefix)
    elseif matches[2] then
      cli:fail("Prefix matched multiple %ss\n\n%s", noun, list(cli, matches))
    end
    return enter(cli, matches[1])
  end
end

resolve.alloc = by_uuid("allocation", "Alloc", function(cli, allocs)
  return require("cmd.lib.views.alloc").list(cli, allocs)
end)

resolve.eval = by_uuid("evaluation", "Eval", function(cli, evals)
  return require("cmd.lib.views.eval").list(cli, evals)
end)

resolve.deployment = by_uuid("deployment", "Deployment", function(cli, deployments)
  return require("cmd.lib.views.deployment").list(cli, deployments)
end)

resolve.node = by_uuid("node", "Node", function(cli, nodes)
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

return resolve
