--- The client's state directory.
---
---     identity             the node's ID, secret and signed identity
---     meta                 the changes made to its metadata while it ran
---     allocs/ID/alloc      the allocation, as the servers last sent it
---     allocs/ID/state      how far its tasks have come
---     allocs/ID/network    what is needed to undo its network
---     allocs/ID/run.T.N    the driver's record of run N of the group's task T
---     csi/mounts/N/mount   what is needed to undo one allocation's mount of a CSI volume
---     csi/sockets, volumes the sockets of CSI plugins, and where those mount volumes
---     volumes/ID/volume    a dynamic host volume
---
--- A file is a line that names its format, then msgpack. It is replaced by renaming, so a crash
--- leaves the old one or the new one.
local disk = require("client.disk")
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local schema = require("schema")
local sys = require("core.sys")
require("schema.client_state")

local store = {}

local FORMAT = 1
local PRIVATE_DIRECTORY, PRIVATE_FILE = tonumber("700", 8), tonumber("600", 8)
local RECORDS = {
  identity = "ClientIdentity",
  meta = "ClientMeta",
  alloc = "Allocation",
  state = "ClientAllocState",
  network = "ClientNetwork",
  volume = "ClientVolume",
  mount = "ClientCSIMount",
}

---@class client.Store
---@field durable boolean
---@field package root string
---@field package lock core.File
local Store = {}
Store.__index = Store

--- Locks the directory against other agents.
---@param root string
---@param durable boolean sync what is written
---@return client.Store?, string?
function store.open(root, durable)
  local ok, problem = files.make_directories(root, PRIVATE_DIRECTORY)
  if ok then
    ok, problem = files.make_directories(root .. "/allocs", PRIVATE_DIRECTORY)
  end
  if not ok then
    return nil, problem
  elseif fs.stat(root .. "/state.db") then
    return nil,
      ("%s holds the state of a Nomad client: drain that node, then use another directory"):format(root)
  end
  local lock, failure = file.open(root, "directory")
  if not lock then
    return nil, failure
  elseif not lock:lock() then
    lock:close()
    return nil, root .. " is in use by another agent"
  end
  return setmetatable({ root = assert(fs.realpath(root)), durable = durable, lock = lock }, Store), nil
end

function Store:close()
  self.lock:close()
end

---@param path string
---@return table? value nothing if there is no such file
---@return string? problem
local function read(path)
  if not fs.stat(path) then
    return nil
  end
  local content, problem = files.read(path)
  local format, body = (content or ""):match("^drover%-client (%d+)\n()")
  if not format then
    return nil, problem or path .. " is damaged: it has no format line"
  elseif tonumber(format) ~= FORMAT then
    return nil, ("%s has format %s, and this version of drover reads %d"):format(path, format, FORMAT)
  end
  ---@cast content string
  local value, failure = schema.type(RECORDS[path:match("[^/]+$")]):unpack(content:sub(body))
  return value, failure and ("%s is damaged: %s"):format(path, failure)
end

---@param path string
---@return true?, string?
function Store:sync(path)
  if self.durable then
    return disk.sync(path)
  end
  return true
end

--- The value is encoded before this first waits.
---@param directory string
---@param name string
---@param value table
---@return true?, string?
function Store:write(directory, name, value)
  local path = directory .. "/" .. name
  local content = ("drover-client %d\n"):format(FORMAT) .. schema.type(RECORDS[name]):pack(value)
  local ok, problem = fs.write(path .. ".new", content, PRIVATE_FILE)
  if ok then
    ok, problem = self:sync(path .. ".new")
  end
  if ok then
    ok, problem = os.rename(path .. ".new", path)
  end
  if ok then
    return self:sync(directory)
  end
  return nil, problem
end

--- The node's ID and secret, made on first use.
---@param preferred_id string?
---@return table? identity a ClientIdentity
---@return string?
function Store:identity(preferred_id)
  local identity, problem = read(self.root .. "/identity")
  if identity or problem then
    return identity, problem
  end
  identity = { ID = preferred_id or sys.uuid(), SecretID = sys.uuid(), JWT = "" }
  local ok, failure = self:write(self.root, "identity", identity)
  return ok and identity, failure
end

---@param identity table a ClientIdentity
---@return true?, string?
function Store:save_identity(identity)
  return self:write(self.root, "identity", identity)
end

---@return table? meta a ClientMeta; nothing if none was saved
---@return string? problem
function Store:meta()
  return read(self.root .. "/meta")
end

