--- Two API loops against one, and two schedulers against one, each on work that is nearly all theirs.
local Servers = require("tests.bench.servers")
local fs = require("core.fs")
local json = require("json")
local measure = require("tests.bench.measure")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")

local SECONDS, LISTED, JOBS, GROUPS, EVALS = 4, 100, 40, 100, 10
local PATH = "/v1/jobs?filter=ID+%3D%3D+%22job-1%22"

local function start(subject, setting)
  local servers = Servers.new(subject, 1)
  assert(fs.write(servers[1].directory .. "/cores.hcl", ("server { %s }"):format(setting)))
  tables.extend(servers[1].args, { "-config", servers[1].directory .. "/cores.hcl" })
  return servers:start(), servers:leader()
end

--- Filtered lists a second.
local function lists(subject, loops, scale)
  local servers <close>, agent = start(subject, "num_api_loops = " .. loops)
  measure.in_parallel(16, LISTED, function(number)
    assert(agent:submit(Servers.job("job-" .. number)))
  end)
  servers:wait_until_evaluated()
  local body = assert(assert(agent.client:open("GET", PATH)):read_all())
  assert(#json.decode(body) == 1, body)
  local length = ("-d%ds"):format(math.ceil(SECONDS * scale))
  local command = { "wrk", "-t1", "-c8", "--timeout", "30s", length, agent.client.address .. PATH }
  local report = assert(process.run(command)).stdout
  assert(not report:find("Non%-2xx") and not report:find("errors"), report)
  return tonumber(report:match("Requests/sec:%s*([%d.]+)"))
end

--- Evaluations a second, of jobs that have much to read and nothing to change.
local function evaluations(subject, schedulers, scale)
  local servers <close>, agent = start(subject, "num_schedulers = " .. schedulers)
  local spec, jobs = json.decode(Servers.job("")).Job, math.ceil(JOBS * scale)
  for number = 1, GROUPS do
    spec.TaskGroups[number] = tables.merge(spec.TaskGroups[1], { Name = "g" .. number, Count = 0 })
  end
  measure.in_parallel(2, jobs, function(number)
    assert(agent:submit(json.encode({ Job = tables.merge(spec, { ID = "job-" .. number, Type = "batch" }) })))
  end)
  servers:wait_until_evaluated()
  local function pause(paused)
    local body = json.encode({ SchedulerAlgorithm = "binpack", PauseEvalBroker = paused })
    assert(assert(agent.client:open("PUT", "/v1/operator/scheduler/configuration", nil, body)):read_all())
  end
  pause(true)
  measure.in_parallel(16, jobs * EVALS, function(number)
    assert(agent.client.Job.Evaluate({ JobID = "job-" .. number % jobs + 1 }))
  end)
  local began = sys.steady()
  pause(false)
  servers:wait_until_evaluated()
  local rate = jobs * EVALS / measure.ms_since(began) * 1000
  local complete = assert(agent.client.Eval.List({ FilterEvalStatus = "complete" }))
  assert(#complete == jobs * (EVALS + 1), "not every evaluation was carried out")
  return rate
end

return {
  alone = true,
  figures = {
    { key = "one_loop", label = "Cores: filtered lists on one API loop", unit = "1/s", higher = true },
    { key = "loops", label = "Cores: two loops, in times that", unit = "x", higher = true, at_least = 1.2 },
    { key = "one_scheduler", label = "Cores: evaluations on one scheduler", unit = "1/s", higher = true },
    {
      key = "schedulers",
      label = "Cores: two schedulers, in times that",
      unit = "x",
      higher = true,
      at_least = 1.2,
    },
  },
  run = function(subject, scale)
    if sys.cpus() < 2 then
      return {}
    end
    local figures = { one_loop = lists(subject, 1, scale) }
    figures.loops = lists(subject, 2, scale) / figures.one_loop
    figures.one_scheduler = evaluations(subject, 1, scale)
    figures.schedulers = evaluations(subject, 2, scale) / figures.one_scheduler
    return figures
  end,
}
