--- From submitting a raw_exec job until its processes run, on an agent that syncs to the disk, and
--- what each idle task costs.
local measure = require("tests.bench.measure")
local sys = require("core.sys")
local tasks = require("tests.bench.tasks")

local ROUNDS, COPIES = 15, 30

local function time_start(job)
  local began = sys.steady()
  assert(job.agent:submit(job.body))
  job:wait_until_started()
  local took = measure.ms_since(began)
  job:verify()
  return took
end

return {
  figures = {
    { key = "one", label = "Start: one task", unit = "ms", target = 4 },
    { key = "many", label = ("Start: %d copies at once"):format(COPIES), unit = "ms", target = 8 },
    { key = "each", label = "Start: overhead of an idle task, PSS", unit = "MiB", target = 150 },
  },
  run = function(subject)
    local agent <close> = subject:agent("both"):start()
    agent:wait_until_ready()
    local one = measure.median(ROUNDS, function(round)
      return time_start(tasks.job(agent, "one-" .. round, "batch", 1))
    end)
    local before = measure.idle_memory(agent)
    local many = time_start(tasks.job(agent, "many", "service", COPIES))
    return { one = one, many = many, each = (measure.idle_memory(agent).pss - before.pss) / COPIES }
  end,
}
