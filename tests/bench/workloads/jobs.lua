--- Registering new jobs over 64 connections, on one server and on three.
local Servers = require("tests.bench.servers")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local JOBS, CONNECTIONS = 6000, 64

--- Returns jobs acknowledged a second, milliseconds of processor time for each, and the share of them
--- that the scheduler had dealt with by then.
local function register(subject, count, jobs)
  local servers <close> = Servers.new(subject, count)
  local leader, ids = servers:start():leader(), {}
  local cpu, began = servers:cpu(), sys.steady()
  measure.in_parallel(CONNECTIONS, jobs, function(number)
    ids[number] = "job-" .. number
    assert(leader:submit(Servers.job(ids[number])))
  end)
  local rate = jobs / measure.ms_since(began) * 1000
  cpu = servers:cpu() - cpu
  local pending = #assert(leader.client.Eval.List({ FilterEvalStatus = "pending" }))
  servers:verify(ids)
  return rate, cpu * 1000 / jobs, 100 - pending * 100 / jobs
end

return {
  figures = {
    { key = "one", label = "New jobs: one server", unit = "1/s", target = 2, higher = true },
    { key = "one_cpu", label = "New jobs: its CPU for each", unit = "ms" },
    { key = "one_done", label = "New jobs: evaluated meanwhile", unit = "%", higher = true },
    { key = "three", label = "New jobs: three servers", unit = "1/s", target = 2, higher = true },
    { key = "three_cpu", label = "New jobs: their CPU for each", unit = "ms" },
    { key = "three_done", label = "New jobs: evaluated meanwhile", unit = "%", higher = true },
  },
  run = function(subject, scale)
    local figures, jobs = {}, math.ceil(JOBS * scale)
    figures.one, figures.one_cpu, figures.one_done = register(subject, 1, jobs)
    figures.three, figures.three_cpu, figures.three_done = register(subject, 3, jobs)
    return figures
  end,
}
