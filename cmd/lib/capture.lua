--- The folder that `operator debug` fills. What cannot be had is noted in the file that would have held it.
local async = require("async")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local tar = require("util.tar")

local PATIENCE, PIECE = 30 * require("util.duration").SECOND, 256 * 1024
local PRIVATE_DIRECTORY, PRIVATE_FILE = tonumber("700", 8), tonumber("600", 8)

---@class cmd.Capture
---@field root string
---@field paths string[] from the root
---@field package cli cmd.Session
local Capture = {}
Capture.__index = Capture

---@param cli cmd.Session
---@param root string
---@return cmd.Capture
function Capture.new(cli, root)
  cli:must("Error creating the directory", files.make_directories(root, PRIVATE_DIRECTORY))
  return setmetatable({ cli = cli, root = root, paths = {} }, Capture)
end

---@param path string
---@return file*
function Capture:create(path)
  local whole = self.root .. "/" .. path
  self.cli:must("Error writing", files.make_directories(files.directory_of(whole), PRIVATE_DIRECTORY))
  self.paths[#self.paths + 1] = path
  if self.cli.options.verbose then
    self.cli:say("      %s", path)
  end
  return self.cli:must("Error writing", io.open(whole, "wb"))
end

--- Saves a response until it ends, or the task is cancelled.
---@param path string
---@param open fun(): net.Response?, string?
function Capture:stream(path, open)
  local out <close> = self:create(path)
  local response, problem = open()
  while response and not problem do
    local bytes
    bytes, problem = response:read()
    if not bytes then
      break
    end
    self.cli:must("Error writing", out:write(bytes))
  end
  if problem then
    out:write(json.encode({ Error = problem }), "\n")
    self.cli:warn("%s: %s", path, problem)
  end
end

--- As `stream`, for what should end soon.
---@param path string
---@param open fun(): net.Response?, string?
function Capture:save(path, open)
  if not async.timeout(PATIENCE, function()
    self:stream(path, open)
  end) then
    self.cli:warn("%s: no whole answer in 30s", path)
  end
end

--- Packs the files as a gzipped tar, under the root's own name.
---@param path string
function Capture:archive(path)
  local cli = self.cli
  cli:must("Error writing the archive", fs.write(path, "", PRIVATE_FILE))
  local out <close> = cli:must("Error writing the archive", io.open(path, "wb"))
  local put = require("util.gzip").writer(function(compressed)
    cli:must("Error writing the archive", out:write(compressed))
  end)
  for _, name in ipairs(self.paths) do
    local source <close> = assert(io.open(self.root .. "/" .. name, "rb"))
    local size = assert(fs.stat(self.root .. "/" .. name)).size
    put(tar.header(self.root:match("[^/]+$") .. "/" .. name, size, os.time()))
    for piece in source:lines(PIECE) do
      put(piece)
    end
    put(("\0"):rep(tar.padding(size)))
  end
  put(tar.END)
  put(nil)
  cli:must("Error writing the archive", out:flush())
end

return Capture
