--- What agents send each other: RPC over yamux, gossip, and Raft's messages; and DNS.
local check = require("tests.fuzz.check")
local native = require("fuzz.native")
local samples = require("tests.fuzz.samples")
local schema = require("schema")
local tables = require("util.tables")
local wires = require("tests.fuzz.wires")

local binary = samples.binary

local service = {
  call = function(name, packed)
    return name == "Echo" and packed or nil, name ~= "Echo" and "no such method" or nil
  end,
  streaming = function(name)
    return name == "Logs"
        and function(packed, channel)
          repeat
            channel:send_frame(packed)
            packed = channel:receive_frame()
          until not packed
        end
      or nil
  end,
}

local function rpc_header(fields)
  return schema.type("RPCHeader"):pack(fields, true)
end

local function yamux_frame(kind, flags, id, payload)
  local length = math.type(payload) and payload or #payload
  return (">BBI2I4I4"):pack(0, kind, flags, id, length) .. (math.type(payload) and "" or payload)
end

local function member(name, status, incarnation)
  local tags = { id = "id-" .. name, region = "global", port = "4647", rpc_addr = "127.0.0.1" }
  return { Name = name, Addr = "127.0.0.1", Port = 1, Tags = tags, Status = status, Incarnation = incarnation }
end

local function raft_message(kind, count, term, at, rest)
  return binary(1, kind, count, term, at, at > 1 and 2 or 1, 0, 0, 2, 0, 1, 0, 1, "b", "a") .. (rest or "")
end

local BETWEEN = "\xfe\xfe"

