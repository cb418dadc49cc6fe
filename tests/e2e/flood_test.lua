--- Peers that send far more than a server could hold, to a server whose memory is capped. Each case sends
--- half as much again as the cap, or more.
local Channel = require("net.rpc.channel")
local async = require("async")
local capped_server = require("tests.lib.capped")
local cluster = require("tests.lib.cluster")
local net = require("net")
local rpc = require("net.rpc")
local tables = require("util.tables")
local test = require("tests.lib.test")

local MIB = 1 << 20
local PIECE = ("x"):rep(MIB)

local function check_alive(server)
  server:put("/v1/namespace/after", { Name = "after" })
  local session <close> = assert(rpc.dial(server.ip .. ":4647", {}))
  assert(session:call("Status.Leader", "\x80"))
end

--- Opens `count` streams, sends on each a head and most of what it announces, and waits until `least` have ended.
local function hoard(count, least, open, head, megabytes)
  local streams, senders = {}, {}
  for position = 1, count do
    senders[position] = function()
      local stream = assert(open())
      streams[position] = stream
      stream:write(head)
      for _ = 1, megabytes do
        if stream.ended or not stream:write(PIECE) then
          break
        end
      end
    end
  end
  test.cleanup(function()
    for _, stream in pairs(streams) do
      stream:close()
    end
  end)
  async.all(senders)
  return test.wait_for("the refusals", function()
    local ended = tables.filter(streams, function(stream)
      return stream.ended
    end)
    return #ended >= least and ended
  end)
end

local function replies_of(streams)
  return table.concat(tables.map(streams, function(stream)
    return stream:read() or ""
  end))
end

local function dialling(server, port)
  return function()
    return net.dial(server.ip .. ":" .. port)
  end
end

local CALL = Channel.CALLS
  .. "\x82\xadServiceMethod\xacJob.Register\xa3Seq\1"
  .. (">BI4"):pack(0xc6, 60 * MIB)

test.case("RPC: unfinished messages are refused, on one connection or on many", function()
  local server = capped_server()
  local session <close> = assert(rpc.dial(server.ip .. ":4647", {}))
  local refused = hoard(40, 32, function()
    return session.mux:open()
  end, CALL, 16)
  test.contains(replies_of(refused), "overloaded with large calls")
  assert(session:call("Status.Leader", "\x80"))
  hoard(40, 32, dialling(server, 4647), CALL, 16)
  check_alive(server)
end)

test.case("RPC: what is sent behind calls that wait counts too", function()
  local server = capped_server()
  local session <close> = assert(rpc.dial(server.ip .. ":4647", {}))
  local waiting = Channel.CALLS
    .. "\x82\xadServiceMethod\xa8Job.List\xa3Seq\1\x81\xadMinQueryIndex\xce\0\1\0\0"
  hoard(2600, 2000, function()
    return session.mux:open()
  end, waiting .. PIECE:sub(1, 250000), 0)
  check_alive(server)
end)

test.case("HTTP: unfinished bodies are refused, and so are deep nesting and endless headers", function()
  local server = capped_server()
  local refused = hoard(
    44,
    35,
    dialling(server, 4646),
    ("PUT /v1/jobs HTTP/1.1\r\nContent-Length: %d\r\n\r\n"):format(16 * MIB),
    15
  )
  test.contains(replies_of(refused), "429")
  for _, connection in ipairs(hoard(4, 4, dialling(server, 4646), "GET / HTTP/1.1\r\nA: ", 1)) do
    test.contains(connection:read(), "headers exceed")
  end
  test.contains(server:http("PUT", "/v1/jobs", '{"Job":{"Unknown":' .. ("["):rep(60000)).body, "nested")
  check_alive(server)
end)

test.case("gossip: a crowd of connections that each send a large message is turned away", function()
  local server = capped_server()
  hoard(600, 600, dialling(server, 4648), "\1" .. ("c"):rep(16) .. (">I4"):pack(MIB) .. PIECE:sub(2), 0)
  test.contains(server:log(), "too many connections are open")
  check_alive(server)
end)

test.case("DNS: connections beyond the limit are closed at once", function()
  local server =
    capped_server(('dns {\nenabled = true\naddress = "%s"\nport = 4653\n}'):format(cluster.next_ip()))
  local began = require("core.sys").steady()
  local refused = hoard(300, 44, dialling(server, 4653), "\xff\xff" .. PIECE:sub(1, 65000), 0)
  local took = require("core.sys").steady() - began
  assert(#refused == 44 or took > 10 * require("util.duration").SECOND, #refused .. " were closed")
  check_alive(server)
end)

return test.run()
