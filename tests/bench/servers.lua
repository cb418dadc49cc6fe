--- The servers of one cluster, and a load of jobs for them.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local measure = require("tests.bench.measure")
local tables = require("util.tables")

local Servers = {}
Servers.__index = Servers

local JOB = json.encode({
  Job = {
    ID = "%s",
    Meta = { round = "%d" },
    TaskGroups = {
      {
        Name = "g",
        Count = 1,
        Tasks = { { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } } },
      },
    },
  },
})

--- A small service. No node is there to run it, so the scheduler leaves a blocked evaluation.
function Servers.job(id, round)
  return JOB:format(id, round or 0)
end

--- Call `start` on the result.
function Servers.new(subject, count)
  local self = setmetatable({}, Servers)
  for number = 1, count do
    self[number] = subject:agent("server", number, count)
  end
  return self
end

--- Starts those that are not running, and waits until all of them vote.
function Servers:start()
  for _, agent in ipairs(self) do
    if not (agent.child and agent.child:alive()) then
      agent:start()
    end
  end
  for _, agent in ipairs(self) do
    agent:wait_until_ready()
    agent:poll("every server voted", function()
      local raft, problem = agent.client.Operator.RaftGetConfiguration()
      return raft and #raft.Servers == #self and not tables.find(raft.Servers, "Voter", false), problem
    end)
  end
  return self
end

function Servers:leader()
  return self[1]:poll("there was a leader", function()
    return tables.find(self, "ip", (self[1].client.Status.Leader() or ""):match("^[^:]*"))
  end)
end

--- Seconds of processor time that the running servers have used.
function Servers:cpu()
  local seconds = 0
  for _, agent in ipairs(self) do
    seconds = seconds + measure.cpu(agent)
  end
  return seconds
end

function Servers:wait_until_evaluated()
  Servers.drain(self:leader())
end

--- Waits until a leader has no evaluation pending.
function Servers.drain(leader)
  leader:poll("the jobs were evaluated", function()
    async.sleep(100 * duration.MILLISECOND)
    local pending, problem = leader.client.Eval.List({ FilterEvalStatus = "pending", PerPage = 1 })
    return pending and not pending[1], problem
  end)
end

--- Kills them all at once, starts them again, and returns the leader.
function Servers:crash()
  for _, agent in ipairs(self) do
    agent.child:signal("SIGKILL")
  end
  tables.map(self, self[1].kill)
  return self:start():leader()
end

--- Checks that each of the jobs is there after a crash.
function Servers:verify(ids)
  local stored = {}
  for _, job in ipairs(assert(self:crash().client.Job.List())) do
    stored[job.ID] = true
  end
  for _, id in ipairs(ids) do
    assert(stored[id], id .. " was acknowledged, and is lost")
  end
end

function Servers:__close()
  for _, agent in ipairs(self) do
    local _ <close> = agent.child and agent
  end
end

return Servers
