--- Directories of the cgroup file system: where they are, and how they are read and removed.
local exec = require("core.exec")
local files = require("util.files")
local fs = require("core.fs")
local sys = require("core.sys")

local tree = {}

tree.ROOT = "/sys/fs/cgroup"

--- Version 2 lets a cgroup have processes or limited children, not both. The processes go here.
tree.LEAF = "drover-agent"

---@class cgroups.Place
---@field mount string
---@field own string the agent's cgroup in it

--- By controller on version 1; on version 2 there is only `unified`. Read-only mounts are left out.
---@return table<string, cgroups.Place>
function tree.places()
  local own, places = {}, {}
  for controllers, path in (files.read("/proc/self/cgroup") or ""):gmatch("%d+:([^:]*):([^\n]*)") do
    for controller in (controllers == "" and "unified" or controllers):gmatch("[^,]+") do
      own[controller] = path:gsub("/drover%-agent$", ""):gsub("/$", "")
    end
  end
  local unified = fs.stat(tree.ROOT .. "/cgroup.controllers")
  local pattern = "(%S+) (/sys/fs/cgroup%S*) (r[ow])[^\n]- %- (cgroup2?) %S+ (%S+)"
  for line in (files.read("/proc/self/mountinfo") or ""):gmatch("[^\n]+") do
    local root, mount, access, kind, options = line:match(line:find(" - cgroup", 1, true) and pattern or "^$")
    if mount and (kind == "cgroup2") == (unified ~= nil) and (not unified or mount == tree.ROOT) then
      root = root:gsub("/$", "")
      for controller in (unified and "unified" or options):gmatch("[^,]+") do
        local path = own[controller]
        local usable = access == "rw" and path and path:sub(1, #root) == root and not path:find("^/%.%.")
        places[controller] = usable and { mount = mount, own = mount .. path:sub(#root + 1) } or nil
      end
    end
  end
  return places
end

--- A file that holds one number, or the number on the line of it that starts with `key`.
---@param path string
---@param key string?
---@return integer?
function tree.number(path, key)
  return math.tointeger(("\n" .. (files.read(path) or "")):match(key and "\n" .. key .. " (%d+)" or "%d+"))
end

---@param directory string
---@return string[] paths
function tree.children(directory)
  local found = {}
  for _, name in ipairs(fs.list(directory) or {}) do
    local info = fs.stat(directory .. "/" .. name)
    found[#found + 1] = info and info.kind == "directory" and directory .. "/" .. name or nil
  end
  return found
end

---@param directory string
local function kill_members(directory)
  local held = {}
  for pid in (files.read(directory .. "/cgroup.procs") or ""):gmatch("%d+") do
    held[pid] = exec.open(math.tointeger(pid) or 0)
  end
  -- One that is listed again after it was taken hold of is no stranger with a reused PID.
  for pid in (files.read(directory .. "/cgroup.procs") or ""):gmatch("%d+") do
    if held[pid] then
      held[pid]:signal(sys.signals.SIGKILL)
    end
  end
  for _, process in pairs(held) do
    process:close()
  end
end

--- Removes a cgroup and those in it, as far as they are empty.
---@param directory string
---@param kill boolean? signal what is in them, so that a later try succeeds
---@return boolean gone
function tree.remove(directory, kill)
  if os.remove(directory) or not fs.stat(directory) then
    return true
  elseif kill then
    kill_members(directory)
  end
  for _, child in ipairs(tree.children(directory)) do
    tree.remove(child, kill)
  end
  return os.remove(directory) == true
end

return tree
