--- What end-to-end tests ask about an allocation's tasks.
local cluster = require("tests.lib.cluster")
local tables = require("util.tables")
local test = require("tests.lib.test")

local probe = {}

--- For a group: a failure is final.
probe.ONCE = cluster.block("restart", "attempts = 0", 'mode = "fail"')
  .. cluster.block("reschedule", "attempts = 0", "unlimited = false")

function probe.state(agent, alloc, task)
  return assert(agent.client.Alloc.GetAlloc({ AllocID = alloc.ID })).TaskStates[task or "t"]
end

--- The types of a task's events, with commas between them.
function probe.events(agent, alloc, task)
  local types = tables.map(probe.state(agent, alloc, task).Events, function(event)
    return event.Type
  end)
  return table.concat(types, ",")
end

function probe.exit_code(agent, alloc, task)
  return tables.find(probe.state(agent, alloc, task).Events, "Type", "Terminated").ExitCode
end

--- Waits until a file in the agent's directory has that many lines, and returns them.
function probe.lines(agent, name, count)
  return test.wait_for(("%d lines in %s"):format(count, name), function()
    local lines = agent:lines(name)
    return assert(#lines == count and lines, table.concat(lines, " "))
  end)
end

function probe.wait_gone(pids)
  test.wait_for("the processes to end", function()
    return #tables.filter(pids, cluster.is_running) == 0
  end)
end

--- Shell that waits until the agent's directory has the file.
function probe.until_exists(name)
  return ("until [ -e $DIR/%s ]; do sleep 0.02; done"):format(name)
end

return probe
