--- Writes what an ephemeral disk keeps as a tar archive. It follows no link.
local async = require("async")
local duration = require("util.duration")
local file = require("core.file")
local fs = require("core.fs")
local tar = require("util.tar")

local TYPE_BITS, PERMISSIONS = 0xF000, tonumber("777", 8)
local KINDS = { [0x8000] = "file", [0x4000] = "directory", [0xA000] = "link" }
local PIECE, DEEPEST = 256 << 10, 250

---@alias client.Send fun(bytes: string): true?, string?

---@param source core.File
---@param size integer
---@param send client.Send
---@return string? problem
local function send_content(source, size, send)
  local left = size
  while left > 0 do
    local piece, problem = source:read(math.min(left, PIECE))
    if not piece or piece == "" then
      return problem or "it shrank while it was read"
    end
    left = left - #piece
    if not send(left > 0 and piece or piece .. ("\0"):rep(tar.padding(size))) then
      return "the caller has gone"
    end
    async.pause()
  end
end

---@param directory core.File
---@param name string
---@param path string
---@param depth integer
---@param send client.Send
---@return string? problem
local function send_entry(directory, name, path, depth, send)
  local status = directory:stat(name)
  local kind = status and KINDS[status.mode & TYPE_BITS]
  if not status or not kind then
    return nil
  end
  local source <close>, problem = (kind ~= "link" and directory.beneath or function() end)(directory, name)
  local entry = { kind = kind, mode = status.mode & PERMISSIONS, owner = status.owner, group = status.group }
  if kind == "link" then
    entry.target, problem = fs.readlink(("/proc/self/fd/%d/%s"):format(directory:fd(), name))
  end
  local size = kind == "file" and status.size or 0
  problem = problem or depth > DEEPEST and "it is too deep" or nil
  if
    not problem and not send(tar.header(path, size, math.max(status.modified // duration.SECOND, 0), entry))
  then
    problem = "the caller has gone"
  end
  problem = problem or source and send_content(source, size, send)
  if problem then
    return ("%s: %s"):format(path, problem)
  end
  async.pause()
  for _, child in ipairs(source and kind == "directory" and fs.list("/proc/self/fd/" .. source:fd()) or {}) do
    problem = problem or send_entry(assert(source), child, path .. "/" .. child, depth + 1, send)
  end
  return problem
end

---@param runner client.AllocRunner
---@param send client.Send
---@return string? problem
return function(runner, send)
  local root <close>, problem = file.open(runner.directory, "directory")
  for _, place in ipairs(require("client.migration").places(runner)) do
    local parent <close> = root and root:beneath(place[1])
    problem = problem or parent and send_entry(parent, place[2], table.concat(place, "/"), 1, send)
  end
  return problem or select(2, send(tar.END))
end
