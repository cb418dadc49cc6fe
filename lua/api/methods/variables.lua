--- Variables and their locks.
local api = require("api")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
local variable = require("schema.variable")

local PATH = { "Path", "string" }
local TEXT = { "Text", "string", doc = "Over HTTP: the JSON of a Variable." }
local CHECKED = { set = "cas", delete = "delete-cas" }

api.method("Variables.List", {
  doc = "Lists variables, without their items.",
  route = "GET /v1/vars",
  reply = { { "Data", "[]VariableMetadata" } },
  allow = { variables = "list" },
  filters = true,
  read = function(db, request)
    return state.variables.page(db, request, "Data")
  end,
  result_type = "[]Variable",
  to_http = function(reply)
    return tables.map(reply.Data, variable.to_http)
  end,
})

api.method("Variables.Read", {
  doc = "Reads a variable.",
  route = "GET /v1/var/{Path}",
  request = { PATH },
  reply = { { "Data", "?VariableDecrypted" } },
  missing = "variable not found",
  portable = true,
  reveal = true,
  allow = {
    variable = function(request)
      return "read", request.Path
    end,
  },
  read = function(db, request)
    local row = state.variables.get(db, request.Namespace, request.Path)
    return { Data = row and state.variables.as_seen_by(request.caller, row), Index = row and row.ModifyIndex }
  end,
  finish = function(reply, server)
    return reply.Data and require("server.variables").open(server, reply.Data)
  end,
  result_type = "?Variable",
  to_http = function(reply)
    return reply.Data and variable.to_http(reply.Data)
  end,
})

--- Takes the variable out of a request's body. As in Nomad, a namespace there wins over the query's.
---@param request table
---@return table? VariableDecrypted, string? problem
local function take_body(request)
  local text = request.Text
  local given, problem = variable.from_http(text ~= "" and text or "{}")
  if not given then
    return nil, "cannot read the request body: " .. problem
  end
  request.Text, given.Path = nil, request.Path
  request.Namespace = given.Namespace ~= "" and given.Namespace or request.Namespace
  return given
end

--- The variable to write, which is in the request's namespace unless it names its own.
---@param request table
---@return table VariableDecrypted
local function target_of(request)
  local target = request.Var
  target.Namespace = target.Namespace ~= "" and target.Namespace or request.Namespace
  return target
end

api.method("Variables.Apply", {
  doc = "Writes or removes a variable, or takes or gives up its lock. A conflict is answered with 409.",
  route = {
    { "PUT /v1/var/{Path}", set = { Op = "set" } },
    { "PUT /v1/var/{Path}?lock-acquire", set = { Op = "lock-acquire" } },
    { "PUT /v1/var/{Path}?lock-release", set = { Op = "lock-release" } },
    { "DELETE /v1/var/{Path}", set = { Op = "delete" } },
  },
  request = {
    { "Op", "string", doc = "set, cas, delete, delete-cas, lock-acquire or lock-release." },
    { "Var", "VariableDecrypted" },
    TEXT,
    { "CheckIndex", "?uint", doc = "Over HTTP: the ModifyIndex that it must have; 0 if it must not exist." },
  },
  query = { cas = "CheckIndex" },
  raw_body = "Text",
  portable = true,
  from_http = function(request)
    local given, problem = take_body(request)
    if not given then
      return nil, problem, 400
    elseif request.CheckIndex and not CHECKED[request.Op] then
      return nil, "CAS can't be used with lock operations", 400
    elseif request.CheckIndex then
      request.Op, given.ModifyIndex = CHECKED[request.Op], request.CheckIndex
    end
    request.Var = given
    return request
  end,
  reply = {
    { "Op", "string" },
    { "Result", "string", doc = "ok, conflict or conflict-redacted." },
    { "Output", "?VariableDecrypted" },
    { "Conflict", "?VariableDecrypted" },
  },
  reveal = true,
  allow = {
    variable = function(request)
      local target = target_of(request)
      return request.Op:find("^delete") and "destroy" or "write", target.Path, target.Namespace
    end,
  },
  leader = function(request, ctx)
    return require("server.variables").apply(
      assert(ctx.server),
      request.Op,
      target_of(request),
      request.caller
    )
  end,
  result_type = "Variable",
  to_http = function(reply)
    local shown = reply.Conflict or reply.Output
    return shown and variable.to_http(shown), reply.Conflict and 409 or not shown and 204 or nil
  end,
})

api.method("Variables.RenewLock", {
  doc = "Starts the time of a lock again.",
  route = "PUT /v1/var/{Path}?lock-renew",
  request = { PATH, { "LockID", "string" }, TEXT },
  raw_body = "Text",
  from_http = function(request)
    local given, problem = take_body(request)
    request.LockID = given and given.Lock and given.Lock.ID
    return given and request, problem, problem and 400
  end,
  reply = { { "VarMeta", "?VariableMetadata" } },
  allow = {
    variable = function(request)
      return "write", request.Path
    end,
  },
  write = function(db, request)
    if request.LockID == "" then
      return nil, "missing lock ID", 400
    end
    local row, problem, status = state.variables.renew(db, request.Namespace, request.Path, request.LockID)
    return row and { VarMeta = row }, problem, status
  end,
  result_type = "Variable",
  to_http = function(reply)
    return variable.to_http(reply.VarMeta)
  end,
})

api.method("Variables.Store", {
  doc = "Carries out a write whose items are sealed.",
  request = { { "Op", "string" }, { "Var", "StoredVariable" }, { "KeepItems", "bool" } },
  reply = {
    { "Written", "?VariableMetadata" },
    { "Conflict", "?StoredVariable" },
    {
      "KeyRetired",
      "bool",
      doc = "Nothing was done. Since a retired key gains no users, it is safe to remove.",
    },
  },
  allow = "internal",
  write = function(db, request)
    local key = request.Var.KeyID
    if key ~= "" and key ~= state.keyring.active_id(db) then
      return { KeyRetired = true }
    end
    return state.variables.apply(db, request.Op, request.Var, request.KeepItems)
  end,
})

schema.record("ResealedVariable", { { "Var", "StoredVariable" }, { "Replaces", "bytes" } })

api.method("Variables.Reseal", {
  doc = "Moves variables to the active key.",
  request = { { "Vars", "[]ResealedVariable" } },
  allow = "internal",
  write = function(db, request)
    for _, each in ipairs(request.Vars or {}) do
      if each.Var.KeyID ~= state.keyring.active_id(db) then
        return nil, "the active key has changed meanwhile"
      end
      state.variables.reseal(db, each.Var, each.Replaces)
    end
    return {}
  end,
})