return {
  rpc = {
    rounds = 1200,
    seeds = function()
      assert(require("net.rpc").listen("127.0.0.1", 0, service))
      local call = rpc_header({ ServiceMethod = "Echo", Seq = 1 }) .. "\x81\xa1a\x92\1\xa1b"
      local streaming = "\5"
        .. rpc_header({ Method = "Logs" })
        .. "\x80"
        .. schema.type("RPCStreamFrame"):pack({ Payload = "a" })
      return {
        "\1" .. call .. call,
        streaming,
        "\6"
          .. yamux_frame(1, 1, 1, 0)
          .. yamux_frame(0, 0, 1, "\1" .. call)
          .. yamux_frame(1, 4, 1, 1 << 20),
        "\6"
          .. yamux_frame(0, 1, 3, streaming)
          .. yamux_frame(2, 1, 0, 7)
          .. yamux_frame(1, 8, 3, 0)
          .. yamux_frame(3, 0, 0, 0),
      }
    end,
    run = function(input)
      return wires.visit(input):find("Echo")
    end,
  },

  --- The protocol alone, with this side opening, sending and closing too. Cutting the input must change nothing.
  yamux = {
    rounds = 2000,
    seeds = function()
      return {
        yamux_frame(1, 1, 2, 0)
          .. yamux_frame(0, 0, 2, "abc")
          .. yamux_frame(0, 4, 1, "reply")
          .. yamux_frame(1, 8, 2, 0),
        yamux_frame(1, 2, 1, 0xffffffff)
          .. yamux_frame(2, 1, 0, 7)
          .. yamux_frame(0, 5, 4, "last")
          .. yamux_frame(3, 0, 0, 0),
      }
    end,
    run = function(input)
      local function outcome(size)
        local session, seen = require("core.yamux").session(true), {}
        session:send(session:open(), "call", 0)
        for at = 1, #input, size do
          local piece, used = input:sub(at, at + size - 1), 0
          repeat
            local event, id, detail
            event, used, id, detail = session:next(piece, used)
            seen[#seen + 1] = event == "data" and detail or event ~= "more" and event or nil
            if event == "invalid" then
              return table.concat(seen)
            elseif event == "data" then
              session:consumed(id, #detail)
            elseif event == "finished" then
              session:send(id, "bye", 0)
              session:finish(id)
            end
          until event == "more"
        end
        return table.concat(seen)
      end
      local whole = outcome(#input + 1)
      check.same(outcome(#input % 13 + 1), whole, "a stream")
      return whole:find("opened")
    end,
  },

  --- Each message goes to a new pool, as a packet and then over a connection.
  gossip = {
    rounds = 500,
    seeds = function()
      local wire, seeds = require("gossip.wire"), {}
      for _, kind in ipairs({ "ping", "ack", "relay", "news", "sync", "keys" }) do
        local members = { member("c", "alive", 2), member("a", "failed", 1 << 60), member("b", "left", 9) }
        local words = kind == "keys" and { "install", ("A"):rep(43) .. "=" } or { "b" }
        local message = {
          Kind = kind,
          From = member("b", "alive", 1),
          To = "a",
          Sequence = 1,
          Members = members,
          Words = words,
        }
        seeds[#seeds + 1] = wire.encode({}, message, "")
      end
      return seeds
    end,
    run = function(bytes)
      local pool = assert(require("gossip").start({ me = member("a"), ip = "127.0.0.1", port = 1, key = "" }))
      wires.post(bytes)
      wires.visit("\1" .. ("c"):rep(16) .. (">s4"):pack(bytes))
      pool.roster:age()
      pool:close()
      check.result(require("gossip.wire").decode({ ("k"):rep(32) }, "\1\1" .. bytes, ""))
      return pool:list()[2]
    end,
  },

  dns = {
    rounds = 2000,
    seeds = function()
      local wire, seeds = require("dns.wire"), {}
      local edns = (">BI2I2BBI2s2"):pack(0, wire.TYPES.OPT, 4096, 0, 0, 0, "\0\10\0\0")
      for _, name in ipairs({
        "web.service.drover",
        "v1.web.service.default.drover",
        "_web._tcp.service.drover",
        "drover",
      }) do
        for _, kind in tables.sorted(wire.TYPES) do
          local extra = #seeds % 2
          seeds[#seeds + 1] = (">I2I2I2I2I2I2"):pack(7, 0x100, 1, 0, 0, extra)
            .. (wire.name(name) .. (">I2I2"):pack(kind, 1) .. edns:rep(extra))
        end
      end
      return seeds
    end,
    run = function(bytes)
      local wire = require("dns.wire")
      local zone = require("dns.zone").new("drover.", 5, function()
        return tables.map({ "10.0.0.1", "fd00::1", "db.example.com" }, function(address)
          return { Address = address, Port = 80, Health = "success", Tags = { "v1" } }
        end)
      end)
      local query = wire.read(bytes)
      if query then
        local answer = zone:answer(query)
        local response = wire.write(query, answer, true)
        assert(#response <= (query.edns and 1232 or 512), "the response is too long")
        assert(
          response:sub(1, 2) == bytes:sub(1, 2) and not wire.read(response),
          "the response is not one to this query"
        )
        return answer.answers and answer.answers[1]
      end
    end,
  },

  raft = {
    rounds = 2000,
    seeds = function()
      local members = binary(2, "a", "a", 1, "b", "b", 1)
      local entries = binary(2, 0, "", 2, 2, "data", 2, 1, binary(4) .. members)
      local seeds =
        { raft_message(4, 3, 2, 1, entries) .. BETWEEN .. raft_message(4, 1, 3, 2, binary(3, 2, "x")) }
      for kind = 0, 7 do
        local rest = kind == 6 and binary(1) .. members or nil
        seeds[#seeds + 1] = raft_message(kind, 0, 2, 2, rest) .. BETWEEN .. raft_message(kind, 0, 3, 9, rest)
      end
      return seeds
    end,
    run = function(input)
      local hello = ("<s4"):pack("\0" .. binary(1, "b"))
      local frames = table.concat(tables.map(check.parts(input, BETWEEN), function(message)
        return ("<s4"):pack("\1" .. message)
      end))
      native.raft(input)
      native.raft(hello .. input)
      native.raft(hello .. frames, true)
      return native.raft(hello .. frames) > 0
    end,
  },
}
