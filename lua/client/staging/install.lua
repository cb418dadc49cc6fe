--- Moves staged files to their place. Tasks may be changing that place, so every step is taken from an
--- open directory, and no link is followed. It runs in a worker, and raises its failures.
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local sys = require("core.sys")

local install = {}

local TYPE_BITS, DIRECTORY, LINK = 0xF000, 0x4000, 0xA000
local PERMISSIONS, USUAL = tonumber("777", 8), tonumber("755", 8)
local DEEPEST, LARGEST_COPY = 256, 256 << 20

---@param directory core.File
---@param name string
---@return string
local function at(directory, name)
  return ("/proc/self/fd/%d/%s"):format(directory:fd(), name)
end

--- A link may climb only at its start, and not above the allocation's directory. If every link is like
--- that, no chain of them leads out either.
---@param target string
---@param depth integer of the directory that holds the link
---@return boolean
local function stays_inside(target, depth)
  for part in target:gmatch("[^/]+") do
    depth = part == ".." and depth - 1 or part == "." and depth or math.min(depth, 0)
  end
  return depth >= 0 and target:sub(1, 1) ~= "/"
end

---@class staging.Rules
---@field owner_of fun(path: string): integer, integer
---@field check_links boolean?

--- Checks an entry and all below it, and gives them their owner.
---@param directory core.File
---@param name string
---@param path string from the staging directory
---@param depth integer that `directory` will have
---@param rules staging.Rules
local function adopt(directory, name, path, depth, rules)
  local kind = assert(directory:stat(name)).mode & TYPE_BITS
  if kind == LINK and rules.check_links then
    local target = assert(fs.readlink(at(directory, name)))
    assert(
      stays_inside(target, depth),
      ("the link %q to %q may lead out of the allocation's directory"):format(name, target)
    )
  elseif kind == DIRECTORY then
    assert(depth < DEEPEST, ("it has directories more than %d deep"):format(DEEPEST))
    local inner <close> = assert(directory:beneath(name))
    for _, child in ipairs(assert(fs.list(at(inner, ".")))) do
      adopt(inner, child, path .. "/" .. child, depth + 1, rules)
    end
  end
  if sys.uid() == 0 then
    assert(fs.chown(at(directory, name), rules.owner_of(path)))
  end
end

--- For a place on another file system, such as secrets/.
---@param from core.File
---@param name string
---@param to core.File
---@param new_name string
local function copy(from, name, to, new_name)
  local status = assert(from:stat(name))
  if status.mode & TYPE_BITS == LINK then
    os.remove(at(to, new_name))
    return assert(fs.symlink(assert(fs.readlink(at(from, name))), at(to, new_name)))
  end
  assert(status.size <= LARGEST_COPY, ("%q is too large to copy to another file system"):format(name))
  local source <close> = assert(from:beneath(name))
  local content = assert(files.read(("/proc/self/fd/%d"):format(source:fd())))
  assert(to:replace(new_name, content, status.mode & PERMISSIONS, status.owner, status.group))
end

--- A directory is merged with one that is there already.
---@param from core.File
---@param name string
---@param to core.File
---@param new_name string
local function move(from, name, to, new_name)
  local status, taken = assert(from:stat(name)), to:stat(new_name)
  local is_directory = status.mode & TYPE_BITS == DIRECTORY
  if taken and is_directory ~= (taken.mode & TYPE_BITS == DIRECTORY) then
    error(
      ("%q is there already, and is %s"):format(new_name, is_directory and "no directory" or "a directory"),
      0
    )
  elseif not (is_directory and taken) and os.rename(at(from, name), at(to, new_name)) then
    return
  elseif not is_directory then
    return copy(from, name, to, new_name)
  end
  local source <close> = assert(from:beneath(name))
  local target <close> = assert(to:directory(new_name, status.mode & PERMISSIONS))
  if not taken then
    assert(fs.chown(at(target, "."), status.owner, status.group))
  end
  for _, child in ipairs(assert(fs.list(at(source, ".")))) do
    move(source, child, target, child)
  end
end

--- The owners that an archive named, as `core.worker.unpack` listed them.
---@param stage core.File
---@return table<string, integer[]>
local function read_owners(stage)
  local source <close> = assert(stage:beneath("owners"))
  local packed, owners, position = assert(files.read(("/proc/self/fd/%d"):format(source:fd()))), {}, 1
  while position <= #packed do
    local path, uid, gid
    path, uid, gid, position = ("z I4 I4"):unpack(packed, position)
    owners[path:gsub("/+", "/"):gsub("/$", "")] = { uid, gid }
  end
  return owners
end

--- Each of `order.moves` has `from`, a path in the staging directory, and `to`, the parts of a path in
--- the allocation's. Files go to `order.owner`, or with `order.keep_owners` to whom the archive says.
---@param order table
function install.run(order)
  local stage <close> = assert(file.open(order.stage, "directory"))
  local owners = order.keep_owners and read_owners(stage) or {}
  local rules = { check_links = order.check_links }
  function rules.owner_of(path)
    return table.unpack(owners[path] or order.owner or { 0, 0 })
  end
  for _, wanted in ipairs(order.moves) do
    local above, name = ("./" .. wanted.from):match("^(.*)/(.*)$")
    local from <close> = stage:beneath(above)
    if from and from:stat(name) then
      local new_name, to = table.remove(wanted.to), assert(file.open(order.root, "directory"))
      adopt(from, name, wanted.from, #wanted.to, rules)
      for _, part in ipairs(wanted.to) do
        to = assert(to:directory(part, USUAL))
      end
      move(from, name, to, new_name)
    end
  end
end

return install
