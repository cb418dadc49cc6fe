--- Three servers under all the load that they will take. Any election or failed request fails it.
local Servers = require("tests.bench.servers")
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local measure = require("tests.bench.measure")
local sys = require("core.sys")
local tables = require("util.tables")

local WRITERS, READERS, JOBS = 64, 8, 20000
local SAMPLE_PAUSE, COLLECTION_PAUSE = duration.SECOND, 30 * duration.SECOND

local function terms(servers)
  return table.concat(
    tables.map(servers, function(agent)
      local response = assert(agent.client:open("GET", "/v1/agent/self"))
      return require("json").decode(assert(response:read_all())).stats.raft.term
    end),
    " "
  )
end

return {
  on_request = true,
  figures = {
    { key = "writes", label = "Soak: writes", unit = "1/s", higher = true },
    { key = "reads", label = "Soak: reads", unit = "1/s", higher = true },
    { key = "slowest", label = "Soak: the slowest write", unit = "ms" },
    { key = "memory", label = "Soak: the leader's anonymous memory", unit = "MiB" },
    { key = "load", label = "Soak: the machine's mean load", unit = "" },
  },
  run = function(subject, _, seconds)
    local servers <close> = Servers.new(subject, 3)
    local leader, ids, sent, reads, slowest, load = servers:start():leader(), {}, 0, 0, 0, 0
    assert(leader:submit(Servers.job("read")))
    local first_terms, deadline, tasks =
      terms(servers), sys.steady() + math.floor(seconds * duration.SECOND), {}
    local function keep_on(count, step)
      for number = 1, count do
        tasks[#tasks + 1] = function()
          while sys.steady() < deadline do
            step(servers[number % #servers + 1])
          end
        end
      end
    end
    keep_on(WRITERS, function(agent)
      sent = sent + 1
      local slot, began = (sent - 1) % JOBS + 1, sys.steady()
      ids[slot] = "job-" .. slot
      assert(agent:submit(Servers.job(ids[slot], sent)))
      slowest = math.max(slowest, measure.ms_since(began))
    end)
    keep_on(READERS, function(agent)
      reads = reads + 1
      assert(assert(agent.client:open("GET", "/v1/job/read")):read_all())
    end)
    keep_on(1, function(agent)
      async.sleep(math.min(COLLECTION_PAUSE, deadline - sys.steady()))
      assert(assert(agent.client:open("PUT", "/v1/system/gc")):read_all())
    end)
    local samples = 0
    keep_on(1, function()
      async.sleep(SAMPLE_PAUSE)
      samples, load = samples + 1, load + files.read("/proc/loadavg"):match("^%S+")
      local now = terms(servers)
      assert(
        now == first_terms,
        ("there was an election: the terms were %s, and are %s"):format(first_terms, now)
      )
    end)
    async.all(tasks)
    local memory = measure.memory(leader).anonymous
    servers:verify(ids)
    return {
      writes = sent / seconds,
      reads = reads / seconds,
      slowest = slowest,
      memory = memory,
      load = load / samples,
    }
  end,
}
