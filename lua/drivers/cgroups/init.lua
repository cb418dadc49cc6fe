--- Makes the cgroups that limit tasks, beneath the agent's own or beneath `cgroup_parent`.
---
---     PARENT/share/TASK      on the cores that no task has reserved
---     PARENT/reserve/TASK    on cores of its own
---
--- On version 1 only the cpuset hierarchy has that middle level, and tasks join its `share` directly.
local async = require("async")
local duration = require("util.duration")
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local group = require("drivers.cgroups.group")
local ranges = require("util.ranges")
local sys = require("core.sys")
local tables = require("util.tables")
local tree = require("drivers.cgroups.tree")
local logger = require("log").named("client.cgroups")

local cgroups = {}

local CONTROLLERS = { "memory", "cpu", "cpuacct", "cpuset", "unified" }
local MIN_SHARES, MAX_SHARES, MAX_WEIGHT = 2, 262144, 10000
local DIRECTORY = tonumber("755", 8)
local LONGEST_PAUSE = 300 * duration.MILLISECOND

---@class cgroups.Manager
---@field problem string? why no task can be limited here
---@field package places table<string, cgroups.Place>
---@field package configured string? cgroup_parent
---@field package withheld Ranges cores that are kept for the host
---@field package parents table<string, string>? by controller, once they are made
---@field package offered table<string, true>? the controllers that work
---@field package pool cgroups.Pool?
---@field package locks core.File[]
local Manager = {}
Manager.__index = Manager

---@param path string
---@return string
local function read(path)
  return (files.read(path) or ""):match("[^\n]*")
end

---@param ok any
---@param problem string?
local function must(ok, problem)
  if not ok then
    error(problem, 0)
  end
end

--- On version 1 a cpuset takes no process until it has cores and memory.
---@param directory string
local function inherit_cpuset(directory)
  for _, name in ipairs({ "/cpuset.mems", "/cpuset.cpus" }) do
    if read(directory .. name) == "" then
      must(fs.write(directory .. name, read(files.directory_of(directory) .. name)))
    end
  end
end

--- Lets the children of a version 2 cgroup use the controllers that it has.
---@param directory string
---@return true?, string?, string?
local function delegate(directory)
  local has, control = read(directory .. "/cgroup.controllers"), directory .. "/cgroup.subtree_control"
  local given = read(control)
  -- One at a time, since a write fails whole. Memory is first: the others would not be refused for the
  -- processes that are in the cgroup, but would make it a threaded one.
  for _, name in ipairs({ "memory", "cpu", "cpuset" }) do
    local word = "%f[%a]" .. name .. "%f[%A]"
    if has:find(word) and not given:find(word) then
      local ok, problem, code = fs.write(control, "+" .. name)
      if name == "cpu" and code == "EINVAL" then
        logger:warn(
          "tasks get no CPU weights: a real-time process is outside the root cgroup",
          "error",
          problem
        )
      elseif not ok then
        return nil, problem, code
      end
    end
  end
  return true
end

--- As `delegate`. If the cgroup is the agent's own, its processes first move a level down.
---@param directory string
---@param place cgroups.Place
local function open_up(directory, place)
  local ok, problem, code = delegate(directory)
  for _ = 1, code == "EBUSY" and directory == place.own and 5 or 0 do
    fs.mkdir(directory .. "/" .. tree.LEAF, DIRECTORY)
    for pid in (files.read(directory .. "/cgroup.procs") or ""):gmatch("[1-9]%d*") do
      fs.write(("%s/%s/cgroup.procs"):format(directory, tree.LEAF), pid)
    end
    ok, problem = delegate(directory)
  end
  must(ok, problem)
end

---@param controller string
---@param directory string
local function make(controller, directory)
  local ok, problem, code = fs.mkdir(directory, DIRECTORY)
  must(ok or code == "EEXIST", problem)
  if controller == "cpuset" then
    inherit_cpuset(directory)
  end
end

--- Removes what agents that are gone have left empty. One that is alive holds a lock on its parent.
---@param own string
local function sweep(own)
  for _, name in ipairs(fs.list(own) or {}) do
    local directory <close> = name:find("^drover%-%x+$") and file.open(own .. "/" .. name, "directory")
    if directory and directory:lock() then
      tree.remove(own .. "/" .. name)
    end
  end
end

---@param node_id string
---@return string
local function default_name(node_id)
  return "drover-" .. node_id:sub(1, 8)
end

---@param node_id string
---@return string
function Manager:parent_name(node_id)
  return self.configured or default_name(node_id)
