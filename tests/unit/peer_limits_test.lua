--- The limits on time, and those that need many peers, lowered so that a test can reach them.
--- tests/e2e/flood_test.lua tries the limits on memory at their real sizes.
local limits = require("net.limits")
local MILLISECOND = require("util.duration").MILLISECOND
limits.rpc_output, limits.rpc_streams, limits.rpc_streams_per_connection = 4 << 20, 8, 1

local Channel = require("net.rpc.channel")
local Pool = require("gossip")
local async = require("async")
local http_client = require("net.http.client")
local http_server = require("net.http.server")
local net = require("net")
local rpc = require("net.rpc")
local schema = require("schema")
local tables = require("util.tables")
local test = require("tests.lib.test")
local websocket = require("net.http.websocket")
local wire = require("gossip.wire")

require("core.log").configure("off", false, 2)

local function lower(name, value)
  local usual = limits[name]
  limits[name] = value
  test.cleanup(function()
    limits[name] = usual
  end)
end

local function closed_later(thing)
  test.cleanup(function()
    thing:close()
  end)
  return thing
end

local service = { waiting = 0, go_on = async.signal() }

function service.call(name, packed)
  if name == "Wait" then
    service.waiting = service.waiting + 1
    service.go_on:wait()
  end
  return name == "Large" and schema.type("bytes"):pack(("x"):rep(1 << 20)) or packed
end

function service.streaming()
  return function() end
end

local function serve_rpc(most_per_client)
  return "127.0.0.1:" .. closed_later(assert(rpc.listen("127.0.0.1", 0, service, nil, most_per_client))).port
end

local function dial(address)
  return closed_later(assert(net.dial(address)))
end

