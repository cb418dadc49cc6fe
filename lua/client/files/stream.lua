--- Sends a file, or a task's log across its rotations, as plain bytes or as JSON frames.
local async = require("async")
local changes = require("client.files.changes")
local duration = require("util.duration")
local files = require("client.files")
local schema = require("schema")
local sys = require("core.sys")

local stream = {}

local PIECE = 48 * 1024
local HEARTBEAT = duration.SECOND
local LOGS = "alloc/logs"

---@class client.Sender
---@field send fun(bytes: string): true?, string?
---@field plain boolean
---@field left integer how many more bytes may be sent; 0 once the reader has gone
---@field last_sent integer
local Sender = {}
Sender.__index = Sender

---@param request table
---@param send fun(bytes: string): true?, string?
---@return client.Sender
local function new_sender(request, send)
  local left = (request.Limit or 0) > 0 and request.Limit or math.maxinteger
  return setmetatable(
    { send = send, plain = request.PlainText, left = left, last_sent = sys.steady() },
    Sender
  )
end

---@param frame table a StreamFrame
function Sender:frame(frame)
  self.last_sent = sys.steady()
  if not self.send(self.plain and (frame.Data or "") or schema.type("StreamFrame"):to_json(frame)) then
    self.left = 0
  end
end

--- Sends from `offset` to where the file now ends.
---@param source core.File
---@param name string
---@param offset integer
---@return integer offset
function Sender:copy(source, name, offset)
  local size = assert(source:stat()).size
  if size < offset then
    offset = 0
    self:frame({ File = name, FileEvent = "file truncated" })
  end
  while offset < size and self.left > 0 do
    local data = source:read(math.min(PIECE, self.left), offset) or ""
    if data == "" then
      break
    end
    offset, self.left = offset + #data, self.left - #data
    self:frame({ Data = data, File = name, Offset = offset })
    async.pause()
  end
  return offset
end

---@param watcher client.Changes
function Sender:idle(watcher)
  watcher:wait(math.max(self.last_sent + HEARTBEAT - sys.steady(), 0))
  if sys.steady() - self.last_sent >= HEARTBEAT then
    self:frame({})
  end
end

---@param root string the allocation's directory
---@param request table of FileSystem.Stream
---@param send fun(bytes: string): true?, string?
---@return true?, string?, integer?
function stream.file(root, request, send)
  local source <close>, problem, status = files.open_readable(root, request.Path)
  if not source then
    return nil, problem, status
  end
  local watcher <close> = request.Follow and changes.watch(source) or nil
  local sender, size = new_sender(request, send), assert(source:stat()).size
  local distance = math.min(request.Offset, size)
  local offset = request.Origin == "end" and size - distance or distance
  while true do
    local deleted = assert(source:stat()).links == 0
    offset = sender:copy(source, request.Path, offset)
    if deleted then
      sender:frame({ File = request.Path, FileEvent = "file deleted" })
    end
    if deleted or not watcher or sender.left == 0 then
      return true
    end
    sender:idle(watcher)
  end
end

--- The numbers of a log's files, in order.
---@param directory core.File
---@param prefix string
---@return integer[]
local function numbers_of(directory, prefix)
  local numbers = {}
  for _, name in ipairs(files.names(directory)) do
    numbers[#numbers + 1] = name:sub(1, #prefix) == prefix
        and math.tointeger(name:match("^%d+$", #prefix + 1))
      or nil
  end
  table.sort(numbers)
  return numbers
end

--- Where an offset into the whole log falls. Zero from the end is the start of the newest file.
---@param directory core.File
---@param prefix string
---@param request table
---@return integer? number, integer offset
local function locate(directory, prefix, request)
  local numbers, backwards, left = numbers_of(directory, prefix), request.Origin == "end", request.Offset
  for step = 1, #numbers do
    local number = numbers[backwards and #numbers + 1 - step or step]
    local size = (directory:stat(prefix .. number) or { size = 0 }).size
    if left <= size or step == #numbers then
      left = math.min(left, size)
      return number, backwards and request.Offset > 0 and size - left or left
    end
    left = left - size
  end
  return nil, 0
end

---@param directory core.File
---@param prefix string
---@param number integer
---@return integer?
local function number_after(directory, prefix, number)
  for _, later in ipairs(numbers_of(directory, prefix)) do
    if later > number then
      return later
    end
  end
end

---@param root string the allocation's directory
---@param request table of FileSystem.Logs
---@param send fun(bytes: string): true?, string?
---@return true?, string?, integer?
function stream.logs(root, request, send)
  local directory <close>, problem, status = files.open(root, LOGS)
  if not directory then
    return nil, problem, status
  end
  local watcher <close> = request.Follow and changes.watch(directory) or nil
  local sender, prefix = new_sender(request, send), ("%s.%s."):format(request.Task, request.LogType)
  local number, offset = locate(directory, prefix, request)
  if not number then
    return nil,
      ('log entry for task "%s" and log type "%s" not found'):format(request.Task, request.LogType),
      404
  end
  -- A task that writes faster than this is read must not keep the call from ending.
  local last = watcher and math.maxinteger or table.remove(numbers_of(directory, prefix)) or number
  while number and number <= last and sender.left > 0 do
    local name = ("%s/%s%d"):format(LOGS, prefix, number)
    local source <close> = files.open_readable(root, name)
    while true do
      -- Once the next file exists nothing more is written to this one, so look before reading.
      local following = number_after(directory, prefix, number)
      offset = source and sender:copy(source, name, offset) or 0
      if following or not watcher or sender.left == 0 or assert(directory:stat()).links == 0 then
        number, offset = following, 0
        break
      end
      sender:idle(watcher)
    end
  end
  return true
end

return stream
