local async = require("async")
local http_client = require("net.http.client")
local http_server = require("net.http.server")
local message = require("net.http.message")
local net = require("net")
local rpc = require("net.rpc")
local schema = require("schema")
local test = require("tests.lib.test")

require("core.log").configure("off", false, 2)
local any = schema.type("any")

local function address_of(listener)
  test.cleanup(function()
    listener:close()
  end)
  return "127.0.0.1:" .. listener.port
end

local function serve_http(options)
  return address_of(assert(http_server.listen("127.0.0.1", 0, function(exchange)
    if exchange.target == "/raise" then
      error("broken")
    elseif exchange.target == "/stream" then
      for piece in ("one two three"):gmatch("%S+") do
        exchange:stream(piece)
      end
    else
      exchange:respond(200, message.header("X-Echo", exchange.body:sub(1, 20)), exchange.body)
    end
  end, options)))
end

--- Sends raw bytes, and returns all that comes back before the connection closes.
local function exchange_raw(address, ...)
  local connection <close> = assert(net.dial(address))
  for _, bytes in ipairs({ ... }) do
    connection:write(bytes)
    async.pause()
  end
  local reply = ""
  for bytes in connection.read, connection do
    reply = reply .. bytes
  end
  return reply
end

test.case("what a peer said before it hung up is read, though a write fails first", function()
  local accepted = async.queue()
  local connection <close> = assert(net.dial(address_of(assert(net.listen("127.0.0.1", 0, function(peer)
    accepted:push(peer)
    async.signal():wait()
  end)))))
  local peer = accepted:pop()
  peer:send("refused")
  peer:close()
  repeat
  until not connection:send("x")
  test.equal(connection:read(), "refused")
  test.fails("broken pipe", connection:read())
end)

test.case("addresses split into host and port", function()
  test.equal({ net.split("[::1]:80") }, { "::1", 80 })
  test.equal({ net.split("::1", 7) }, { "::1", 7 })
  test.equal({ net.split("host", 7) }, { "host", 7 })
  test.fails("not a host and port", net.split("host:99999"))
  test.fails("not a host and port", net.split("host"))
end)

test.case("HTTP carries large bodies and streams, and survives a handler's error", function()
  local client <close> = http_client.new(serve_http())
  local large = ("0123456789"):rep(1000000)
  assert(client:request("PUT", "/", nil, large).body == large)
  test.equal(client:request("GET", "/stream").body, "onetwothree")
  local failed = assert(client:request("GET", "/raise"))
  test.equal(failed.status, 500)
  test.contains(failed.body, "broken")
  test.equal(client:request("PUT", "/", nil, "again").body, "again")
end)

test.case("a user's text cannot start a header", function()
  local client <close> = http_client.new(serve_http())
  local response = assert(client:request("PUT", "/", nil, "a\r\nEvil: yes"))
  test.equal({ response.headers["x-echo"], response.headers.evil }, { "a  Evil: yes" })
end)

test.case("requests may be split anywhere, chunked and pipelined", function()
  local text = "PUT / HTTP/1.1\r\nEmpty:\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
    .. "GET /stream HTTP/1.0\r\n\r\n"
  local address = serve_http()
  for at = 1, #text - 1 do
    local reply = exchange_raw(address, text:sub(1, at), text:sub(at + 1))
    assert(reply:find("\r\n\r\nabcHTTP/1.1 200 .*\r\n\r\nonetwothree$"), reply)
  end
end)

test.case("malformed and oversized requests are refused with the cause", function()
  local address = serve_http()
  for text, want in pairs({
    ["NONSENSE\r\n\r\n"] = "400 .*invalid HTTP method",
    ["GET / HTTP/1.1\r\nA: " .. ("x"):rep(100000)] = "400 .*headers exceed",
    ["PUT / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"] = "400 .*content%-length",
    ["PUT / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"] = "413 .*exceeds",
    ["PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"] = "400 .*chunk size",
  }) do
    local reply = exchange_raw(address, text)
    assert(reply:find(want), reply)
  end
end)