end

---@param controller string
---@param node_id string
---@return string directory
function Manager:make_parent(controller, node_id)
  local place = self.places[controller]
  local directory = self.configured and place.mount or place.own
  for name in self:parent_name(node_id):gmatch("[^/]+") do
    if controller == "unified" then
      open_up(directory, place)
    end
    directory = directory .. "/" .. name
    make(controller, directory)
  end
  if not self.configured then
    local lock, problem = file.open(directory, "directory")
    must(lock and lock:lock(), problem or directory .. " is locked")
    table.insert(self.locks, lock)
    sweep(place.own)
  end
  return directory
end

---@param node_id string
function Manager:set_up(node_id)
  self:unlock()
  self.parents = nil
  local parents, offered, by_mount = {}, {}, {}
  for _, controller in ipairs(CONTROLLERS) do
    local place = self.places[controller]
    if place then
      by_mount[place.mount] = by_mount[place.mount] or self:make_parent(controller, node_id)
      parents[controller], offered[controller] = by_mount[place.mount], true
    end
  end
  local divided = parents.unified or parents.cpuset
  if parents.unified then
    must(delegate(divided))
    for name in read(divided .. "/cgroup.subtree_control"):gmatch("%S+") do
      offered[name] = true
    end
  end
  for _, name in ipairs(divided and { "/share", "/reserve" } or {}) do
    make(parents.unified and "unified" or "cpuset", divided .. name)
    must(not parents.unified or delegate(divided .. name))
  end
  if offered.cpuset then
    local all = read(divided .. (parents.unified and "/cpuset.cpus.effective" or "/cpuset.effective_cpus"))
    local cores = tables.filter(ranges.expand(ranges.parse(all) or {}), function(core)
      return not ranges.contain(self.withheld, core)
    end)
    self.pool = { directory = divided, cores = cores[1] and ranges.format(cores) or all }
    must(group.divide_cores(self.pool))
  end
  self.parents, self.offered = parents, offered
end

