--- From kill -9 of the leader of three until another server acknowledges a write.
local Servers = require("tests.bench.servers")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local ROUNDS = 5

return {
  figures = { { key = "ms", label = "Fail over: until a write", unit = "ms", target = 4 } },
  run = function(subject)
    local servers <close>, ids = Servers.new(subject, 3), {}
    local function write(agent)
      local id = "job-" .. #ids
      agent:poll("a write", function()
        return agent:submit(Servers.job(id))
      end)
      ids[#ids + 1] = id
    end
    local ms = measure.median(ROUNDS, function()
      local leader = servers:start():leader()
      local other = servers[leader == servers[1] and 2 or 1]
      write(other)
      local began = sys.steady()
      leader:kill()
      write(other)
      return measure.ms_since(began)
    end)
    servers:verify(ids)
    return { ms = ms }
  end,
}
