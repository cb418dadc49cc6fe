--- `job status` with ten jobs: each program's own CLI against its own agent.
local measure = require("tests.bench.measure")
local process = require("process")
local sys = require("core.sys")
local tasks = require("tests.bench.tasks")

local JOBS, ROUNDS = 10, 41

return {
  figures = {
    { key = "ms", label = ("CLI: job status with %d jobs"):format(JOBS), unit = "ms", target = 4 },
  },
  run = function(subject)
    local agent <close> = subject:agent("dev"):start()
    agent:wait_until_ready()
    for number = 1, JOBS do
      local job = tasks.job(agent, "job-" .. number, "service", 1)
      assert(agent:submit(job.body))
      job:wait_until_started()
      job:verify()
    end
    local ms = measure.median(ROUNDS, function()
      local began = sys.steady()
      local result = assert(process.run({ subject.program, "job", "status" }))
      local took = measure.ms_since(began)
      local _, listed = result.stdout:gsub("\njob%-%d+ +service +50 +running", "")
      assert(result.code == 0 and listed == JOBS, "job status printed: " .. result.stdout .. result.stderr)
      return took
    end)
    return { ms = ms }
  end,
}
