local format = require("hcl.format")
local fs = require("core.fs")
local sources = require("hcl.source")
local tables = require("util.tables")

---@class cmd.Formatting
---@field options table
---@field cli cmd.Session
---@field status integer

---@param run cmd.Formatting
---@param problem string?
local function complain(run, problem)
  run.cli:error("%s", problem)
  run.status = 1
end

---@param run cmd.Formatting
---@param path string
---@param from_input boolean?
local function format_file(run, path, from_input)
  local options = run.options
  local text, problem, formatted
  if from_input then
    text, problem = sources.read_open(io.stdin, path)
  else
    text, problem = sources.read(path)
  end
  if text then
    formatted, problem = format(text, path)
  end
  if not formatted then
    return complain(run, problem)
  end
  local lists, writes = options.list and not from_input, options.write and not (options.check or from_input)
  if formatted ~= text then
    if lists then
      run.cli:say("%s", path)
    end
    -- Written in place, so that links, the owner and the mode stay.
    local failure = writes and select(2, fs.write(path, formatted))
    if failure then
      complain(run, failure)
    end
    run.status = options.check and 1 or run.status
  end
  if not (lists or writes) then
    run.cli:write(formatted)
  end
end

---@param path string
---@return boolean
local function is_hcl(path)
  return (path:find("%.hcl$") or path:find("%.nomad$")) ~= nil
end

---@param run cmd.Formatting
---@param directory string
local function format_directory(run, directory)
  local names, problem = fs.list(directory)
  if not names then
    return complain(run, problem)
  end
  local prefix = (directory .. "/"):gsub("/+", "/"):gsub("^%./", "")
  for name in tables.sorted(tables.set(names)) do
    local path = prefix .. name
    if (fs.stat(path, true) or {}).kind ~= "directory" then
      if is_hcl(name) then
        format_file(run, path)
      end
    elseif run.options.recursive then
      format_directory(run, path)
    end
  end
end

return {
  summary = "Lay out job and configuration files in the standard way",
  usage = "[<path>...]",
  help = [[
Rewrites the .hcl and .nomad files that are named, or that are in the directories named. With no path, it
takes the current directory. With -, it reads standard input and prints the result.]],
  offline = true,
  -- stylua: ignore
  flags = {
    { "check", "bool", "Change nothing, and exit with 1 if a file is not laid out already." },
    { "list", "bool", "Print the names of the files that differ.", default = true },
    { "recursive", "bool", "Go into subdirectories." },
    { "write", "bool", "Rewrite the files. With -list=false and -write=false, the results are printed.", default = true },
  },
  ---@param options table
  ---@param paths string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(options, paths, cli)
    local run = { options = options, cli = cli, status = 0 }
    if paths[1] == "-" then
      format_file(run, "<stdin>", true)
      return run.status
    end
    for _, path in ipairs(paths[1] and paths or { "." }) do
      local info = fs.stat(path)
      if not info then
        complain(run, "No file or directory at " .. path)
      elseif info.kind == "directory" then
        format_directory(run, path)
      elseif is_hcl(path) then
        format_file(run, path)
      else
        complain(run, ("Only .nomad and .hcl files can be formatted, and %s is neither"):format(path))
      end
    end
    return run.status
  end,
}
