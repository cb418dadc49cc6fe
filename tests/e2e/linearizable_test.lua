--- Check-and-set writers and readers on every server, while servers are killed, paused and cut off.
--- SEED chooses the faults, and ROUNDS how often each kind strikes.
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local faults = require("tests.lib.faults")
local history = require("tests.lib.history")
local json = require("json")
local servers = require("tests.lib.servers")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local SEED, ROUNDS = tonumber(os.getenv("SEED") or "1"), tonumber(os.getenv("ROUNDS") or "1")
local JOBS, FIRST = { "red", "green" }, "first"
local PATIENCE, PAUSE = duration.SECOND, 10 * duration.MILLISECOND

--- The callers of one case, and what they have seen of each job.
local Callers = {}
Callers.__index = Callers

local function register(id, value, index)
  local body = servers.idle_job(id)
  body.Job.Meta, body.EnforceIndex, body.JobModifyIndex = { value = value }, true, index
  return json.encode(body)
end

--- Returns the status and body; nothing if no answer came in time.
local function ask(server, ...)
  local request = { ... }
  local _, response = async.timeout(PATIENCE, function()
    return server.link:request(request[1], request[2], nil, request[3])
  end)
  return response and response.status, response and response.body
end

function Callers:read(server, id)
  local began = sys.steady()
  local status, body = ask(server, "GET", "/v1/job/" .. id .. self.query)
  if status == 200 or status == 404 then
    local job = status == 200 and json.decode(body) or { Meta = { value = "nothing" } }
    table.insert(self.seen[id], { began = began, ended = sys.steady(), read = job.Meta.value })
    return job
  end
end

function Callers:write(server, job)
  self.sent = self.sent + 1
  local write = { began = sys.steady(), from = job.Meta.value, to = "value" .. self.sent }
  local status, body = ask(server, "PUT", "/v1/jobs", register(job.ID, write.to, job.JobModifyIndex))
  write.ended = sys.steady()
  write.outcome = status == 200 and "ok"
    or status and body:find("Enforcing job modify index") and "conflict"
    or body == "No cluster leader" and "failed"
    or "unknown"
  self.outcomes[write.outcome] = self.outcomes[write.outcome] + 1
  table.insert(self.seen[job.ID], write)
end

--- Each server has its own callers, so that one that hangs does not hold up those of the others.
function Callers.start(all, query)
  local self = setmetatable({ all = all, query = query or "", seen = {}, tasks = {}, sent = 0 }, Callers)
  self.outcomes = { ok = 0, conflict = 0, failed = 0, unknown = 0 }
  for _, id in ipairs(JOBS) do
    self.seen[id] = {}
    all[1]:put("/v1/jobs", register(id, FIRST, 0))
    for _, server in ipairs(all) do
      test.wait_for("the job on " .. server.name, function()
        return server:get("/v1/job/" .. id .. "?stale")
      end)
      for _, writes in ipairs({ true, false }) do
        self.tasks[#self.tasks + 1] = async.spawn(function()
          while not self.stopping do
            local job = self:read(server, id)
            if job and job.ID and writes then
              self:write(server, job)
            end
            async.sleep(math.random(2 * PAUSE))
          end
        end)
      end
    end
  end
  test.cleanup(function()
    self.stopping = true
  end)
  return self
end

function Callers:wait_writes(count)
  local goal = self.outcomes.ok + count
  test.wait_for("writes to succeed", function()
    return self.outcomes.ok >= goal
  end, 60)
end

--- Stops the callers, and judges what they saw.
function Callers:verdict()
  self.stopping, self.query = true, ""
  tables.map(self.tasks, self.tasks[1].join)
  for _, id in ipairs(JOBS) do
    test.wait_for("a last read", function()
      return self:read(self.all[1], id)
    end)
    local ok, problem = history.check(self.seen[id], FIRST)
    if not ok then
      return nil, ("job %s: %s"):format(id, problem)
    end
  end
  return true
end

local function signal_all(victims, signal)
  for _, victim in ipairs(victims) do
    victim:signal(signal)
  end
end

--- Each strikes a minority that includes the leader, and returns what undoes that.
local FAULTS = {
  kill = function(victims)
    tables.map(victims, victims[1].kill)
    return function()
      tables.map(victims, victims[1].start)
    end
  end,
  pause = function(victims)
    signal_all(victims, "SIGSTOP")
    return function()
      signal_all(victims, "SIGCONT")
    end
  end,
  cut = function(victims, rest)
    faults.cut(victims, rest)
    return faults.heal
  end,
  deafen = function(victims, rest)
    faults.cut(rest, victims, true)
    return faults.heal
  end,
  cut_one_link = function(victims, rest)
    faults.cut({ victims[1] }, { rest[1] })
    return faults.heal
  end,
  hand_over = function(victims, rest)
    ask(victims[1], "PUT", ("/v1/operator/raft/transfer-leadership?address=%s:4647"):format(rest[1].ip))
    return function() end
  end,
  kill_all = function(victims, rest)
    local all = tables.extend(tables.extend({}, victims), rest)
    signal_all(all, "SIGKILL")
    tables.map(all, all[1].kill)
    tables.map(rest, rest[1].start)
    return function()
      tables.map(victims, victims[1].start)
    end
  end,
}

local function shuffled(list)
  for position = #list, 2, -1 do
    local other = math.random(position)
    list[position], list[other] = list[other], list[position]
  end
  return list
end

for _, count in ipairs({ 3, 5 }) do
  test.case(("the history of %d servers under faults is linearizable"):format(count), function()
    cluster.only_drover("it compares states through a route that Nomad lacks")
    math.randomseed(SEED)
    local plan = {}
    for _ = 1, ROUNDS do
      tables.extend(plan, shuffled(tables.keys(FAULTS)))
    end
    local all = faults.servers(count)
    local callers = Callers.start(all)
    for _, name in ipairs(plan) do
      callers:wait_writes(30)
      local victims = { cluster.leader(all) }
      local rest = shuffled(servers.without(all, victims[1]))
      while #victims < count // 2 do
        victims[#victims + 1] = table.remove(rest)
      end
      local undo = FAULTS[name](victims, rest)
      callers:wait_writes(60)
      undo()
    end
    callers:wait_writes(30)
    assert(callers:verdict())
    assert(callers.outcomes.conflict > 0 and callers.outcomes.unknown > 0, test.show(callers.outcomes))
    servers.wait_identical(all)
  end, 120 * ROUNDS)
end

test.case("stale reads from a server that is cut off are caught", function()
  cluster.only_drover("Nomad can accept two registrations with the same EnforceIndex, which is caught first")
  local all = faults.servers(3)
  local callers = Callers.start(all, "?stale")
  local follower = servers.without(all, cluster.leader(all))[1]
  callers:wait_writes(10)
  faults.cut({ follower }, servers.without(all, follower))
  callers:wait_writes(30)
  faults.heal()
  test.fails("there is no moment", callers:verdict())
end)

return test.run()
