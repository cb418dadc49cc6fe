--- The processor time of an idle agent, a server and a client, without and with 10,000 dynamic host volumes.
local async = require("async")
local duration = require("util.duration")
local measure = require("tests.bench.measure")
local sys = require("core.sys")
local tables = require("util.tables")

local VOLUMES, AT_ONCE, IDLE_SECONDS = 10000, 32, 30

--- As a percentage of one core.
local function idle_cpu(agent, seconds)
  measure.idle_memory(agent)
  local before = measure.cpu(agent)
  async.sleep(seconds * duration.SECOND)
  return (measure.cpu(agent) - before) / seconds * 100
end

return {
  figures = {
    { key = "rate", label = "Idle volumes: made ready", unit = "1/s", higher = true },
    { key = "before", label = "Idle volumes: processor without them", unit = "%" },
    { key = "after", label = "Idle volumes: processor with them", unit = "%" },
    { key = "pss", label = "Idle volumes: the agent, PSS", unit = "MiB" },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("both"):start()
    agent:wait_until_ready()
    local count, seconds = math.ceil(VOLUMES * scale), math.ceil(IDLE_SECONDS * math.min(scale, 1))
    local before, began = idle_cpu(agent, seconds), sys.steady()
    measure.in_parallel(AT_ONCE, count, function(number)
      assert(agent.client.HostVolume.Create({ Volume = { Name = "v" .. number, PluginID = "mkdir" } }))
    end)
    local index = 0
    repeat
      local listed, meta = assert(agent.client.HostVolume.List({ MinQueryIndex = index }))
      assert(meta.Index > index and #listed == count, "the volumes do not become ready")
      index = meta.Index
    until not tables.find(listed, "State", "pending")
    local rate = count / measure.ms_since(began) * 1000
    return { rate = rate, before = before, after = idle_cpu(agent, seconds), pss = measure.memory(agent).pss }
  end,
}