test.case("one address may hold only so many connections", function()
  local address = serve_http({ most_per_client = 1 })
  local first <close>, second = http_client.new(address), http_client.new(address)
  test.equal({ first:request("GET", "/").status, second:request("GET", "/").status }, { 200, 429 })
end)

local service = {}

function service.call(name, packed, _, session)
  if name == "Call.Back" then
    return session:call("Echo", packed)
  end
  assert(name ~= "Raise", "broken")
  return name == "Echo" and packed or nil, name ~= "Echo" and "no such method" or nil
end

function service.streaming(name)
  return name == "Count"
      and function(packed, channel)
        for number = 1, any:unpack(packed) do
          channel:send_frame(tostring(number))
        end
        channel:send_frame(nil, "no more", 404)
      end
    or nil
end

test.case("RPC calls run side by side, in both directions, beyond a stream's window", function()
  local session <close> = assert(rpc.dial(address_of(rpc.listen("127.0.0.1", 0, service)), service))
  local calls = {}
  for number = 1, 20 do
    calls[number] = function()
      local packed = any:pack(tostring(number):rep(500000))
      assert(session:call(number % 2 == 0 and "Echo" or "Call.Back", packed) == packed)
    end
  end
  async.all(calls)
  test.fails("no such method", session:call("Other", "\x80"))
  test.fails("broken", session:call("Raise", "\x80"))
  test.fails("not valid msgpack", session:call("Echo", "\xc1"))
  test.fails("exceeds", session:call("Echo", "\xdd\xff\xff\xff\xff"))
  test.equal(session:call("Echo", "\1"), "\1")
end)

test.case("more calls can wait than one connection has streams", function()
  local CALLS, waiting, all_there = 5000, 0, async.signal()
  local gate = { streaming = service.streaming }
  function gate.call(_, packed)
    waiting = waiting + 1
    if waiting < CALLS then
      all_there:wait()
    else
      all_there:notify()
    end
    return packed
  end
  local session <close> = assert(rpc.dial(address_of(rpc.listen("127.0.0.1", 0, gate)), service))
  local calls = {}
  for number = 1, CALLS do
    calls[number] = function()
      test.equal({ session:call("Wait", any:pack(number)) }, { any:pack(number) })
    end
  end
  async.all(calls)
end)

test.case("a streaming call gives its frames, then its error", function()
  local session <close> = assert(rpc.dial(address_of(rpc.listen("127.0.0.1", 0, service)), service))
  local channel <close> = assert(session:open("Count", any:pack(2)))
  test.equal({ channel:receive_frame(), channel:receive_frame() }, { "1", "2" })
  test.equal({ channel:receive_frame() }, { nil, "no more", 404 })
  test.fails("Unknown rpc method", session:open("Other", "\x80"))
end)

test.case("garbage on the RPC port closes that connection alone", function()
  local address = address_of(rpc.listen("127.0.0.1", 0, service))
  local session <close> = assert(rpc.dial(address, service))
  local overrun = string.pack(">BBI2I4I4", 0, 0, 1, 1, 1 << 30)
  for _, bytes in ipairs({ "GET / HTTP/1.1\r\n\r\n", "\6" .. ("\xff"):rep(12), "\6" .. overrun, "\1\xc1" }) do
    exchange_raw(address, bytes)
  end
  test.equal(session:call("Echo", "\1"), "\1")
end)

test.case("a call fails when its connection does", function()
  local listener = assert(net.listen("127.0.0.1", 0, function(connection)
    connection:read()
  end))
  local session = assert(rpc.dial(address_of(listener), service))
  test.equal(select(3, session:call("Echo", "\1")), true)
  listener:close()
  test.fails("connection refused", rpc.dial("127.0.0.1:" .. listener.port, service))
end)

return test.run()
