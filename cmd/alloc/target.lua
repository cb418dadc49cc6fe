--- Which allocation, and which of its tasks, a command is about.
local resolve = require("cmd.lib.resolve")
local tables = require("util.tables")

local target = {}

--- For commands that can pick one of a job's allocations.
target.JOB = {
  "job",
  "bool",
  "Take the first argument as a job, and pick one of its allocations, a running one if there is one.",
}
target.GROUP = { "group", "string", "With -job, pick only from this group.", value = "name" }
target.TASK = { "task", "string", "The task. It wins over the argument.", value = "name" }

---@param cli cmd.Session
---@param prefix string
---@return table stub
local function pick_from_job(cli, prefix)
  local job, group = resolve.job(cli, prefix), cli.options.group or ""
  local all = cli.client.Job.Allocations
  local allocs = cli:must("Error fetching allocations", all({ JobID = job.ID }))
  allocs = tables.filter(allocs or {}, function(alloc)
    return group == "" or alloc.TaskGroup == group
  end)
  if #allocs == 0 then
    local what = group == "" and ('job "%s"'):format(job.ID) or ('task group "%s"'):format(group)
    cli:fail("Error fetching allocations: %s doesn't exist or it has no allocations", what)
  end
  local running = tables.filter(allocs, function(alloc)
    return alloc.ClientStatus == "running"
  end)
  allocs = #running > 0 and running or allocs
  return allocs[math.random(#allocs)]
end

--- The list entry of the allocation that an argument names.
---@param cli cmd.Session
---@param word string?
---@return table stub
function target.stub(cli, word)
  if not word then
    cli:misuse(cli.options.job and "A job ID is required" or "An allocation ID is required")
  end
  ---@cast word string
  return cli.options.job and pick_from_job(cli, word) or resolve.alloc(cli, word)
end

---@param cli cmd.Session
---@param word string?
---@return table alloc with its job
function target.allocation(cli, word)
  local stub = target.stub(cli, word)
  local request = { AllocID = stub.ID }
  return (cli:must("Error querying allocation", cli.client.Alloc.GetAlloc(request)))
end

---@param alloc table
---@return table group
function target.group(alloc)
  return alloc.Job and tables.find(alloc.Job.TaskGroups, "Name", alloc.TaskGroup) or { Tasks = {} }
end

---@param alloc table
---@return string[]
function target.task_names(alloc)
  return tables.map(target.group(alloc).Tasks, function(task)
    return task.Name
  end)
end

--- The task that `-task` or else the argument names, or "".
---@param cli cmd.Session
---@param argument string?
---@return string
function target.task(cli, argument)
  return (cli.options.task or "") ~= "" and cli.options.task or argument or ""
end

---@param cli cmd.Session
---@param alloc table
---@param name string
function target.check_task(cli, alloc, name)
  local names = target.task_names(alloc)
  if name ~= "" and not tables.set(names)[name] then
    cli:fail("Could not find task named: %s, found:\n%s", name, table.concat(names, "\n"))
  end
end

return target
