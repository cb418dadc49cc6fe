--- `place` with 10,000 nodes and 1,000,000 allocations. Nomad would need some 26 GiB for it.
local async = require("async")
local copies = require("tests.bench.copies")
local duration = require("util.duration")
local measure = require("tests.bench.measure")
local usage = require("tests.bench.usage")

local NODES, JOBS, COPIES = 10000, 10000, 100
local SAMPLE_PAUSE = 100 * duration.MILLISECOND

return {
  alone = true,
  on_request = true,
  figures = {
    { key = "seconds", label = "Million: until all are placed", unit = "s", at_most = 120 },
    { key = "rate", label = "Million: placements", unit = "1/s", higher = true },
    { key = "cpu", label = "Million: the server's CPU for each", unit = "us" },
    { key = "peak", label = "Million: anonymous memory at its peak", unit = "MiB", at_most = 488 },
    { key = "disk", label = "Million: on the disk", unit = "MiB" },
    { key = "restart", label = "Million: kill -9 to a consistent read", unit = "ms", at_most = 1000 },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local nodes <close> = copies.plain_fleet(math.ceil(NODES * scale))
    local jobs, result, cpu = math.ceil(JOBS * scale), { peak = 0 }, measure.cpu(agent)
    async.race(function()
      result.rate = copies.place(agent, 1, jobs, COPIES)
    end, function()
      while true do
        result.peak = math.max(result.peak, usage.anonymous(agent))
        async.sleep(SAMPLE_PAUSE)
      end
    end)
    result.seconds, result.cpu =
      jobs * COPIES / result.rate, (measure.cpu(agent) - cpu) * 1e6 / (jobs * COPIES)
    result.disk = usage.disk(agent)

    nodes:close()
    result.restart =
      copies.restart(agent, assert(agent.client.Alloc.List({ Reverse = true, PerPage = 1 }))[1].ID)
    copies.verify_each(agent, nodes, jobs * COPIES, function() end)
    return result
  end,
}
