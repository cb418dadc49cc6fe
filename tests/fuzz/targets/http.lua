--- HTTP and WebSocket, as a server and as a client, and the replies of gRPC.
local check = require("tests.fuzz.check")
local http_client = require("net.http.client")
local http_server = require("net.http.server")
local tables = require("util.tables")
local websocket = require("net.http.websocket")
local wires = require("tests.fuzz.wires")

local CHUNKS = "Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\nTrailer: t\r\n\r\n"
local UPGRADE = "GET /socket HTTP/1.1\r\n"
  .. "Upgrade: websocket\r\nConnection: Upgrade\r\nHost: a\r\n"
  .. "Origin: http://a\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a2V5\r\n\r\n"

local function echo(exchange)
  local socket = exchange.target == "/socket" and websocket.accept(exchange)
  if socket then
    return socket:finish(websocket.NORMAL)
  end
  local pieces = {}
  for piece in exchange.read, exchange do
    pieces[#pieces + 1] = piece
  end
  exchange:respond(200, "", ("%s %s %s"):format(exchange.method, exchange.target, table.concat(pieces)))
end

local function frame(first, payload, key)
  local flag = key and 128 or 0
  local length = #payload < 126 and string.char(flag | #payload) or (">BI2"):pack(flag | 126, #payload)
  return string.char(first) .. length .. (key or "") .. payload
end

--- The messages in the frames that a server sent, and what ended them.
local function read_messages(frames, size)
  wires.answer_with(
    "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n" .. frames,
    size
  )
  local response = assert(http_client.new("127.0.0.1:1"):open("GET", "/", websocket.offer()))
  local socket <close> = assert(websocket.from_response(response))
  local messages = {}
  repeat
    local text, problem = socket:receive()
    messages[#messages + 1] = text or problem
  until not text
  return messages
end

local function http2_frame(kind, flags, payload)
  return (">I3BBI4"):pack(#payload, kind, flags, kind == 4 and 0 or 1) .. payload
end

local function grpc_reply(packed, status)
  return http2_frame(4, 0, "")
    .. http2_frame(1, 4, "\136")
    .. http2_frame(0, 0, (">xs4"):pack(packed))
    .. http2_frame(1, 5, ("xs1s1xs1s1"):pack("grpc-status", status, "grpc-message", "not%20here"))
end

local function call_plugin(reply)
  wires.answer_with(reply)
  local answer, problem =
    require("net.grpc").call("127.0.0.1:1", require("csi.protocol").ListVolumes, {}, 1 << 40)
  return check.result(answer, problem)
end

local VOLUMES = "\10\24\10\18\8\128\8\18\1v\26\6\10\1k\18\1v\42\2\10\0\18\2\10\0\18\4next"

return {
  http_server = {
    rounds = 1200,
    seeds = function()
      assert(http_server.listen("127.0.0.1", 0, echo, {
        is_upload = function(head)
          return head.target == "/upload"
        end,
      }))
      return {
        "GET /v1/jobs?a=b HTTP/1.1\r\nHost: a\r\nX-Nomad-Token: t\r\n\r\nHEAD / HTTP/1.0\r\n\r\n",
        "PUT / HTTP/1.1\r\nContent-Length: 3\r\nExpect: 100-continue\r\nConnection: close\r\n\r\nabc",
        "POST / HTTP/1.1\r\nEmpty:\r\nFolded: a\r\n b\r\n" .. CHUNKS .. "DELETE http://a/b HTTP/1.1\r\n\r\n",
        "PUT /upload HTTP/1.1\r\n" .. CHUNKS .. "CONNECT a:1 HTTP/1.1\r\n\r\n",
        UPGRADE,
      }
    end,
    run = function(input)
      local reply = wires.visit(input)
      assert(
        reply == "" or reply:find("^HTTP/1%.1 [1-4]%d%d "),
        "the reply is no response, or blames the server"
      )
      return reply:find("^HTTP/1%.1 200")
    end,
  },

  http_client = {
    rounds = 1200,
    seeds = function()
      return {
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nX-Nomad-Index: 7\r\n\r\n{}",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n" .. CHUNKS,
        "HTTP/1.0 500 Oh\r\nConnection: close\r\n\r\nto the end",
        "HTTP/1.1 204 No Content\r\n\r\n",
      }
    end,
    run = function(input)
      wires.answer_with(input)
      local client <close> = http_client.new("127.0.0.1:1")
      return check.result(client:request("GET", "/"))
    end,
  },

  websocket = {
    rounds = 700,
    seeds = function()
      assert(http_server.listen("127.0.0.1", 0, function(exchange)
        local socket = assert(websocket.accept(exchange))
        repeat
          local text, problem = socket:receive()
          socket:finish(websocket.FAILED, text or problem)
        until not text
      end))
      return tables.map({ false, "mask" }, function(key)
        key = key or nil
        return frame(0x81, "whole", key)
          .. (frame(0x02, "a", key) .. frame(0x89, "ping", key) .. frame(0x80, ("b"):rep(200), key))
          .. (frame(0x8a, "", key) .. frame(0x88, "\3\243why", key))
      end)
    end,
    run = function(frames)
      wires.visit(UPGRADE .. frames, #UPGRADE)
      local messages = read_messages(frames)
      check.same(read_messages(frames, 1 << 20), messages, "a stream")
      return messages[2]
    end,
  },

  grpc = {
    rounds = 500,
    seeds = function()
      return {
        grpc_reply(VOLUMES, "0"),
        grpc_reply("", "5"),
        http2_frame(4, 0, "") .. http2_frame(3, 0, "\0\0\0\8"),
      }
    end,
    run = call_plugin,
  },

  protobuf = {
    rounds = 500,
    seeds = function()
      return { VOLUMES }
    end,
    run = function(packed)
      return call_plugin(grpc_reply(packed:sub(1, 16000), "0"))
    end,
  },
}
