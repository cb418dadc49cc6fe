--- A signed webhook while nodes report 10,000 changes of allocations a second; then the same events
--- again, as a backlog. Nomad has no sinks.
local async = require("async")
local copies = require("tests.bench.copies")
local duration = require("util.duration")
local measure = require("tests.bench.measure")
local remote = require("api.remote")
local sys = require("core.sys")
local tables = require("util.tables")

local RATE, SECONDS, NODES, JOBS, COPIES = 10000, 5, 100, 20, 100
local PORT, REPORTERS = 18080, 8

--- An endpoint that counts events, and keeps when each index came.
local function listen()
  local inbox = { count = 0, arrivals = {} }
  inbox.listener = assert(require("net.http.server").listen("127.0.0.1", PORT, function(exchange)
    local body, at, last = exchange.body, 0, nil
    assert(body:find('"Gap":null', 1, true) and exchange.headers["x-drover-signature"])
    while true do
      at = body:find('{"Topic":"Allocation"', at + 1, true)
      if not at then
        break
      end
      inbox.count, last = inbox.count + 1, at
    end
    table.insert(inbox.arrivals, { index = tonumber(body:match('"Index":(%d+)', last)), at = sys.steady() })
    exchange:respond(200, "", "")
  end))
  return inbox
end

--- Has the nodes report at a steady rate. Returns how many changes they made, and when each index was written.
local function report(nodes, allocs, total)
  local by_node = {}
  for _, alloc in pairs(allocs) do
    by_node[alloc.NodeID] = tables.extend(by_node[alloc.NodeID] or {}, { alloc.ID })
  end
  local turns, made, written, began = tables.keys(by_node), 0, {}, sys.steady()
  local function work(number)
    local node = turns[number % #turns + 1]
    local due = began + made * duration.SECOND // RATE
    made = made + #by_node[node]
    async.sleep(math.max(due - sys.steady(), 0))
    local request = { Region = "global", AuthToken = tables.find(nodes.members, "id", node).token }
    request.Alloc = tables.map(by_node[node], function(id)
      return { ID = id, NodeID = node, ClientStatus = "running", ClientDescription = "report " .. number }
    end)
    written[assert(remote.call(nodes.session, "Node.UpdateAlloc", request)).Index] = sys.steady()
  end
  measure.in_parallel(REPORTERS, math.ceil(total / #tables.keys(allocs) * #turns), work)
  return made, written, made / measure.ms_since(began) * 1000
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
  figures = {
    { key = "offered", label = "Sink: events made, of 10,000 asked for", unit = "1/s", higher = true },
    { key = "lag", label = "Sink: the longest that one waited", unit = "ms" },
    { key = "backlog", label = "Sink: delivering a backlog", unit = "1/s", higher = true },
  },
  run = function(subject, scale)
    if subject.name ~= "drover" then
      return {}
    end
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local nodes <close> = copies.fleet(math.ceil(NODES * scale))
    local inbox, jobs = listen(), math.ceil(JOBS * scale)
    local _ <close> = async.defer(function()
      inbox.listener:close()
    end)
    copies.place(agent, 1, jobs, COPIES)
    local allocs = copies.verify(agent, nodes, jobs * COPIES)
    local function register(name, from)
      local sink =
        { Name = name, Type = "webhook", URL = "http://127.0.0.1:" .. PORT, Topics = { "Allocation" } }
      return select(2, assert(agent.client.Sink.Register({ Sink = sink, FromIndex = from }))).Index
    end
    local function await(count)
      agent:poll("every event was delivered", function()
        return inbox.count >= count, inbox.count
      end)
      assert(inbox.count == count, "an event was delivered twice")
    end

    -- This one is refused its connections, and so keeps the backlog for the second part.
    local dead = { Name = "dead", Type = "webhook", URL = "http://127.0.0.1:" .. PORT + 1 }
    assert(agent.client.Sink.Register({ Sink = dead }))
    local start = register("live")
    local made, written, offered = report(nodes, allocs, RATE * SECONDS * scale)
    await(made)
    local lag, began = longest_lag(inbox.arrivals, written), sys.steady()
    register("late", start)
    await(2 * made)
    return { offered = offered, lag = lag, backlog = made / measure.ms_since(began) * 1000 }
  end,
}
