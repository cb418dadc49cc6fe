--- Bounds the memory that many streams hold together. When it runs out, those that hold the most are dropped, so a
--- peer that hoards cannot shut out the short calls of others.

---@class net.Budget
---@field package limit integer
---@field package total integer
---@field package held table<net.Stream, integer?>
---@field package drop fun(stream: net.Stream)
local Budget = {}
Budget.__index = Budget

---@param limit integer bytes
---@param drop fun(stream: net.Stream) makes a stream let go of all that it holds; it must not wait
---@return net.Budget
function Budget.new(limit, drop)
  return setmetatable({ limit = limit, total = 0, held = {}, drop = drop }, Budget)
end

--- Frees a quarter, so that it need not sort again soon.
function Budget:make_room()
  local held, streams = self.held, {}
  for stream in pairs(held) do
    streams[#streams + 1] = stream
  end
  table.sort(streams, function(a, b)
    return held[a] < held[b]
  end)
  while self.total > self.limit // 4 * 3 do
    local stream = table.remove(streams)
    self:release(stream)
    self.drop(stream)
  end
end

---@param stream net.Stream
---@param bytes integer
function Budget:hold(stream, bytes)
  self.held[stream], self.total = (self.held[stream] or 0) + bytes, self.total + bytes
  if self.total > self.limit then
    self:make_room()
  end
end

---@param stream net.Stream
---@param bytes integer? by default all
function Budget:release(stream, bytes)
  local held = self.held[stream] or 0
  bytes = math.min(bytes or held, held)
  self.held[stream], self.total = held > bytes and held - bytes or nil, self.total - bytes
end

return Budget
