--- Looks into an allocation's directory. Tasks can put links there, so a path is opened beneath the
--- directory first, and whatever is checked is checked on the open file.
local file = require("core.file")
local fs = require("core.fs")
local strings = require("util.strings")
local tables = require("util.tables")

local files = {}

local KIND, DIRECTORY, REGULAR = 0xf000, 0x4000, 0x8000
local KIND_LETTERS =
  { [DIRECTORY] = "d", [0xa000] = "L", [0x1000] = "p", [0xc000] = "S", [0x2000] = "Dc", [0x6000] = "D" }
local BINARY = "application/octet-stream"

---@param opened core.File
---@return string
local function path_of(opened)
  return "/proc/self/fd/" .. opened:fd()
end

---@param root string
---@param path string
---@return core.File? opened
---@return string? problem
---@return integer? status
function files.open(root, path)
  if path:find("\0", 1, true) then
    return nil, "the path contains a NUL byte", 400
  end
  local top <close>, problem, code = file.open(root, "directory")
  local opened
  if top then
    opened, problem, code = top:beneath("./" .. path, true)
    -- The kernel refuses every absolute link. Where one leads back inside, that path is opened instead.
    local resolved = code == "EXDEV" and fs.realpath(root .. "/" .. path) or ""
    if resolved:sub(1, #root + 1) == root .. "/" then
      opened, problem, code = top:beneath(resolved:sub(#root + 2), true)
    end
  end
  if code == "EXDEV" then
    return nil, "Path escapes the alloc directory", 403
  elseif code == "ENOENT" then
    return nil, ("open %s: no such file or directory"):format(path), 404
  end
  return opened, problem, problem and 400
end

--- Opens a regular file, unless it is among a task's secret or private ones.
---@param root string
---@param path string
---@return core.File? opened
---@return string? problem
---@return integer? status
function files.open_readable(root, path)
  local opened, problem, status = files.open(root, path)
  if not opened then
    return nil, problem, status
  end
  local kind, place = assert(opened:stat()).mode & KIND, fs.realpath(path_of(opened))
  local task, folder = (place or ""):match("^([^/]+)/([^/]+)/", #root + 2)
  if kind ~= REGULAR then
    problem, status =
      ('file "%s" is %s'):format(path, kind == DIRECTORY and "a directory" or "not a regular file"), 400
  elseif not place then
    problem, status = ("open %s: no such file or directory"):format(path), 404
  elseif task ~= "alloc" and (folder == "secrets" or folder == "private") then
    problem, status = ("Reading %s file prohibited: %s"):format(folder:gsub("s$", ""), path), 403
  else
    return opened
  end
  opened:close()
  return nil, problem, status
end

--- Spelt as Go spells it, such as "dtrwxrwxrwx".
---@param mode integer
---@return string
local function mode_text(mode)
  local function letter(bit, set, unset)
    return mode & bit ~= 0 and set or unset
  end
  local text = (KIND_LETTERS[mode & KIND] or "")
    .. letter(0x800, "u", "")
    .. letter(0x400, "g", "")
    .. letter(0x200, "t", "")
  text = text == "" and "-" or text
  for position, name in ("rwxrwxrwx"):gmatch("()(.)") do
    text = text .. letter(0x200 >> position, name, "-")
  end
  return text
end

---@param name string
---@param status core.FileStatus
---@return table info an AllocFileInfo
local function describe(name, status)
  return {
    Name = name,
    IsDir = status.mode & KIND == DIRECTORY,
    Size = status.size,
    FileMode = mode_text(status.mode),
    ModTime = status.modified,
  }
end

--- The names in an open directory.
---@param directory core.File
---@return string[]
function files.names(directory)
  return fs.list(path_of(directory)) or {}
end

---@param root string
---@param path string
---@return table[]? infos
---@return string?, integer?
function files.list(root, path)
  local directory <close>, problem, status = files.open(root, path)
  if not directory then
    return nil, problem, status
  elseif assert(directory:stat()).mode & KIND ~= DIRECTORY then
    return nil, ("open %s: not a directory"):format(path), 400
  end
  local infos = {}
  for name in tables.sorted(tables.set(files.names(directory))) do
    local entry = directory:stat(name)
    infos[#infos + 1] = entry and describe(name, entry)
  end
  return infos
end

--- Never a type that a browser would run: the files are the tasks' to write.
---@param name string
---@param head string
---@return string
local function content_type(name, head)
  if name:find("%.json$") then
    return "application/json"
  end
  return (head == "" or head:find("[\0-\8\11\14-\26\28-\31]")) and BINARY or "text/plain; charset=utf-8"
end

---@param root string
---@param path string
---@return table? info
---@return string?, integer?
function files.stat(root, path)
  local opened <close>, problem, status = files.open(root, path)
  if not opened then
    return nil, problem, status
  end
  local found = assert(opened:stat())
  local whole = (root .. "/" .. path):gsub("/%.%f[/%z]", "")
  local info = describe(strings.after_last(strings.trim_end(whole, "/"), "/"), found)
  info.ContentType = found.mode & KIND == REGULAR and content_type(info.Name, opened:read(512, 0) or "")
    or BINARY
  return info
end

return files
