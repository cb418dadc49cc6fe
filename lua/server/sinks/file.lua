--- The file of a sink, and its rotation. `policies/sinks/file.lua` says what is written to it.
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")

local outlet = {}

local PRIVATE_DIRECTORY, PRIVATE_FILE = tonumber("750", 8), tonumber("640", 8)

--- Moves NAME to NAME.1, that to NAME.2 and so on, over the oldest.
---@param path string
---@param most integer files, the current one included
---@return boolean?, string?
local function rotate(path, most)
  for number = most - 2, 1, -1 do
    os.rename(("%s.%d"):format(path, number), ("%s.%d"):format(path, number + 1))
  end
  if most == 1 then
    return os.remove(path)
  end
  return os.rename(path, path .. ".1")
end

--- A crash or a full disk can leave half a line, which must not spoil the next.
---@param path string
---@param size integer
---@return boolean
local function is_torn(path, size)
  local reader <close> = size > 0 and file.open(path) or nil
  return reader ~= nil and reader:read(1, size - 1) ~= "\n"
end

--- Makes the file if it is missing, and rotates it if it is full.
---@param sink table
---@param path string
---@param more integer bytes to come
---@return integer? size, string? problem
local function prepare(sink, path, more)
  local status, directory = fs.stat(path), files.directory_of(path)
  if status and (status.size == 0 or status.size + more <= sink.MaxFileBytes) then
    return status.size
  end
  local ok, problem
  if status then
    ok, problem = rotate(path, sink.MaxFiles)
  else
    ok, problem = files.make_directories(directory, PRIVATE_DIRECTORY)
  end
  if ok then
    ok, problem = files.replace(path, "", PRIVATE_FILE)
  end
  return ok and 0 or nil, problem
end

--- The file is opened for each batch, so that a log rotator may move it at any time.
---@param sink table
---@param path string
---@param text string
---@return true?, string?
local function append(sink, path, text)
  local size, problem = prepare(sink, path, #text)
  if not size then
    return nil, problem
  end
  local writer <close>, refusal = file.open(path, "append")
  if not writer then
    return nil, refusal
  end
  text = is_torn(path, size) and "\n" .. text or text
  local used = 0
  while used < #text do
    local written, failure = writer:write(text, used)
    if not written then
      return nil, ("%s: %s"):format(path, failure)
    end
    used = used + written
  end
  return fs.sync(path)
end

---@param sink table
---@param host sinks.Host
---@return sinks.Outlet
function outlet.open(sink, host)
  local members = { config = {} }
  function members.append(_, text)
    return append(sink, host.directory .. "/" .. sink.File, text)
  end
  return { deliver = require("server.sinks.built_in")(sink, members) }
end

return outlet
