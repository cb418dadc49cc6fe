--- From the exec of `agent -dev` until a task has run, and what that agent then holds.
local measure = require("tests.bench.measure")
local tasks = require("tests.bench.tasks")

local ROUNDS = 5

return {
  figures = {
    { key = "ms", label = "Cold start: until a task has run", unit = "ms", target = 15 },
    { key = "pss", label = "Cold start: that agent, idle, PSS", unit = "MiB", target = 6 },
    { key = "rss", label = "Cold start: that agent, idle, RSS", unit = "MiB" },
  },
  run = function(subject)
    local memory
    local ms = measure.median(ROUNDS, function(round)
      local agent <close> = subject:agent("dev")
      local job = tasks.job(agent, "first", "batch", 1)
      agent:start():poll("it took a job", function()
        return agent:submit(job.body)
      end)
      job:wait_until_started()
      local took = measure.ms_since(agent.started)
      job:verify()
      memory = round == ROUNDS and measure.idle_memory(agent)
      return took
    end)
    return { ms = ms, pss = memory.pss, rss = memory.rss }
  end,
}
