--- What the tests of several servers share.
local tables = require("util.tables")
local test = require("tests.lib.test")

local servers = {}

--- The body of a request that registers a job with nothing to run.
function servers.idle_job(id)
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
  return { Job = { ID = id, TaskGroups = { { Name = "g", Count = 0, Tasks = { task } } } } }
end

function servers.without(agents, excluded)
  return tables.filter(agents, function(agent)
    return agent ~= excluded
  end)
end

--- Each member's status as `via` sees it, by its agent's name.
function servers.statuses(via)
  local statuses = {}
  for _, member in ipairs(via:get("/v1/agent/members").Members) do
    statuses[member.Name:match("^[^.]*")] = member.Status
  end
  return statuses
end

--- Waits until `via` gives each of the agents the status; with none, until it does not list them.
function servers.wait_members(via, agents, status)
  test.wait_for(("members to be %s for %s"):format(status or "gone", via.name), function()
    local statuses = servers.statuses(via)
    for _, agent in ipairs(agents) do
      assert(statuses[agent.name] == status, ("%s is %s"):format(agent.name, statuses[agent.name]))
    end
    return true
  end, 90)
end

--- Waits until Raft's members, as `via` has them, are exactly the agents.
function servers.wait_peers(via, agents)
  local wanted = tables.set(tables.map(agents, function(agent)
    return agent.ip .. ":4647"
  end))
  test.wait_for(("%d peers on %s"):format(#agents, via.name), function()
    local peers = via:get("/v1/status/peers")
    return assert(
      #peers == #agents and tables.deep_equal(tables.set(peers), wanted),
      table.concat(peers, " ")
    )
  end, 90)
end

--- Waits until drover's servers have applied the same writes, and checks that their states are equal.
function servers.wait_identical(agents)
  local digests = test.wait_for("the servers to reach one index", function()
    local found = tables.map(agents, function(agent)
      return agent:get("/v1/operator/raft/digest")
    end)
    for _, each in ipairs(found) do
      assert(each.Index == found[1].Index, test.show(found))
    end
    return found
  end)
  for position, each in ipairs(digests) do
    test.equal(each, digests[1], "the state of " .. agents[position].name)
  end
end

return servers