---@param meta table
---@return true?, string?
function Store:save_meta(meta)
  return self:write(self.root, "meta", meta)
end

---@param id string
---@return string
function Store:directory_of(id)
  return self.root .. "/allocs/" .. id
end

---@param id string
---@param position integer of the task in its group
---@param run integer
---@return string
function Store:run_record(id, position, run)
  return ("%s/run.%d.%d"):format(self:directory_of(id), position, run)
end

--- As `write`, in a directory that may have to be made first.
---@param directory string
---@param name string
---@param value table
---@return true?, string?
function Store:add(directory, name, value)
  local ok, problem, code = fs.mkdir(directory, PRIVATE_DIRECTORY)
  if ok or code == "EEXIST" then
    ok, problem = self:write(directory, name, value)
  end
  if ok and not code then
    return self:sync(files.directory_of(directory))
  end
  return ok, problem
end

---@param alloc table
---@return true?, string?
function Store:save_alloc(alloc)
  return self:add(self:directory_of(alloc.ID), "alloc", alloc)
end

---@return table[]? volumes ClientVolumes
---@return string? problem
function Store:volumes()
  local volumes = {}
  for _, id in ipairs(fs.list(self.root .. "/volumes") or {}) do
    local volume, problem = read(("%s/volumes/%s/volume"):format(self.root, id))
    if problem then
      return nil, problem
    end
    volumes[#volumes + 1] = volume
  end
  return volumes
end

---@param volume table
---@return true?, string?
function Store:save_volume(volume)
  if fs.mkdir(self.root .. "/volumes", PRIVATE_DIRECTORY) then
    self:sync(self.root)
  end
  return self:add(self.root .. "/volumes/" .. volume.ID, "volume", volume)
end

---@param id string
---@return true?, string?
function Store:remove_volume(id)
  local ok, problem = disk.remove(self.root .. "/volumes/" .. id)
  if ok then
    return self:sync(self.root .. "/volumes")
  end
  return nil, problem
end

---@return string
function Store:csi_directory()
  return self.root .. "/csi"
end

---@param complain fun(problem: string) is told of each that cannot be read
---@return table<string, table> ClientCSIMounts by name
function Store:csi_mounts(complain)
  local mounts, directory = {}, self:csi_directory() .. "/mounts/"
  for _, name in ipairs(fs.list(directory) or {}) do
    local mount, problem = read(directory .. name .. "/mount")
    mounts[name] = mount
    if problem then
      complain(problem)
    end
  end
  return mounts
end

---@param name string
---@param mount table
---@return true?, string?
function Store:save_csi_mount(name, mount)
  local directory = self:csi_directory() .. "/mounts/"
  if fs.mkdir(directory, PRIVATE_DIRECTORY) then
    self:sync(self:csi_directory())
    self:sync(self.root)
  end
  return self:add(directory .. name, "mount", mount)
end

--- One that comes back after a power cut is only undone again.
---@param name string
function Store:remove_csi_mount(name)
  files.remove_tree(self:csi_directory() .. "/mounts/" .. name)
end

---@param id string
---@param state table a ClientAllocState
---@return true?, string?
function Store:save_state(id, state)
  return self:write(self:directory_of(id), "state", state)
end

---@param id string
---@return table? network a ClientNetwork; nothing if none is saved
---@return string? problem
function Store:network(id)
  return read(self:directory_of(id) .. "/network")
end

---@param id string
---@param network table? nil forgets it
---@return true?, string?
function Store:save_network(id, network)
  if network then
    return self:write(self:directory_of(id), "network", network)
  end
  os.remove(self:directory_of(id) .. "/network")
  return self:sync(self:directory_of(id))
end

--- The allocation goes first: what is left of a half-removed one is then only litter.
---@param id string
---@return true?, string?
function Store:remove(id)
  os.remove(self:directory_of(id) .. "/alloc")
  return disk.remove(self:directory_of(id))
end

--- Every allocation that was saved. One that cannot be read is an error, since its tasks may be
--- running and would otherwise be started again.
---@return { alloc: table, state: table? }[]?, string?
function Store:load()
  local saved = {}
  for _, id in ipairs(fs.list(self.root .. "/allocs") or {}) do
    local alloc, bad_alloc = read(self:directory_of(id) .. "/alloc")
    local state, bad_state = read(self:directory_of(id) .. "/state")
    if bad_alloc or bad_state then
      return nil, bad_alloc or bad_state
    elseif alloc then
      saved[#saved + 1] = { alloc = alloc, state = state }
    else
      self:remove(id)
    end
  end
  return saved
end

return store
