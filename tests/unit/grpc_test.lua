local async = require("async")
local duration = require("util.duration")
local grpc = require("net.grpc")
local modes = require("csi.modes")
local net = require("net")
local protobuf = require("core.protobuf")
local protocol = require("csi.protocol")
local test = require("tests.lib.test")

local Inner = assert(protobuf.message({ { name = "n", number = 1, type = "int" } }))
local Outer = assert(protobuf.message({
  { name = "text", number = 1, type = "string" },
  { name = "flag", number = 2, type = "bool" },
  { name = "one", number = 5, type = Inner },
  { name = "many", number = 6, type = Inner, repeated = true },
  { name = "words", number = 20, type = "string", repeated = true },
}))

test.case("a message has the bytes that the encoding prescribes, and comes back whole", function()
  test.equal(Inner:pack({ n = 150 }), "\8\150\1")
  test.equal(Outer:pack({ text = "", flag = false, many = {} }), "")
  test.equal(Outer:pack({ one = {} }), "\42\0")
  local value = {
    text = "a\0b",
    flag = true,
    one = { n = -1 },
    many = { { n = math.maxinteger }, { n = 0 } },
    words = { "", "x" },
  }
  test.equal(Outer:unpack(Outer:pack(value)), value)
  test.equal(Outer:unpack("\24\7"), { text = "", flag = false, many = {}, words = {} })
  test.raises("text cannot be a number", Outer.pack, Outer, { text = 1 })
end)

test.case("damaged messages are refused or read, and never crash", function()
  local packed = Outer:pack({ text = "abc", one = { n = 300 }, many = { { n = 1 } }, words = { "x", "yz" } })
  test.equal(Outer:unpack(packed:sub(1, 3)), nil)
  test.equal(Outer:unpack("\10\255\255\255\255\15"), nil)
  local refused = 0
  for at = 1, #packed do
    for byte = 0, 255 do
      refused = refused
        + (Outer:unpack(packed:sub(1, at - 1) .. string.char(byte) .. packed:sub(at + 1)) and 0 or 1)
    end
  end
  assert(refused > 0 and refused < #packed * 256)
end)

local DATA, HEADERS, RESET, SETTINGS = 0, 1, 3, 4
local END_STREAM, END_HEADERS, STATUS_200 = 1, 4, "\136"

local function frame(kind, flags, payload)
  return (">I3BBI4"):pack(#payload, kind, flags, kind == SETTINGS and 0 or 1) .. payload
end

local function header(name, value)
  return ("xs1s1"):pack(name, value)
end

local function reply(body, trailers)
  return frame(SETTINGS, 0, "")
    .. frame(HEADERS, END_HEADERS, STATUS_200)
    .. frame(DATA, 0, body)
    .. frame(HEADERS, END_HEADERS | END_STREAM, trailers)
end

--- Calls a peer that answers with these bytes, or hangs up if there are none.
local function call(bytes, patience)
  local listener <close> = assert(net.listen("127.0.0.1", 0, function(connection)
    connection:read()
    if bytes then
      connection:write(bytes)
      async.sleep(duration.MINUTE)
    end
  end))
  return grpc.call(
    "127.0.0.1:" .. listener.port,
    protocol.GetPluginInfo,
    {},
    patience or 20 * duration.SECOND
  )
end

test.case("whatever a peer answers, a call ends with a reply or a reason", function()
  local ok = header("grpc-status", "0")
  test.equal(call(reply((">Bs4"):pack(0, "\10\1a"), ok)), { name = "a", vendor_version = "" })
  local failure = header("grpc-status", "5") .. header("grpc-message", "no%20such 100%25")
  test.equal({ call(reply("", failure)) }, { nil, "no such 100%", "NotFound" })
  test.equal(select(3, call(reply("", header("grpc-status", "999")))), "Unknown")
  test.fails("malformed", call(reply((">Bs4"):pack(0, "\10\9a"), ok)))
  test.fails("not one uncompressed message", call(reply((">Bs4"):pack(1, "zip"), ok)))
  test.fails("not one uncompressed message", call(reply("", ok)))
  test.fails("without a gRPC status", call(reply("", header("other", "0"))))
  test.fails("REFUSED_STREAM", call(frame(SETTINGS, 0, "") .. frame(RESET, 0, (">I4"):pack(7))))
  test.fails("HTTP/2", call("HTTP/1.1 400 Bad Request\r\n\r\n"))
  test.fails("the connection ended", call(nil))
  test.equal({ call("", 50 * duration.MILLISECOND) }, { nil, "no reply within 50ms", "DeadlineExceeded" })
end)

test.case("only readers, or writers that all allow others, share a CSI volume", function()
  for first in pairs(modes.ACCESS) do
    for second in pairs(modes.ACCESS) do
      local writer, other =
        { Mode = modes.WRITE, AccessMode = first }, { Mode = modes.WRITE, AccessMode = second }
      local many = "multi-node-multi-writer"
      test.equal(modes.conflict(writer, other), first ~= many or second ~= many)
      other.Mode = modes.READ
      test.equal(modes.conflict(writer, other), (first:find("^single") or second:find("^single")) ~= nil)
    end
  end
end)

return test.run()
