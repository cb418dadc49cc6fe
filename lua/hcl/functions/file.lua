--- Functions on paths and files. Those that look at the machine need the scope to have a directory.
local fs = require("core.fs")
local scopes = require("hcl.scope")
local value = require("hcl.value")

---@type table<string, hcl.Function>
local functions = {}

local ENTRY_STEPS, LONGEST_GLOB = 20, 1024

--- Removes ".", ".." and extra slashes, without looking at the disk.
---@param path string
---@return string
local function clean(path)
  local parts, root = {}, path:match("^/?")
  for part in path:gmatch("[^/]+") do
    if part == ".." and #parts > 0 and parts[#parts] ~= ".." then
      parts[#parts] = nil
    elseif part ~= "." and not (part == ".." and root ~= "") then
      parts[#parts + 1] = part
    end
  end
  return (#parts > 0 or root ~= "") and root .. table.concat(parts, "/") or "."
end

functions.dirname = {
  "string",
  cost = 8,
  run = function(path)
    return clean(path:match("^.*/") or "")
  end,
}

functions.basename = {
  "string",
  run = function(path)
    return path == "" and "." or (path:reverse():match("[^/]+") or "/"):reverse()
  end,
}

---@param path string
---@return string?, string?
local function expand_home(path)
  if not path:find("^~") then
    return path
  elseif path:find("^~[^/]") then
    return nil, "only your own home directory can be written with ~"
  end
  local home = os.getenv("HOME")
  return home and clean(home .. "/" .. path:sub(2)), "HOME is not set"
end

--- Defines a function that looks at the machine.
---@param name string
---@param count integer  of its parameters, all strings
---@param run fun(scope: hcl.Scope, path: string, more: string): hcl.Value?, string?
local function define(name, count, run)
  functions[name] = {
    "string",
    count > 1 and "string" or nil,
    scoped = true,
    run = function(scope, path, more)
      if not scope.context.directory then
        return nil, "filesystem functions are disabled here"
      elseif path:find("%z") then
        return nil, "the path holds a NUL"
      end
      scopes.spend(scope, ENTRY_STEPS)
      return run(scope, path, more)
    end,
  }
end

---@param scope hcl.Scope
---@param path string
---@return string
local function locate(scope, path)
  path = expand_home(path) or path
  return clean(path:find("^/") and path or scope.context.directory .. "/" .. path)
end

define("pathexpand", 1, function(_, path)
  return expand_home(path)
end)

define("abspath", 1, function(_, path)
  return clean(path:find("^/") and path or (fs.cwd() or "") .. "/" .. path)
end)

define("file", 1, function(scope, path)
  local text, why = require("hcl.source").read(locate(scope, path))
  return text and utf8.len(text) and text or nil, why or path .. " is not UTF-8; use filebase64"
end)

define("filebase64", 1, function(scope, path)
  local bytes, why = require("hcl.source").read(locate(scope, path))
  return bytes and require("core.crypto").to_base64(bytes), why
end)

define("fileexists", 1, function(scope, path)
  local info, why, code = fs.stat(locate(scope, path))
  if info and info.kind == "file" or code == "ENOENT" then
    return info ~= nil
  end
  return nil, why or path .. " is not a regular file"
end)

local WILDCARDS = { ["*"] = "[^/]*", ["?"] = "[^/]", ["{"] = "(?:", ["}"] = ")" }

---@param glob string
---@return string pattern  a regular expression
local function translate(glob)
  local parts, at, open = {}, 1, 0
  while at <= #glob do
    local whole = at == 1 or glob:sub(at - 1, at - 1) == "/"
    local token = whole and (glob:match("^%*%*/", at) or glob:match("^%*%*$", at))
      or glob:match("^%[[^%]]+%]", at)
      or glob:match("^\\?.", at)
    open = open + (token == "{" and 1 or token == "}" and -1 or 0)
    parts[#parts + 1] = token == "**/" and "(?:.*/)?"
      or token == "**" and ".*"
      or token == "," and open > 0 and "|"
      or WILDCARDS[token]
      or token:find("^%[") and token
      or token:sub(-1):gsub("%p", "\\%0")
    at = at + #token
  end
  return "(?s)^" .. table.concat(parts) .. "$"
end

---@class hcl.FileSearch
---@field scope hcl.Scope
---@field root string
---@field regex core.Regex
---@field found string[]

---@param search hcl.FileSearch
---@param prefix string  empty, or a directory under the root and a slash
---@param levels integer  of directories still to enter
local function walk(search, prefix, levels)
  for _, name in ipairs(fs.list(search.root .. "/" .. prefix) or {}) do
    local path = prefix .. name
    local kind = (fs.stat(search.root .. "/" .. path) or {}).kind
    scopes.spend(search.scope, ENTRY_STEPS)
    if kind == "directory" and levels > 0 then
      walk(search, path .. "/", levels - 1)
    elseif kind == "file" and search.regex:match(path) then
      table.insert(search.found, value.normalize(path))
    end
  end
end

define("fileset", 2, function(scope, path, glob)
  if #glob > LONGEST_GLOB then
    return nil, ("the pattern is longer than %d bytes"):format(LONGEST_GLOB)
  end
  glob = clean("./" .. glob)
  local regex, why = require("core.regex").compile(translate(glob))
  if not regex then
    return nil, "invalid pattern: " .. why
  end
  local fixed, rest = glob:match("^([^*?[{\\]*/)(.*)$")
  local levels = glob:find("**", 1, true) and 100 or select(2, (rest or glob):gsub("/", ""))
  local search = { scope = scope, root = locate(scope, path), regex = regex, found = {} }
  walk(search, fixed or "", levels)
  return value.set(search.found, "string")
end)

return functions