--- Each limit's controller, file and value. One with no controller may be missing from the kernel.
---@param granted table the task's AllocatedTaskResources
---@param unified boolean
---@return table[]
local function limits(granted, unified)
  local memory, most = granted.Memory.MemoryMB, granted.Memory.MemoryMaxMB
  local hard, soft = most >= 0 and math.max(memory, most) << 20, most ~= 0 and memory << 20
  local shares = math.min(math.max(granted.Cpu.CpuShares, MIN_SHARES), MAX_SHARES)
  local cores = next(granted.Cpu.ReservedCores or {}) and ranges.format(granted.Cpu.ReservedCores)
  if unified then
    return {
      { "memory", "memory.max", hard },
      { "memory", "memory.low", soft },
      { "memory", "memory.swap.max", 0, optional = true },
      { "cpu", "cpu.weight", 1 + (shares - MIN_SHARES) * (MAX_WEIGHT - 1) // (MAX_SHARES - MIN_SHARES) },
      { "cpuset", "cpuset.cpus", cores },
    }
  end
  return {
    { "memory", "memory.limit_in_bytes", hard },
    { "memory", "memory.soft_limit_in_bytes", soft, optional = true }, -- real-time kernels refuse it
    { "memory", "memory.swappiness", 0 },
    { "cpu", "cpu.shares", shares },
    { "cpuset", "cpuset.cpus", cores },
  }
end

---@param run drivers.Run
---@return string
local function name_of(run)
  local task = run.task.Name:gsub("[^%w_.-]", function(byte)
    return ("%%%02X"):format(byte:byte())
  end)
  return run.alloc.ID .. "." .. (#task <= 200 and task or run.record:match("[^/]+$"))
end

---@param made cgroups.Group filled as the directories are made
---@param run drivers.Run
---@param granted table
function Manager:fill(made, run, granted)
  local name, joined = name_of(run), {}
  local reserves = self.offered.cpuset and next(granted.Cpu.ReservedCores or {})
  for controller, parent in tables.sorted(assert(self.parents)) do
    local divided = controller == "unified" or controller == "cpuset"
    local directory = parent .. (not divided and "" or reserves and "/reserve" or "/share")
    if controller ~= "cpuset" or reserves then
      directory = directory .. "/" .. name
      made.own[controller] = directory
      make(controller, directory)
    end
    -- To move only the calling thread spares version 1 a lock that costs milliseconds.
    joined[directory .. (controller == "unified" and "/cgroup.procs" or "/tasks")] = true
  end
  made.joins, made.pool = tables.keys(joined), reserves and self.pool or nil
  for _, limit in ipairs(limits(granted, made.own.unified ~= nil)) do
    local controller, setting, value = table.unpack(limit, 1, 3)
    if value and self.offered[controller] then
      local ok, problem =
        fs.write((made.own.unified or made.own[controller]) .. "/" .. setting, tostring(value))
      must(ok or limit.optional, problem)
    end
  end
  if made.own.unified and granted.Memory.MemoryMaxMB ~= 0 then
    group.pass_up_protection(made.own.unified)
  end
  if made.pool then
    must(group.divide_cores(made.pool))
  end
end

---@return boolean
function Manager:has_parents()
  for _, parent in pairs(self.parents or {}) do
    if not fs.stat(parent) then
      return false
    end
  end
  return self.parents ~= nil
end

--- Makes the parents, also after they have been removed. Another agent's sweep can take one in the moment before it
--- is locked, and holds the lock itself while it does.
---@param node_id string
---@return boolean, string?
function Manager:ensure_parents(node_id)
  local pause = duration.MILLISECOND
  while not self:has_parents() do
    local _, problem = pcall(self.set_up, self, node_id)
    if self:has_parents() then
      break
    elseif pause > LONGEST_PAUSE then
      return false, problem or "its parent was removed"
    end
    async.sleep(pause)
    pause = pause * 4
  end
  return true
end

--- The cgroups of one run, with its limits set.
---@param run drivers.Run
---@param any_memory boolean? set no limit on its memory
---@return cgroups.Group?, string?
function Manager:create(run, any_memory)
  local granted = run.alloc.AllocatedResources.Tasks[run.task.Name]
  if any_memory then
    granted = { Cpu = granted.Cpu, Memory = { MemoryMB = granted.Memory.MemoryMB, MemoryMaxMB = -1 } }
  end
  local made = { own = {}, joins = {} }
  local ok, problem = self:ensure_parents(run.alloc.NodeID)
  if ok then
    ok, problem = pcall(self.fill, self, made, run, granted)
  end
  if not ok then
    group.remove(made)
    return nil, "cannot make the task's cgroup: " .. problem
  end
  return made
end

function Manager:unlock()
  while self.locks[1] do
    table.remove(self.locks):close()
  end
end

--- Removes the agent's parent cgroups, unless tasks are still in them.
---@param node_id string
function Manager:close(node_id)
  for _, controller in ipairs(self.configured and {} or CONTROLLERS) do
    local place = self.places[controller]
    local parent = place and place.own .. "/" .. default_name(node_id)
    local tasks = parent and tree.children(parent .. (controller == "unified" and "/share" or ""))
    -- The cgroup of a task that has just ended still holds the cause, for the next agent to read.
    if tasks and (controller == "cpuset" or not tasks[1]) then
      tree.remove(parent)
    end
  end
  self:unlock()
end

---@param places table<string, cgroups.Place>
---@param configured string?
---@return string? problem
local function check(places, configured)
  local place = places.unified or places.memory
  if ("/%s/"):format(configured):find("/../", 1, true) then
    return "cgroup_parent must not contain .."
  elseif not place then
    return "no cgroup file system is mounted for writing"
  end
  local base = configured and place.mount or place.own
  if (fs.stat(base) or {}).owner ~= sys.uid() then
    return ("the agent's user does not own %s"):format(base)
  elseif places.unified and not read(base .. "/cgroup.controllers"):find("memory") then
    return base .. " has no memory controller"
  end
  for controller, other in pairs(places) do
    places[controller] = (fs.stat(configured and other.mount or other.own) or {}).owner == sys.uid() and other
      or nil
  end
end

local managers = setmetatable({}, { __mode = "k" })

--- A client's manager. It makes nothing until a task starts.
---@param settings client.Settings
---@return cgroups.Manager
function cgroups.of(settings)
  if not managers[settings] then
    local places, configured = tree.places(), settings.client.CgroupParent
    if configured == "" then
      -- systemd could not start the agent again in a service's cgroup that has limited children.
      local service = places.unified and sys.uid() == 0 and places.unified.own:find("%.service$")
      configured = service and "drover.slice" or nil
    end
    managers[settings] = setmetatable({
      places = places,
      configured = configured,
      problem = check(places, configured),
      withheld = ranges.parse(settings.client.Reserved.Cores) or {},
      locks = {},
    }, Manager)
  end
  return managers[settings]
end

return cgroups
