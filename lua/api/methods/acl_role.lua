--- ACL roles. A caller who is not management sees only its own.
local api = require("api")
local checks = require("acl.checks")
local state = require("server.state")
local tables = require("util.tables")
require("schema.acl")

---@param caller acl.Caller
---@param id string?
---@return any
local function holds(caller, id)
  return caller.unlimited or id and caller.token and tables.find(caller.token.Roles, "ID", id)
end

api.method("ACL.ListRoles", {
  doc = "Lists roles: all for a management token, and otherwise the caller's own.",
  route = "GET /v1/acl/roles",
  reply = { { "ACLRoles", "[]ACLRole" } },
  result = "ACLRoles",
  allow = "user",
  needs_acl = true,
  read = function(db, request)
    return state.policies.roles:page(db, request, "ACLRoles", function(role)
      return holds(request.caller, role.ID)
    end)
  end,
})

---@param by string
---@param route string
---@param id_of fun(db: server.Db, request: table): string?
local function getter(by, route, id_of)
  api.method("ACL.GetRoleBy" .. by, {
    doc = ("Reads a role by its %s."):format(by == "ID" and by or "name"),
    route = route,
    request = { { "Role" .. by, "string" } },
    reply = { { "ACLRole", "?ACLRole" } },
    result = "ACLRole",
    missing = "ACL role not found",
    allow = {
      when = function(caller, request, place)
        return holds(caller, id_of(assert(place.db), request))
      end,
    },
    needs_acl = true,
    read = function(db, request)
      local role = state.policies.roles:get(db, id_of(db, request))
      return { ACLRole = role, Index = role and role.ModifyIndex }
    end,
  })
end

getter("ID", "GET /v1/acl/role/{RoleID}", function(_, request)
  return request.RoleID
end)

getter("Name", "GET /v1/acl/role/name/{RoleName}", function(db, request)
  return db:get(state.keys.role_names(request.RoleName))
end)

api.method("ACL.GetRolesByID", {
  doc = "Gives a client those of some roles that a token has.",
  request = { { "ACLRoleIDs", "[]string" } },
  reply = { { "ACLRoles", "map[ACLRole]" } },
  allow = "user",
  needs_acl = true,
  read = function(db, request)
    local found = {}
    for _, id in ipairs(request.ACLRoleIDs or {}) do
      found[id] = holds(request.caller, id) and state.policies.roles:get(db, id) or nil
    end
    return { ACLRoles = found }
  end,
})

--- Also drops the policies that are named twice.
---@param db server.Db
---@param role table
---@return string? problem
local function check(db, role)
  local problem = checks.name(role.Name) or checks.text("description", role.Description)
  if problem or not (role.Policies or {})[1] then
    return "invalid role: " .. (problem or "at least one policy should be specified")
  elseif role.ID ~= "" and not state.policies.roles:get(db, role.ID) then
    return "cannot find role " .. role.ID
  elseif (db:get(state.keys.role_names(role.Name)) or role.ID) ~= role.ID then
    return ("role with name %s already exists"):format(role.Name)
  end
  local links = {}
  for _, link in ipairs(role.Policies) do
    if not state.policies.rows:get(db, link.Name) then
      return "cannot find policy " .. link.Name
    end
    links[#links + 1] = not tables.find(links, "Name", link.Name) and link or nil
  end
  role.Policies = links
end

api.method("ACL.UpsertRoles", {
  doc = "Creates a role, or replaces the one with its ID.",
  route = { "PUT /v1/acl/role/{InPath}", "PUT /v1/acl/role" },
  request = { { "ACLRoles", "[]ACLRole" } },
  body = { { embed = "ACLRole" } },
  from_http = checks.one_of("ACLRoles", "ACLRole", "ID", "ACL role ID"),
  reply = { { "ACLRoles", "[]ACLRole" } },
  result_type = "ACLRole",
  to_http = checks.first_of("ACLRoles"),
  allow = "management",
  needs_acl = true,
  authoritative = true,
  write = function(db, request)
    local stored = {}
    for position, role in ipairs(request.ACLRoles or {}) do
      local problem = check(db, role)
      if problem then
        return nil, problem, 400
      end
      role.ID = role.ID ~= "" and role.ID or require("core.sys").uuid()
      stored[position] = state.policies.roles:save(db, role)
    end
    return { ACLRoles = stored }
  end,
})

api.method("ACL.DeleteRolesByID", {
  doc = "Removes a role.",
  route = "DELETE /v1/acl/role/{InPath}",
  request = { { "ACLRoleIDs", "[]string" } },
  from_http = checks.named_in_path("ACLRoleIDs"),
  allow = "management",
  needs_acl = true,
  authoritative = true,
  write = function(db, request)
    for _, id in ipairs(request.ACLRoleIDs or {}) do
      if not state.policies.roles:remove(db, id) then
        return nil, "ACL role not found", 404
      end
    end
    return {}
  end,
})
