--- A signed webhook, beside a sink whose endpoint is dead. It is given a backlog of placements, whose
--- events are large, and then follows 10,000 changes of node pools a second. Nomad has no sinks.
local Servers = require("tests.bench.servers")
local async = require("async")
local copies = require("tests.bench.copies")
local duration = require("util.duration")
local measure = require("tests.bench.measure")
local remote = require("api.remote")
local sys = require("core.sys")
local tables = require("util.tables")

local NODES, JOBS, COPIES = 1000, 100, 100
local RATE, SECONDS, PER_WRITE, WRITERS = 10000, 5, 50, 8
local PORT = 18080

--- An endpoint that counts events, and keeps when each index came.
local function listen()
  local inbox = { count = 0, arrivals = {} }
  inbox.listener = assert(require("net.http.server").listen("127.0.0.1", PORT, function(exchange)
    local body, last = exchange.body, nil
    assert(body:find('"Gap":null', 1, true) and exchange.headers["x-drover-signature"])
    local at = body:find('{"Topic":', 1, true)
    while at do
      inbox.count, last, at = inbox.count + 1, at, body:find('{"Topic":', at + 1, true)
    end
    table.insert(inbox.arrivals, { index = tonumber(body:match('"Index":(%d+)', last)), at = sys.steady() })
    exchange:respond(200, "", "")
  end))
  return inbox
end

--- Writes at a steady rate. Returns when each index was acknowledged, and the events made a second.
local function change_pools(session, writes)
  local written, began = {}, sys.steady()
  measure.in_parallel(WRITERS, writes, function(number)
    async.sleep(math.max(began + number * PER_WRITE * duration.SECOND // RATE - sys.steady(), 0))
    local request = { Region = "global", NodePools = {} }
    for pool = 1, PER_WRITE do
      request.NodePools[pool] = { Name = "pool-" .. pool, Description = "change " .. number }
    end
    local index = assert(remote.call(session, "NodePool.UpsertNodePools", request)).Index
    written[index] = sys.steady()
  end)
  return written, writes * PER_WRITE / measure.ms_since(began) * 1000
end

local function longest_lag(arrivals, written)
  local longest, position = 0, 1
  for index, at in tables.sorted(written) do
    while arrivals[position].index < index do
      position = position + 1
    end
    longest = math.max(longest, arrivals[position].at - at)
  end
  return longest / duration.MILLISECOND
end

return {
  alone = true,
  figures = {
    { key = "backlog", label = "Sink: a backlog of allocations", unit = "1/s", at_least = 10000 },
    { key = "cpu", label = "Sink: the server's CPU for each", unit = "us" },
    { key = "offered", label = "Sink: events made, of 10,000 asked for", unit = "1/s", higher = true },
    { key = "lag", label = "Sink: the longest that one of those waited", unit = "ms" },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local inbox = listen()
    local _ <close> = async.defer(function()
      inbox.listener:close()
    end)
    local function register(name, port, from)
      local sink = { Name = name, Type = "webhook", URL = "http://127.0.0.1:" .. port }
      sink.Topics = { "Allocation", "NodePool" }
      return select(2, assert(agent.client.Sink.Register({ Sink = sink, FromIndex = from }))).Index
    end
    local function await(count)
      agent:poll("every event was delivered", function()
        return inbox.count >= count, inbox.count
      end)
      assert(inbox.count == count, "an event was delivered twice")
    end

    local nodes <close> = copies.fleet(math.ceil(NODES * scale))
    local start, jobs = register("dead", PORT + 1), math.ceil(JOBS * scale)
    copies.place(agent, 1, jobs, COPIES)
    local cpu, began = Servers.cpu({ agent }), sys.steady()
    register("live", PORT, start)
    await(jobs * COPIES)
    local backlog = inbox.count / measure.ms_since(began) * 1000
    cpu = (Servers.cpu({ agent }) - cpu) * 1e6 / inbox.count

    local writes = math.ceil(RATE * SECONDS * scale / PER_WRITE)
    local written, offered = change_pools(nodes.session, writes)
    await(jobs * COPIES + writes * PER_WRITE)
    return { backlog = backlog, cpu = cpu, offered = offered, lag = longest_lag(inbox.arrivals, written) }
  end,
}