local function all_of(stream)
  local pieces = {}
  for bytes in stream.read, stream do
    pieces[#pieces + 1] = bytes
  end
  return table.concat(pieces)
end

--- Starts a call, and reads nothing.
local function start_call(session, name, packed)
  local stream = assert(session.mux:open())
  Channel.new(stream):send({ ServiceMethod = name, Seq = 1 }, packed, Channel.CALLS)
  return stream
end

test.case("RPC: a message that stops halfway is refused, and its connection goes on", function()
  local address = serve_rpc()
  local session = closed_later(assert(rpc.dial(address, service)))
  lower("rpc_transfer", 100 * MILLISECOND)
  test.contains(all_of(start_call(session, "Echo", "\x92\1")), "did not arrive in time")
  local silent = dial(address)
  silent:send(Channel.STREAMING)
  test.equal(all_of(silent), "")
  test.equal(session:call("Echo", "\1"), "\1")
end)

test.case("RPC: a plain connection that makes no call is closed", function()
  lower("rpc_idle", 100 * MILLISECOND)
  local connection = dial(serve_rpc())
  Channel.new(connection):send({ ServiceMethod = "Echo", Seq = 1 }, "\xa5hello", Channel.CALLS)
  test.contains(all_of(connection), "hello")
end)

test.case("RPC: a reply that is not read is dropped", function()
  local session = closed_later(assert(rpc.dial(serve_rpc(), service)))
  lower("rpc_transfer", 100 * MILLISECOND)
  local stream = start_call(session, "Large", "\x80")
  test.wait_for("its end", function()
    return stream.ended
  end)
  assert(#all_of(stream) < 1 << 20)
end)

test.case("RPC: unread replies share a budget, and short ones go on", function()
  local session, streams = closed_later(assert(rpc.dial(serve_rpc(), service))), {}
  for position = 1, 10 do
    streams[position] = start_call(session, "Large", "\x80")
  end
  test.wait_for("all but four to be dropped", function()
    return #tables.filter(streams, function(stream)
      return stream.ended
    end) >= 6
  end)
  test.equal(session:call("Echo", "\1"), "\1")
end)

test.case("RPC: one address may have only so many streams, over all its connections", function()
  local address = serve_rpc(2)
  local one, other =
    closed_later(assert(rpc.dial(address, service))), closed_later(assert(rpc.dial(address, service)))
  for _ = 1, 8 do
    start_call(one, "Wait", "\x80")
  end
  test.wait_for("the calls", function()
    return service.waiting == 8
  end)
  test.fails("your address has over 8 streams open", other:call("Echo", "\1"))
  one:close()
  service.go_on:notify()
  test.wait_for("room", function()
    return other:call("Echo", "\1")
  end)
end)

test.case("refusals cannot fill the log", function()
  local lines, logger = {}, {}
  function logger.warn(_, message, _, count)
    lines[#lines + 1] = count and message .. " " .. count or message
  end
  package.loaded["net.complain"] = nil
  local complain = require("net.complain")
  lower("complaint_period", 1000 * MILLISECOND)
  lower("complaints", 2)
  test.wait_for("the next period", function()
    complain(logger, "no")
    complain(logger, "no")
    complain(logger, "no")
    return lines[3]
  end)
  assert(lines[3]:find("^more refusals were not logged %d+$"), lines[3])
end)

test.case(
  "WebSocket: a message that is too long, or in too many pieces, is refused with the cause",
  function()
    local listener = closed_later(assert(http_server.listen("127.0.0.1", 0, function(exchange)
      local socket = assert(websocket.accept(exchange))
      socket:finish(websocket.FAILED, select(2, socket:receive()))
    end)))
    for frames, want in pairs({
      [(">BBI8I4"):pack(0x81, 0xff, 1 << 40, 0)] = "exceeds 1048576 bytes",
      [(">BBI4"):pack(0x01, 0x80, 0):rep(20000)] = "over 16384 fragments",
    }) do
      local response =
        assert(http_client.new("127.0.0.1:" .. listener.port):open("GET", "/", websocket.offer()))
      local socket <close> = assert(websocket.from_response(response))
      socket.connection:send(frames)
      test.fails(want, socket:receive())
    end
  end
)

local function member(name, tags)
  tags = tables.merge({ id = name, region = "global", port = "4647", rpc_addr = "127.0.0.1" }, tags)
  return { Name = name, Addr = "127.0.0.1", Port = 0, Tags = tags, Status = "alive", Incarnation = 1 }
end

--- A free TCP port may be taken for UDP.
local function start_pool(name, tags)
  return closed_later(test.wait_for("a port", function()
    return Pool.start({ me = member(name, tags), ip = "127.0.0.1", port = 0, key = "" })
  end))
end

local function address_of(pool)
  return "127.0.0.1:" .. pool.me.Port
end

test.case("gossip: a pool takes only so many members, each of only so many bytes", function()
  local pool = start_pool("a")
  test.equal(start_pool("huge", { note = ("x"):rep(2000) }):join({ address_of(pool) }), 0)
  lower("gossip_members", 2)
  test.equal(start_pool("b"):join({ address_of(pool) }), 1)
  test.contains(select(2, start_pool("c"):join({ address_of(pool) })), "knows 2 servers, and takes no more")
  pool.roster:merge(member("d"))
  test.equal(tables.keys(pool.roster.members), { "a", "b" })
end)

test.case("gossip: connections and relayed pings are counted, and a long message is not read", function()
  local pool = start_pool("a")
  local greedy = dial(address_of(pool))
  greedy:send("\1" .. ("c"):rep(16) .. (">I4"):pack(1 << 30))
  test.equal(#all_of(greedy), 17)
  test.wait_for("the count to fall", function()
    return not next(pool.visitors)
  end)
  pool.visitors["127.0.0.1"] = limits.gossip_exchanges_per_address
  test.equal(all_of(dial(address_of(pool))), "")
  pool.visitors["127.0.0.1"], pool.visitors[""] = nil, limits.gossip_exchanges
  test.equal(all_of(dial(address_of(pool))), "")

  for _ = 1, 200 do
    pool:receive_packet(wire.encode({}, { Kind = "relay", From = member("b"), Words = { "b" } }, ""))
  end
  test.equal(pool.relays, limits.gossip_relays)
end)

return test.run()
