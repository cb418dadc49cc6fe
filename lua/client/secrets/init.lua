--- The step that fetches a task's `secret` blocks, for `${secret.<label>.<key>}`. They are kept in memory only.
local async = require("async")
local backoff = require("client.backoff")
local events = require("client.events")
local tables = require("util.tables")
local watches = require("client.templates.watches")
local logger = require("log").named("client.secrets")

local RETRY_DELAY = 30 * require("util.duration").SECOND

--- Reads a variable as the task, and waits for one that does not exist yet.
---@param task client.TaskRunner
---@param secret table
---@return table<string, string>? items, string? problem
local function read_variable(task, secret)
  local client, namespace = task.owner.client, task.owner.alloc.Namespace
  for name, value in tables.sorted(secret.Config) do
    if name ~= "namespace" or type(value) ~= "string" then
      return nil, ("config has %q, and takes only a namespace"):format(name)
    end
    namespace = value ~= "" and value or namespace
  end
  local path = secret.Path:gsub("^/+", ""):gsub("%f[/]/+$", "")
  local ask = watches.query(client, "Variables.Read", { Namespace = namespace, Path = path })
  local index, failures, told = 0, 0, false
  while true do
    local variable, detail = ask(index, task)
    failures, index = variable and 0 or failures + 1, variable and detail --[[@as integer]] or 0
    if variable and variable.Path then
      return variable.Items or {}
    elseif not variable and failures == client.settings.client.TemplateConfig.NomadRetry.Attempts then
      return nil, tostring(detail)
    elseif not variable then
      async.sleep(backoff(failures + 6))
    elseif not told then
      told = true
      task:emit(
        events.template(
          ("Missing: nomad.var.block(%s@%s.%s)"):format(path, namespace, client.settings.agent.Region)
        )
      )
    end
  end
end

---@param task client.TaskRunner
---@return string? problem
local function fetch_all(task)
  local found = {}
  for _, secret in ipairs(task.definition.Secrets) do
    local fetch = secret.Provider == "nomad" and read_variable
      or secret.Provider == "vault" and require("client.secrets.vault")
      or require("client.secrets.plugins").fetch
    local items, problem = fetch(task, secret)
    if not items then
      return ("secret %q from provider %q: %s"):format(secret.Name, secret.Provider, problem)
    end
    for key, value in pairs(items) do
      found[("secret.%s.%s"):format(secret.Name, key)] = value
    end
  end
  task.secrets, task.hidden.secrets = found, found
end

---@type client.TaskStep
return {
  prepare = function(task)
    local problem = fetch_all(task)
    return problem and events.hook_failed("secrets: " .. problem), true
  end,
  -- A task that an earlier agent started needs them again, for its services and for commands run inside it.
  attend = function(task)
    while not task.secrets do
      local problem = fetch_all(task)
      task.owner:changed()
      if problem then
        logger:warn(
          "cannot fetch a running task's secrets again",
          "alloc_id",
          task.owner.id,
          "error",
          problem
        )
        async.sleep(RETRY_DELAY)
      end
    end
  end,
}
