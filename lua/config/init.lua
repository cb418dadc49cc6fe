--- The agent's configuration: files and directories in order, over the defaults and under the flags.
local fs = require("core.fs")
local merge = require("config.merge")
local schema = require("schema")
local strings = require("util.strings")
local sys = require("core.sys")
local tables = require("util.tables")

require("schema.config")

local config = {}

--- What `-dev` starts from.
---@param public boolean? for -dev-connect
---@return table sparse
local function development(public)
  return {
    DevMode = true,
    BindAddr = public and "0.0.0.0" or "127.0.0.1",
    LogLevel = "DEBUG",
    EnableDebug = true,
    DisableAnonymousSignature = true,
    Server = { Enabled = true, BootstrapExpect = 1 },
    Client = {
      Enabled = true,
      NetworkInterface = public and "" or "lo",
      GCInterval = 10 * require("util.duration").MINUTE,
      GCDiskUsageThreshold = 99,
      GCInodeUsageThreshold = 99,
      Options = { ["driver.raw_exec.enable"] = "true", ["driver.docker.volumes"] = "true" },
    },
    Telemetry = {
      PrometheusMetrics = true,
      PublishAllocationMetrics = true,
      PublishNodeMetrics = true,
      IncludeAllocMetadataInMetrics = true,
    },
  }
end

--- The configuration of an agent that is given no file.
---@param dev boolean?
---@return table AgentConfig
function config.defaults(dev)
  return schema.type("AgentConfig"):complete(dev and development() or {})
end

---@param path string
---@return string[]? files, string? problem
local function files_at(path)
  local info, problem = fs.stat(path)
  if not info or info.kind ~= "directory" then
    return info and { path }, problem
  end
  local names, failure = fs.list(path)
  local found = {}
  for name in tables.sorted(tables.set(names)) do
    local file = strings.trim_end(path, "/") .. "/" .. name
    local wanted = (name:find("%.hcl$") or name:find("%.json$")) and not name:find("^%.#")
    if wanted and (fs.stat(file) or {}).kind ~= "directory" then
      found[#found + 1] = file
    end
  end
  return names and found, failure
end

---@param merged table
---@param file string
---@param warnings string[]
---@return string? problem
local function merge_file(merged, file, warnings)
  local text, problem = require("hcl.source").read(file)
  if not text then
    return problem
  end
  local sparse, errors, remarks = require("hcl.legacy").load(text, "AgentConfig", file)
  tables.extend(warnings, remarks)
  if sparse then
    sparse.Files = { file }
    merge("AgentConfig", merged, sparse)
  end
  return errors
end

--- The agent looks for Consul only if it is told of one.
---@param merged table
---@return string? problem
local function declare_consul(merged)
  merged.Consuls = merged.Consuls or (os.getenv("CONSUL_HTTP_ADDR") or "") ~= "" and { {} } or nil
  for _, block in ipairs(merged.Consuls or {}) do
    block.Declared = true
  end
  return merged.Consuls and require("config.consul")(merged.Consuls[1])
end

--- Reads and checks the form, without regard to this machine: templates in addresses stay as they are.
---@param paths string[] files and directories
---@param flags table? a sparse AgentConfig, and DevConnect
---@return table? AgentConfig
---@return string? problems
---@return string[] warnings
function config.read(paths, flags)
  flags = tables.merge(flags)
  local merged, problems, warnings = flags.DevMode and development(flags.DevConnect) or {}, {}, {}
  flags.DevConnect = nil
  for _, path in ipairs(paths) do
    local files, problem = files_at(path)
    problems[#problems + 1] = problem
    if files and #files == 0 then
      warnings[#warnings + 1] = ("%s has no .hcl or .json file"):format(path)
    end
    for _, file in ipairs(files or {}) do
      problems[#problems + 1] = merge_file(merged, file, warnings)
    end
  end
  problems[#problems + 1] = declare_consul(merge("AgentConfig", merged, flags))
  if #problems > 0 then
    return nil, table.concat(problems, "\n\n"), warnings
  end
  local result = schema.type("AgentConfig"):complete(merged)
  problems = require("config.validate")(result)
  if #problems > 0 then
    return nil, table.concat(problems, "\n"), warnings
  end
  return result, nil, warnings
end

--- For the start, a reload and the API alike.
---@param count integer
---@return true?, string?
function config.check_schedulers(count)
  if count < 0 or count > sys.cpus() then
    return nil, ("num_schedulers must be from 0 to %d, the number of CPUs, not %d"):format(sys.cpus(), count)
  end
  return true
end

--- What reading each loaded configuration warned of.
---@type table<table, string[]>
local remarks = setmetatable({}, { __mode = "k" })

--- Reads the configuration for an agent on this machine, with its addresses resolved.
---@param paths string[] files and directories
---@param flags table? a sparse AgentConfig, as config.flags makes
---@return table? AgentConfig
---@return string? problems
function config.load(paths, flags)
  local result, problem, warnings = config.read(paths, flags)
  if not result then
    return nil, problem
  elseif result.Server.Enabled and result.Server.NumSchedulers then
    problem = select(2, config.check_schedulers(result.Server.NumSchedulers))
  end
  problem = problem or require("config.addresses").resolve(result)
  if problem then
    return nil, problem
  end
  if result.NodeName == "" then
    result.NodeName = sys.uname().host
  end
  if result.PluginDir == "" and result.DataDir ~= "" then
    result.PluginDir = strings.trim_end(result.DataDir, "/") .. "/plugins"
  end
  remarks[result] = warnings
  return result
end

--- Names the settings that the agent cannot honour. The warnings include those from reading the files.
---@param loaded table AgentConfig
---@return string[] errors, string[] warnings
function config.check_supported(loaded)
  local errors, warnings = require("config.support").check(loaded, config.defaults(loaded.DevMode))
  if loaded.Server.Enabled and (loaded.KEKProviders or {})[1] then
    tables.extend(errors, require("server.keyring.providers").check(loaded.KEKProviders))
  end
  return errors, tables.extend(warnings, remarks[loaded])
end

return config
