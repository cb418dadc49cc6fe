--- Cluster scripts. A script sees and can change every job that it covers, so applying one takes a management token.
local api = require("api")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
require("schema.script")

local NAME, READ = { "Name", "string" }, { operator = "read" }
local MISSING = "script not found"
local APPLIED = { { "Script", "?ScriptStub" }, { "Changed", "bool", doc = "It has a new version." } }

---@param db server.Db
---@param script table
---@return table? reply, string? problem, integer? status
local function save(db, script)
  local stored, problem = require("server.scripts.store").save(db, script)
  return stored and { Script = stored, Changed = stored == script }, problem, 400
end

---@param db server.Db
---@param name string
---@return table
local function health_of(db, name)
  return db:get_as(state.keys.script_failures(name), "ScriptHealth") or { Failures = 0 }
end

--- With a misspelt scope, a script would be live and enforce nothing.
---@param db server.Db
---@param script table
---@return string? name
local function missing_namespace(db, script)
  for _, name in ipairs(script.Namespaces or {}) do
    if not name:find("*", 1, true) and not db:get(state.keys.namespaces(name)) then
      return name
    end
  end
end

api.method("Script.Apply", {
  doc = "Checks a script, and makes it live as the next version of its name. Terms that are left out are reset.",
  route = "PUT /v1/scripts",
  request = { { "Source", "string" }, { embed = "ScriptTerms" } },
  reply = APPLIED,
  allow = "management",
  heavy = 0, -- loading it runs its code
  leader = function(request, ctx)
    local script, problem = require("scripting.manifest").compile(request.Source, request)
    if not script then
      return nil, problem, 400
    end
    local topics = require("server.events.topics").by_name
    for _, topic in ipairs(script.Topics or {}) do
      local name = next(require("schema.event").parse_topics({ topic }) or {})
      if name ~= "*" and not topics[name] then
        local names = table.concat(require("util.tables").keys(topics), ", ")
        return nil, ("%q is not a topic; the topics are %s"):format(topic, names), 400
      end
    end
    local server = assert(ctx.server)
    local missing = server:look(missing_namespace, script)
    if missing then
      return nil, ("there is no namespace %q"):format(missing), 400
    end
    return server:write("Script.Store", { Script = script })
  end,
})

api.method("Script.Store", {
  doc = "Stores a script that has been checked.",
  request = { { "Script", "Script" } },
  reply = APPLIED,
  allow = "internal",
  write = function(db, request)
    return save(db, request.Script)
  end,
})

api.method("Script.List", {
  doc = "Lists the scripts, without their text.",
  route = "GET /v1/scripts",
  reply = { { "Scripts", "[]ScriptListStub" } },
  result = "Scripts",
  allow = READ,
  filters = true,
  read = function(db, request)
    local function item(packed)
      local stub = assert(schema.type("ScriptListStub"):unpack(packed))
      stub.Failures = health_of(db, stub.Name).Failures
      return stub
    end
    local list = { prefix = state.keys.scripts() .. request.Prefix, record = "ScriptListStub" }
    list.item, list.subject = item, item
    return state.listing.page(db, request, "Scripts", list)
  end,
})

api.method("Script.Info", {
  doc = "Reads a script, and how it has fared.",
  route = "GET /v1/script/{Name}",
  request = { NAME },
  reply = { { "Script", "?ScriptInfo" } },
  result = "Script",
  missing = MISSING,
  allow = READ,
  read = function(db, request)
    local script = db:get_as(state.keys.scripts(request.Name), "ScriptInfo")
    if script then
      local health = health_of(db, request.Name)
      script.Failures, script.LastFailure = health.Failures, health.LastFailure
    end
    return { Script = script }
  end,
})

api.method("Script.History", {
  doc = "Lists a script's last ten versions, from new to old.",
  route = "GET /v1/script/{Name}/versions",
  request = { NAME },
  reply = { { "Versions", "[]ScriptVersion" } },
  result = "Versions",
  missing = MISSING,
  allow = READ,
  read = function(db, request)
    local _, rows = db:scan(state.keys.script_versions(request.Name), nil, nil, true)
    return {
      Versions = rows[1] and require("util.tables").map(rows, function(packed)
        return (schema.type("ScriptVersion"):unpack(packed))
      end),
    }
  end,
})

api.method("Script.Logs", {
  doc = "Lists the last 500 of a script's log lines and failures, from old to new.",
  route = "GET /v1/script/{Name}/logs",
  request = { NAME, { "After", "uint", doc = "Only those with a greater Number." } },
  query = { after = "After" },
  reply = { { "Lines", "[]ScriptLine" } },
  result = "Lines",
  missing = MISSING,
  allow = "management",
  read = function(db, request)
    local keys, name = state.keys, request.Name
    local _, rows = db:scan(keys.script_logs(name), keys.script_logs(name, keys.number(request.After + 1)))
    local lines = {}
    for position, packed in ipairs(rows) do
      lines[position] = codec.raw(packed)
    end
    return { Lines = db:get(keys.scripts(name)) and lines }
  end,
})

api.method("Script.Rollback", {
  doc = "Makes an earlier version of a script, with its terms, the next one.",
  route = "PUT /v1/script/{Name}/rollback",
  request = { NAME, { "Version", "uint", doc = "0 for the one before the current one." } },
  reply = APPLIED,
  allow = "management",
  write = function(db, request)
    local keys, name = state.keys, request.Name
    local current = db:get_as(keys.scripts(name), "ScriptStub")
    if not current then
      return nil, MISSING, 404
    end
    local version = request.Version ~= 0 and request.Version or current.Version - 1
    local script = db:get_as(keys.script_versions(name, keys.number(version)), "Script")
    if not script then
      return nil,
        ("script %q has no %s"):format(name, version == 0 and "earlier version" or "version " .. version),
        404
    end
    return save(db, script)
  end,
})

api.method("Script.Delete", {
  doc = "Removes a script, with its versions and its log.",
  route = "DELETE /v1/script/{Name}",
  request = { NAME },
  allow = "management",
  write = function(db, request)
    if not db:get(state.keys.scripts(request.Name)) then
      return nil, MISSING, 404
    end
    require("server.scripts.store").remove(db, request.Name)
    return {}
  end,
})

api.method("Script.Report", {
  doc = "Records a script's log lines and failures.",
  request = { NAME, { "Lines", "[]ScriptLine" }, { "Failures", "uint" }, { "LastFailure", "?ScriptLine" } },
  allow = "internal",
  write = function(db, request)
    require("server.scripts.store").report(db, request)
    return {}
  end,
})

api.method("Script.Advance", {
  doc = "Saves a script's place in the events.",
  request = { NAME, { "Position", "uint" } },
  allow = "internal",
  write = function(db, request)
    require("server.scripts.store").advance(db, request.Name, request.Position)
    return {}
  end,
})

api.method("Script.Gate", {
  doc = "Promotes a deployment that scripts have let through, or shows why they hold it.",
  request = { { "DeploymentID", "string" }, { "Objection", "string" } },
  allow = "internal",
  write = function(db, request)
    require("server.scripts.gates").settle(db, request.DeploymentID, request.Objection)
    return {}
  end,
})
