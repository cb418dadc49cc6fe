--- Programs that provide secrets. Each is an executable in the `secrets` folder of `common_plugin_dir`.
local async = require("async")
local duration = require("util.duration")
local fs = require("core.fs")
local tables = require("util.tables")
local logger = require("log").named("client.secrets")

local plugins = {}

local PATIENCE = 10 * duration.SECOND

--- The names that the built-in providers have.
local RESERVED = { nomad = true, vault = true }

---@param settings client.Settings
---@return string? nil for a -dev agent that was given none
local function directory(settings)
  local given, data = settings.client.CommonPluginDir, settings.agent.DataDir
  return given ~= "" and given .. "/secrets" or data ~= "" and data .. "/common_plugins/secrets" or nil
end

---@param args string[]
---@param env table<string, string>
---@return table? reply, string? problem
local function run(args, env)
  env = tables.merge(env, { CPI_OPERATION = args[2] })
  return require("client.plugin_program")(args, { env = env, patience = PATIENCE, secret = true })
end

--- Gives a node an attribute for each provider that it has, and no other.
---@type client.Fingerprinter
function plugins.fingerprint(node, settings)
  local folder, found = directory(settings), { nomad = "1.0.0" }
  async.all(tables.map(folder and fs.list(folder) or {}, function(name)
    return function()
      local reply, problem = run({ folder .. "/" .. name, "fingerprint" }, {})
      local version = reply and reply.type == "secrets" and type(reply.version) == "string" and reply.version
      if version and version:find("^v?%d[%w.+~-]*$") and not RESERVED[name] then
        found[name] = version
      else
        problem = problem
          or RESERVED[name] and "a built-in provider has that name"
          or "its type or version is wrong"
        logger:warn("ignoring a plugin for secrets", "plugin", name, "error", problem)
      end
    end
  end))
  for attribute in pairs(node.Attributes) do
    if attribute:find("^plugins%.secrets%.") and attribute ~= "plugins.secrets.vault.version" then
      node.Attributes[attribute] = nil
    end
  end
  for name, version in pairs(found) do
    node.Attributes[("plugins.secrets.%s.version"):format(name)] = version
  end
end

--- A plugin runs as the agent's user, so a job may not tell a loader or a shell what to run in it.
---@param name string
---@return boolean
local function is_forbidden(name)
  return not name:find("^[%a_][%w_]*$")
    or name:find("^LD_") ~= nil
    or name:find("^PYTHON") ~= nil
    or name:find("^PERL") ~= nil
    or tables.set({ "PATH", "ENV", "BASH_ENV", "SHELLOPTS", "PS4", "GCONV_PATH", "NODE_OPTIONS", "RUBYOPT" })[name]
    or false
end

---@param task client.TaskRunner
---@param secret table a Secret
---@return table<string, string>? items, string? problem
function plugins.fetch(task, secret)
  local client, alloc, env = task.owner.client, task.owner.alloc, {}
  if
    RESERVED[secret.Provider]
    or not client.node.Attributes[("plugins.secrets.%s.version"):format(secret.Provider)]
  then
    return nil, "this client has no such provider"
  elseif secret.Path:find("\0", 1, true) then
    return nil, "its path holds a NUL"
  end
  local known = tables.merge(task:environment(), task:values())
  for name, value in tables.sorted(secret.Env) do
    env[name] = value:gsub("%${([%w_.-]+)}", known)
    if is_forbidden(name) or env[name]:find("\0", 1, true) then
      return nil, ("env cannot set %q"):format(name)
    end
  end
  env.NOMAD_NAMESPACE, env.NOMAD_JOB_ID = alloc.Namespace, alloc.JobID
  local reply, problem =
    run({ directory(client.settings) .. "/" .. secret.Provider, "fetch", secret.Path }, env)
  if not reply then
    return nil, problem
  end
  for name, value in pairs(type(reply.result) == "table" and reply.result or { false }) do
    if type(name) ~= "string" or type(value) ~= "string" then
      return nil, "its result is not an object of strings"
    end
  end
  return reply.result
end

return plugins
