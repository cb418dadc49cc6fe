--- Whole files and directory trees. A failure is `nil, message`.
local fs = require("core.fs")

local files = {}

---@param path string
---@return string?, string?
function files.read(path)
  local file <close>, problem = io.open(path, "rb")
  if not file then
    return nil, problem
  end
  local content, failure = file:read("a")
  return content, failure and ("%s: %s"):format(path, failure)
end

--- Drops the byte order mark that some editors put first.
---@param text string
---@return string
function files.without_mark(text)
  return text:sub(1, 3) == "\u{FEFF}" and text:sub(4) or text
end

---@param path string
---@return string
function files.directory_of(path)
  return path:match("^(.+)/[^/]*$") or (path:sub(1, 1) == "/" and "/" or ".")
end

--- Replaces a file so that, even after a power cut, it is either the old one or the new one.
---@param path string
---@param content string
---@param mode integer?
---@return true?, string?
function files.replace(path, content, mode)
  local temporary = path .. ".new"
  local ok, problem = fs.write(temporary, content, mode)
  if ok then
    ok, problem = fs.sync(temporary)
  end
  if ok then
    ok, problem = os.rename(temporary, path)
  end
  if ok then
    ok, problem = fs.sync(files.directory_of(path))
  end
  return ok or nil, problem
end

--- Makes a directory and its missing parents.
---@param path string
---@param mode integer? for the directory itself
---@return true?, string?
function files.make_directories(path, mode)
  local ok, problem, code = fs.mkdir(path, mode)
  if code == "ENOENT" and files.directory_of(path) ~= path then
    ok, problem = files.make_directories(files.directory_of(path))
    if ok then
      ok, problem, code = fs.mkdir(path, mode)
    end
  end
  if code == "EEXIST" and (fs.stat(path) or {}).kind == "directory" then
    return true
  end
  return ok, problem
end

--- Removes a tree that nobody else can write to. Symbolic links are not followed.
---@param path string
---@return true?, string?
function files.remove_tree(path)
  local info = fs.stat(path, true)
  if not info then
    return true
  end
  for _, name in ipairs(info.kind == "directory" and fs.list(path) or {}) do
    local ok, problem = files.remove_tree(path .. "/" .. name)
    if not ok then
      return nil, problem
    end
  end
  local ok, problem = os.remove(path)
  return ok or nil, problem
end

--- Makes a new private directory under `TMPDIR`.
---@param prefix string
---@return string? path, string?
function files.temporary_directory(prefix)
  local path = ("%s/%s%s"):format(os.getenv("TMPDIR") or "/tmp", prefix, require("core.sys").uuid():sub(1, 8))
  local ok, problem = fs.mkdir(path, tonumber("700", 8))
  return ok and path, problem
end

return files
