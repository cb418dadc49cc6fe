--- An allocation's directory.
---
---     alloc/{data,logs,tmp}                  shared by its tasks
---     TASK/{local,private,secrets,tmp}       each task's own
---
--- Tasks may run as any user, so these are open to all; the directory above them cannot be listed.
--- Tasks may also replace what is in them, so every step is taken from an open directory.
local exec = require("core.exec")
local file = require("core.file")

local alloc_dir = {}

local OPEN, STICKY, READABLE = tonumber("777", 8), tonumber("1777", 8), tonumber("755", 8)
local SHARED = { data = OPEN, logs = OPEN, tmp = OPEN }
local OWN = { ["local"] = OPEN, private = OPEN, secrets = OPEN, tmp = STICKY }

---@param root string
---@param name string
---@param children table<string, integer>
---@return core.File? directory
---@return string?
local function build(root, name, children)
  local parent <close>, problem = file.open(root:match("^(.*)/"), "directory")
  if not parent then
    return nil, problem
  end
  local top <close>, no_top = parent:directory(root:match("[^/]+$"), READABLE)
  if not top then
    return nil, no_top
  end
  local directory, failure = top:directory(name, OPEN)
  for child, mode in pairs(directory and children or {}) do
    local made <close>, no_child = assert(directory):directory(child, mode)
    if not made then
      assert(directory):close()
      return nil, name .. "/" .. no_child
    end
  end
  return directory, failure
end

---@param name string
---@return boolean
function alloc_dir.is_task_name(name)
  return name ~= "alloc" and not name:find("^%.?%.?$") and not name:find("[/%z]")
end

--- Makes whatever is missing of the shared directory and the task's own.
---@param root string
---@param task string
---@return core.File? logs the log directory
---@return string?
function alloc_dir.prepare(root, task)
  if not alloc_dir.is_task_name(task) then
    return nil, ('a task cannot be called "%s"'):format(task)
  end
  local own <close>, problem = build(root, task, OWN)
  if not own then
    return nil, problem
  end
  local shared <close>, failure = build(root, "alloc", SHARED)
  if not shared then
    return nil, failure
  end
  return shared:directory("logs", OPEN)
end

--- Opens alloc/tmp, which may be needed before any task's directory is.
---@param root string
---@return core.File?, string?
function alloc_dir.shared_tmp(root)
  local shared <close>, problem = build(root, "alloc", SHARED)
  if not shared then
    return nil, problem
  end
  return shared:directory("tmp", OPEN)
end

local warned = false

--- Puts a task's secrets/ in memory, unless it is there already. An agent that may not mount says so once.
---@param root string
---@param task table
---@return string? problem
function alloc_dir.mount_secrets(root, task)
  local directory <close>, problem = file.open(root .. "/" .. task.Name, "directory")
  if not directory then
    return problem
  end
  local size = math.max((task.Resources or {}).SecretsMB or 0, 1) << 20
  local _, failure, code = exec.mount_memory(directory:fd(), "secrets", size)
  if code ~= "EPERM" and code ~= "EACCES" then
    return failure
  elseif not warned then
    warned = true
    require("log").named("client"):warn("secrets/ is on the disk, because the agent may not mount")
  end
end

---@param root string
---@param task string
function alloc_dir.unmount_secrets(root, task)
  if not task:find("[/%z]") then
    exec.unmount(("%s/%s/secrets"):format(root, task))
  end
end

--- Makes the first directory of each path, with nothing in it.
---@param root string
---@param paths string[][]
---@return string? problem
function alloc_dir.make_parents(root, paths)
  for _, parts in ipairs(paths) do
    local directory <close>, problem = build(root, parts[1], {})
    if not directory then
      return problem
    end
  end
end

--- Moves what a sticky ephemeral disk keeps: alloc/data, and each task's local/.
---@param previous string
---@param root string
---@param tasks string[]
function alloc_dir.inherit(previous, root, tasks)
  local kept = { alloc = "data" }
  for _, task in ipairs(tasks) do
    kept[task] = kept[task] or "local"
  end
  for name, child in pairs(kept) do
    local directory <close> = build(root, name, {})
    if directory then
      os.rename(("%s/%s/%s"):format(previous, name, child), ("%s/%s/%s"):format(root, name, child))
    end
  end
end

return alloc_dir
