--- Puts sockets that exist only in memory in the place of real ones, so that the code that serves
--- connections runs as it is, and no input can reach a network.
local async = require("async")
local socket = require("core.socket")

local wires = {}

local Wire = {}
Wire.__index = Wire

local function new_wire(callback)
  return setmetatable({ callback = callback, written = {}, changed = async.signal() }, Wire)
end

function Wire:write(bytes, more)
  self.written[#self.written + 1] = bytes .. (more or "")
  return 0
end

function Wire:send_to(_, _, bytes)
  return self:write(bytes) == 0
end

function Wire:address()
  return "127.0.0.1", 1
end

function Wire:reading(on)
  self.paused = not on
  self.changed:notify()
end

function Wire:shutdown()
  self.shut = true
end

function Wire:close()
  self.closed = true
  self.changed:notify()
end

--- Plays the peer: sends `input` in pieces of `size` bytes, and then ends its side.
function Wire:play(input, size)
  size = size or math.max(#input // 16, #input % 61, 1) -- so inputs are cut in different places
  for at = 1, #input, size do
    while self.paused and not self.closed do
      self.changed:wait()
    end
    if not self.closed then
      self.callback("data", input:sub(at, at + size - 1))
      async.pause()
    end
  end
  if not self.closed then
    self.callback("end")
  end
end

local Listener = {}
Listener.__index = Listener

function Listener.port()
  return 1
end

function Listener:watch(on_ready)
  self.on_ready = on_ready
end

--- A wire stands for its own descriptor.
function Listener:accept()
  local wire = self.waiting
  self.waiting = nil
  return wire
end

function Listener.close() end

local listening, packets

require("core.listener").tcp = function()
  listening = setmetatable({}, Listener)
  return listening
end

function socket.adopt(wire, callback)
  wire.callback = callback
  return wire
end

function socket.datagrams(_, _, callback)
  packets = new_wire(callback)
  return packets
end

--- What the next connection that is dialled will receive. All others are refused.
local answer, answer_size

function socket.connect(_, _, callback)
  local wire, input, size = new_wire(callback), answer, answer_size
  if not input then
    return nil, "connection refused"
  end
  answer = nil
  async.spawn(function()
    callback("connected")
    async.pause()
    wire:play(input, size)
  end)
  return wire
end

function socket.resolve()
  return nil, "no such host"
end

function wires.answer_with(input, size)
  answer, answer_size = input, size
end

--- Connects to the newest listener, sends `input`, and returns all that came back before it closed.
function wires.visit(input, size)
  local wire = new_wire()
  listening.waiting = wire
  listening.on_ready()
  wire:play(input, size)
  while not wire.closed do
    wire.changed:wait()
  end
  return table.concat(wire.written)
end

--- Sends a packet to the newest UDP socket, and returns those that it sent at once.
function wires.post(bytes)
  packets.written = {}
  packets.callback("data", bytes)
  async.pause()
  return packets.written
end

return wires
