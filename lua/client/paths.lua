--- The paths that a job gives for a task's files. They start in the task's directory, and may reach
--- anywhere in its allocation's. The kernel confines each lookup, so no link leads out.
local file = require("core.file")
local tables = require("util.tables")

local paths = {}

local MOST_READ = 16 << 20

--- Wherever a driver shows these to the task, here is where they are.
local DIRECTORIES = { NOMAD_TASK_DIR = "local", NOMAD_SECRETS_DIR = "secrets", NOMAD_ALLOC_DIR = "../alloc" }

--- Interpolates a path.
---@param task client.TaskRunner
---@param text string
---@return string
function paths.expand(task, text)
  local known = tables.merge(task:environment(), task:values(), DIRECTORIES)
  return (text:gsub("%${([%w_.-]+)}", known))
end

--- The parts of a path from the allocation's directory.
---@param task client.TaskRunner
---@param path string
---@return string[]?, string?
function paths.resolve(task, path)
  local root = task.owner.directory .. "/"
  local inside = path:sub(1, #root) == root
  local parts = inside and {} or { task.name }
  for part in path:sub(inside and #root or 1):gmatch("[^/]+") do
    if part == ".." and not table.remove(parts) or part:find("\0", 1, true) then
      return nil, ("%q is outside the allocation's directory"):format(path)
    end
    parts[#parts + 1] = part ~= "." and part ~= ".." and part or nil
  end
  -- Such a task has the shared directory mounted over its own alloc/.
  local loaded = task.owner.client.drivers[task.definition.Driver]
  if loaded and loaded.driver.rooted and parts[1] == task.name and parts[2] == "alloc" then
    table.remove(parts, 1)
  end
  return parts
end

---@param source core.File
---@return string?, string?
local function read_all(source)
  local pieces, size = {}, 0
  repeat
    local piece, problem = source:read(1 << 20)
    if not piece or size + #piece > MOST_READ then
      return nil, problem or ("it is larger than %d MiB"):format(MOST_READ >> 20)
    end
    pieces[#pieces + 1], size = piece, size + #piece
  until piece == ""
  return table.concat(pieces)
end

--- Returns a function that reads a file.
---@param task client.TaskRunner
---@param path string
---@param anywhere boolean? an absolute path is one of this machine
---@return fun(): string?, string?
function paths.reader(task, path, anywhere)
  return function()
    local outside = anywhere and path:sub(1, 1) == "/" and not path:find("\0", 1, true)
    local parts, problem = outside and { path:sub(2) } or nil, nil
    if not parts then
      parts, problem = paths.resolve(task, path)
    end
    local root <close> = parts and file.open(outside and "/" or task.owner.directory, "directory")
    if not parts or not root then
      return nil, problem or "the allocation's directory is gone"
    end
    local source <close>, failure = root:beneath(table.concat(parts, "/"), true)
    local content
    if source then
      content, failure = read_all(source)
    end
    return content,
      not content and ("cannot read %q within the allocation's directory: %s"):format(path, failure) or nil
  end
end

--- Who may read what is secret to a task: its user alone, if it names one that this machine knows.
--- Otherwise all may who can reach its directory.
---@param task client.TaskRunner
---@return integer? uid
function paths.sole_reader(task)
  local name = task.definition.User
  local user = name ~= "" and require("core.sys").uid() == 0 and require("core.exec").user(name)
  return user and user.uid or nil
end

--- Puts a file in place in one step, making its directories. It follows no link.
---@param task client.TaskRunner
---@param path string
---@param content string
---@param attributes { mode: integer, uid: integer?, gid: integer? }
---@return true?, string?
function paths.write(task, path, content, attributes)
  local parts, problem = paths.resolve(task, path)
  if not parts or not parts[2] then
    return nil, problem or ("%q is not a place for a file"):format(path)
  end
  local name = table.remove(parts)
  local directory
  directory, problem = file.open(task.owner.directory, "directory")
  for _, part in ipairs(parts) do
    local outer <close> = directory
    if outer then
      directory, problem = outer:directory(part, tonumber("755", 8))
    end
  end
  local parent <close> = directory
  if parent then
    problem = select(2, parent:replace(name, content, attributes.mode, attributes.uid, attributes.gid))
  end
  return not problem or nil, problem and ("cannot write %q: %s"):format(path, problem)
end

return paths
