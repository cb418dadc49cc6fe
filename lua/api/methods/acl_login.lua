--- Logging in with an outside identity.
local api = require("api")
local state = require("server.state")
local tables = require("util.tables")
require("schema.login")

local TOKEN = { { "ACLToken", "?ACLToken" } }
local FLOW = { { "RedirectURI", "string" }, { "ClientNonce", "string" } }

--- Declares a step of a login, which anybody may take.
---@param name string
---@param type "JWT"|"OIDC"
---@param declaration table
---@param step fun(server: server.Server, method: table, request: table): any, string?, integer?
local function login_step(name, type, declaration, step)
  api.method(
    name,
    tables.merge(declaration, {
      request = { { "AuthMethodName", "string" }, table.unpack(declaration.request) },
      allow = "anyone",
      needs_acl = true,
      authoritative = function(db, request)
        return (state.logins.methods:get(db, request.AuthMethodName) or {}).TokenLocality == "global"
      end,
      leader = function(request, ctx)
        local server = assert(ctx.server)
        local method = server:look(function(db)
          return state.logins.methods:get(db, request.AuthMethodName)
        end)
        if not method then
          return nil, ("auth-method %q not found"):format(request.AuthMethodName), 400
        elseif method.Type ~= type then
          return nil, ("auth-method %q is not of the type %s"):format(method.Name, type), 400
        end
        return step(server, method, request)
      end,
    })
  )
end

---@param server server.Server
---@param method table
---@param claims table
---@return any reply, string? problem, integer? status
local function grant(server, method, claims)
  if method.Config.VerboseLogging then
    require("log")
      .named("server.login")
      :debug("verified claims", "method", method.Name, "claims", require("json").encode(claims))
  end
  local mapped, problem = require("acl.login.binding").map(method.Config, claims)
  if not mapped then
    return nil, problem, 400
  end
  return server:write(
    "ACL.StoreLogin",
    { Name = method.Name, MethodIndex = method.ModifyIndex, Claims = mapped }
  )
end

api.method("ACL.StoreLogin", {
  doc = "Makes the token that the binding rules give to some claims.",
  request = { { "Name", "string" }, { "MethodIndex", "uint" }, { "Claims", "MappedClaims" } },
  reply = TOKEN,
  allow = "internal",
  write = function(db, request)
    local method = state.logins.methods:get(db, request.Name)
    if not method or method.ModifyIndex ~= request.MethodIndex then
      return nil, "the auth method changed meanwhile; try again", 400
    end
    local mapped = { value = request.Claims.value or {}, list = request.Claims.list or {} }
    local token, problem = require("acl.login.binding").token(db, method, mapped)
    return token and { ACLToken = state.tokens.with_roles(db, state.tokens.create(db, token)) }, problem, 400
  end,
})

login_step("ACL.Login", "JWT", {
  doc = "Gives a token in exchange for a JWT that an auth method accepts.",
  route = "POST /v1/acl/login",
  request = { { "LoginToken", "string" } },
  reply = TOKEN,
  result = "ACLToken",
  reveal = true,
}, function(server, method, request)
  local claims, problem = require("acl.login.provider").verify(request.LoginToken, method.Config)
  if not claims then
    return nil, "unable to validate provided token: " .. problem, 401
  end
  return grant(server, method, claims)
end)

login_step("ACL.OIDCAuthURL", "OIDC", {
  doc = "Begins a login, and gives the provider's page to send the user to.",
  route = "POST /v1/acl/oidc/auth-url",
  request = FLOW,
  reply = { { "AuthURL", "string" } },
}, function(_, method, request)
  local address, problem = require("acl.login.oidc").begin(method, request)
  return address and { AuthURL = address }, problem, 400
end)

login_step("ACL.OIDCCompleteAuth", "OIDC", {
  doc = "Gives a token in exchange for the code with which the provider sent the user back.",
  route = "POST /v1/acl/oidc/complete-auth",
  request = { { "State", "string" }, { "Code", "string" }, table.unpack(FLOW) },
  reply = TOKEN,
  result = "ACLToken",
  reveal = true,
}, function(server, method, request)
  local claims, problem = require("acl.login.oidc").complete(server, method, request)
  if not claims then
    return nil, problem, 401
  end
  return grant(server, method, claims)
end)
