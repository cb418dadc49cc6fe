--- The `vault` provider of `secret` blocks.
local api = require("vault.api")
local secrets = require("vault.secrets")
local sessions = require("vault.session")
local tables = require("util.tables")
local values = require("template.values")

local ENGINES = { kv_v1 = true, kv_v2 = true }

--- A task that restarts in an outage is given what it had before.
---@param task client.TaskRunner
---@param secret table
---@return table<string, string>? items, string? problem
return function(task, secret)
  for name, value in tables.sorted(secret.Config) do
    if name ~= "engine" or not ENGINES[value] then
      return nil, 'config takes only an engine, "kv_v1" or "kv_v2"'
    end
  end
  local session, engine = sessions.of(task), (secret.Config or {}).engine
  local earlier = session.blocks[secret.Name]
  local reply, problem = session:persist(("get vault.read(%s)"):format(secret.Path), function()
    local found, failure, refusal = secrets.read(session, secret.Path)
    return found or not refusal and earlier or nil, failure, refusal
  end)
  if not reply or reply == earlier then
    return reply, problem
  end
  local data = api.field(reply, "table", "data")
  if engine == "kv_v2" or not engine and reply.versioned then
    data = api.field(data, "table", "data")
  end
  if not data then
    return nil, ("%s is not a secret of the engine %s"):format(secret.Path, engine or "kv_v2")
  end
  local items = {}
  for name, value in pairs(data) do
    items[name] = values.show(value)
  end
  session.blocks[secret.Name] = items
  return items
end
