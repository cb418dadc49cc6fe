--- Brings files from outside into an allocation's directory, in two steps, each a process of its own.
--- The first is confined and unprivileged: it fetches and unpacks them in a staging directory.
--- The second reads none of their content: it checks their links, sets their owner and moves them.
local async = require("async")
local disk = require("client.disk")
local duration = require("util.duration")
local fs = require("core.fs")
local json = require("json")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")

local staging = {}

local PREFIX = ".staging-"
local SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
local INHERITED = "SSL_CERT_FILE,DROVER_LUA_DIR,"

---@class client.Stage
---@field directory string
---@field package runner client.AllocRunner
local Stage = {}
Stage.__index = Stage

--- Makes an empty directory, in place of any that an interrupted attempt has left.
---@param runner client.AllocRunner
---@param name string whose it is
---@return client.Stage?, string?
function staging.open(runner, name)
  local directory = runner.directory .. "/" .. PREFIX .. name
  fs.mkdir(runner.directory, tonumber("755", 8))
  disk.remove(directory)
  local ok, problem = fs.mkdir(directory, tonumber("700", 8))
  return ok and setmetatable({ directory = directory, runner = runner }, Stage), problem
end

function Stage:remove()
  disk.remove(self.directory)
end

--- Calls a module's `run(request)` in a new process.
---@param module string
---@param request table
---@param patience integer? 0 is no limit
---@return string? problem
function Stage:work(module, request, patience)
  local settings, env = self.runner.client.settings.client.Artifact, { PATH = SYSTEM_PATH }
  for name in (INHERITED .. settings.SetEnvironmentVariables):gmatch("[^,%s]+") do
    env[name] = os.getenv(name) or env[name]
  end
  local order = tables.merge(request, {
    module = module,
    stage = self.directory,
    root = self.runner.directory,
    anywhere = settings.DisableFilesystemIsolation,
    extra_paths = settings.FilesystemIsolationExtraPaths,
  })
  local child, problem = process.spawn({ ("/proc/%d/exe"):format(sys.pid()), "--staging-worker" }, {
    stdin = json.encode(order),
    stdout = "pipe",
    stderr = "stdout",
    env = env,
    clear_env = true,
    session = true,
  })
  if not child then
    return problem
  end
  local _ <close> = async.defer(function()
    assert(child.stdout).pipe:close()
    if child:alive() then
      require("core.worker").kill_group(child.pid)
    end
  end)
  local in_time, output = async.timeout(patience ~= 0 and patience or 1 << 62, function()
    return assert(child.stdout):read_all()
  end)
  if not in_time then
    return ("it took longer than the limit of %s"):format(duration.format(assert(patience)))
  end
  return output ~= "done" and (output ~= "" and output:sub(1, 2000) or "its process was killed") or nil
end

return staging
