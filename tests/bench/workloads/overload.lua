--- Far more callers than a server can serve, and what a node's heartbeats and its memory make of that.
local Servers = require("tests.bench.servers")
local async = require("async")
local duration = require("util.duration")
local fleet = require("tests.bench.fleet")
local fs = require("core.fs")
local measure = require("tests.bench.measure")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")

local SECONDS, CONNECTIONS, JOBS = 10, 3000, 3000

--- For wrk. It changes the same jobs again and again, lists them all now and then, and counts the replies.
local SCRIPT = [[
local count, threads = 0, {}
accepted, refused, other = 0, 0, 0
function setup(thread) threads[1] = thread end
function init(args) job, jobs = args[1], tonumber(args[2]) end
function request()
  count = count + 1
  if count % 500 == 0 then return wrk.format("GET", "/v1/jobs") end
  return wrk.format("PUT", "/v1/jobs", nil, (job:gsub("JOB_ID", "job-" .. count % jobs)))
end
function response(status, headers)
  if status == 200 then accepted = accepted + 1
  elseif status == 429 and headers["Retry-After"] then refused = refused + 1
  else other = other + 1 end
end
function done()
  local thread = threads[1]
  print("replies:", thread:get("accepted"), thread:get("refused"), thread:get("other"))
end
]]

return {
  figures = {
    { key = "rate", label = "Overload: requests carried out", unit = "1/s", higher = true },
    { key = "refused", label = "Overload: requests refused with 429", unit = "%" },
    { key = "median", label = "Overload: a heartbeat, median", unit = "ms" },
    { key = "slowest", label = "Overload: a heartbeat, slowest", unit = "ms" },
    { key = "memory", label = "Overload: most anonymous memory", unit = "MiB" },
  },
  run = function(subject, scale)
    sys.raise_file_limit()
    local servers <close> = Servers.new(subject, 1)
    local directory, seconds = servers[1].directory, math.ceil(SECONDS * scale)
    assert(fs.write(directory .. "/limits.hcl", "limits { http_max_conns_per_client = 0 }"))
    assert(fs.write(directory .. "/load.lua", SCRIPT))
    tables.extend(servers[1].args, { "-config", directory .. "/limits.hcl" })
    local agent = servers:start():leader()
    -- It is too small for any of the jobs.
    local nodes <close> = fleet.register(1, function()
      return { cores = 1, memory_mb = 16 }
    end)

    local beats, memory = {}, 0
    local watcher <close> = async.spawn(function()
      while true do
        local began = sys.steady()
        nodes:beat(nodes.members[1])
        table.insert(beats, measure.ms_since(began))
        memory = #beats % 5 == 1 and math.max(memory, measure.memory(agent).anonymous) or memory
        async.sleep(50 * duration.MILLISECOND)
      end
    end)
    local command =
      { "sh", "-c", 'ulimit -Sn "$(ulimit -Hn)"; exec wrk "$@"', "wrk", "-t1", "--timeout", "60s" }
    tables.extend(command, { "-c" .. math.ceil(CONNECTIONS * scale), ("-d%ds"):format(seconds) })
    tables.extend(command, { "-s", directory .. "/load.lua", agent.client.address })
    tables.extend(command, { "--", Servers.job("JOB_ID"), tostring(math.ceil(JOBS * scale)) })
    local report = assert(process.run(command)).stdout
    local so_far = #beats
    agent:poll("the last heartbeat was answered", function()
      assert(not watcher.done, "a heartbeat failed")
      return #beats > so_far
    end)
    local accepted, refused, other = report:match("replies:%s+(%d+)%s+(%d+)%s+(%d+)")
    assert(other == "0" and not report:find("Socket errors"), report)
    local node = agent:poll("it answered again", function()
      return (agent.client.Node.List() or {})[1]
    end)
    assert(node.Status == "ready", "the node was lost")

    table.sort(beats)
    return {
      rate = accepted / seconds,
      refused = 100 * refused / math.max(1, accepted + refused),
      median = beats[(#beats + 1) // 2],
      slowest = beats[#beats],
      memory = memory,
    }
  end,
}
