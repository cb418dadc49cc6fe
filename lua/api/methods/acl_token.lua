--- ACL tokens.
local api = require("api")
local checks = require("acl.checks")
local state = require("server.state")
local tables = require("util.tables")
require("schema.acl")

local TOKEN = { { "Token", "?ACLToken" } }
local TOKENS = { { "Tokens", "[]ACLToken" } }

api.method("ACL.ListTokens", {
  doc = "Lists tokens, without their secrets: from old to new, or with a prefix or `global` by ID.",
  route = "GET /v1/acl/tokens",
  request = { { "GlobalOnly", "bool" } },
  query = { global = "GlobalOnly" },
  reply = { { "Tokens", "[]ACLTokenStub" } },
  result = "Tokens",
  allow = "management",
  needs_acl = true,
  filters = true,
  read = function(db, request)
    local tokens, keys = state.tokens, state.keys
    if request.GlobalOnly or request.Prefix ~= "" then
      return tokens.rows:page(db, request, "Tokens", function(token)
        return (token.Global or not request.GlobalOnly) and tokens.with_roles(db, token)
      end)
    end
    return state.listing.page(db, request, "Tokens", {
      prefix = keys.token_ages(),
      record = "ACLToken",
      item = function(id)
        return tokens.with_roles(db, tokens.rows:get(db, id))
      end,
      token = function(key)
        return ("%d.%s"):format(tonumber(key:sub(2, 17), 16), keys.last_part(key))
      end,
      resume = function(text)
        local index, id = text:match("^(%d*)%.?(.*)$")
        return keys.token_ages(keys.number(math.tointeger(tonumber(index)) or 0), id)
      end,
    })
  end,
})

api.method("ACL.GetToken", {
  doc = "Reads a token, with its secret.",
  route = "GET /v1/acl/token/{AccessorID}",
  request = { { "AccessorID", "string" } },
  reply = TOKEN,
  result = "Token",
  missing = "ACL token not found",
  reveal = true,
  allow = {
    when = function(caller, request)
      return caller.token and caller.token.AccessorID == request.AccessorID
    end,
  },
  needs_acl = true,
  read = function(db, request)
    local token = state.tokens.with_roles(db, state.tokens.rows:get(db, request.AccessorID))
    return { Token = token, Index = token and token.ModifyIndex }
  end,
})

local STAND_INS = {
  anonymous = {
    AccessorID = "anonymous",
    Name = "Anonymous Token",
    Type = "client",
    Policies = { "anonymous" },
  },
  open = { AccessorID = "acls-disabled", Name = "ACLs disabled token", Type = "client" },
}

api.method("ACL.WhoAmI", {
  doc = "Says whom the caller's token stands for. Over HTTP that is its ACL token, which a JWT lacks.",
  route = "GET /v1/acl/token/self",
  reply = { { "Identity", "?ACLIdentity" } },
  result_type = "ACLToken",
  to_http = function(reply)
    return (reply.Identity or {}).ACLToken
  end,
  missing = "ACL token not found",
  reveal = true,
  allow = "valid",
  -- Nomad's clients send it with the options of the request whose token they check, which are not for it.
  filters = true,
  read = function(db, request)
    request.MinQueryIndex = 0
    local caller = request.caller
    local claims = caller.claims
    local token = caller.token and state.tokens.rows:get(db, caller.token.AccessorID)
    return {
      Identity = {
        ACLToken = state.tokens.with_roles(db, token) or STAND_INS[caller.kind],
        ClientID = not claims and caller.node_id or nil,
        Claims = claims and {
          Namespace = claims.nomad_namespace,
          JobID = claims.nomad_job_id,
          AllocationID = claims.nomad_allocation_id,
          TaskName = claims.nomad_task,
          ServiceName = claims.nomad_service,
          NodeID = caller.node_id,
          NodePool = claims.nomad_node_pool,
        },
      },
    }
  end,
})

---@param db server.Db
---@param token table
---@param old table?
---@return string? problem
local function check(db, token, old)
  local granted = (token.Policies or {})[1] or (token.Roles or {})[1]
  if token.Type ~= "client" and token.Type ~= "management" then
    return "token type must be client or management"
  elseif token.Type == "client" and not granted then
    return "client token missing policies or roles"
  elseif token.Type == "management" and granted then
    return "management token cannot be associated with policies or roles"
  elseif old and old.Global ~= token.Global then
    return "cannot toggle global mode"
  elseif old and token.ExpirationTTL ~= 0 and token.ExpirationTTL ~= old.ExpirationTTL then
    return "cannot update expiration TTL"
  elseif old and token.ExpirationTime ~= 0 and token.ExpirationTime ~= old.ExpirationTime then
    return "cannot update expiration time"
  end
  local lifetime = token.ExpirationTime ~= 0 and token.ExpirationTime - db.now
    or token.ExpirationTTL ~= 0 and token.ExpirationTTL
  return checks.text("token name", token.Name)
    or not old and lifetime and checks.lifetime("the time until it expires", lifetime, db.settings)
    or nil
end

--- Replaces each link by the role that it names, once.
---@param db server.Db
---@param token table
---@return string? problem
local function link_roles(db, token)
  local roles, links = state.policies.roles, {}
  for _, link in ipairs(token.Roles or {}) do
    local role = link.ID ~= "" and roles:get(db, link.ID)
      or link.ID == "" and roles:find(db, state.keys.role_names(link.Name))
    if not role then
      return "cannot find role " .. (link.ID ~= "" and link.ID or link.Name)
    end
    links[#links + 1] = not tables.find(links, "ID", role.ID) and role or nil
  end
  token.Roles = links[1] and links
end

---@param db server.Db
---@param token table
---@return table? stored, string? problem
local function upsert(db, token)
  local old = state.tokens.rows:get(db, token.AccessorID)
  local invalid = check(db, token, old)
  local problem = token.AccessorID ~= "" and not old and "cannot find token " .. token.AccessorID
    or invalid and "invalid token: " .. invalid
    or link_roles(db, token)
  if problem then
    return nil, problem
  elseif not old then
    token.SecretID = nil
    return state.tokens.create(db, token)
  end
  old.Name, old.Type, old.Policies, old.Roles = token.Name, token.Type, token.Policies, token.Roles
  return state.tokens.rows:save(db, old)
end

api.method("ACL.UpsertTokens", {
  doc = "Creates a token, or changes the name and rights of the one with its accessor.",
  route = { "PUT /v1/acl/token/{InPath}", "PUT /v1/acl/token" },
  request = TOKENS,
  body = { { embed = "ACLTokenTerms" }, { "ExpirationTTL", "span" } },
  from_http = checks.one_of("Tokens", "ACLToken", "AccessorID", "ACL token accessor"),
  reply = TOKENS,
  result_type = "ACLToken",
  to_http = checks.first_of("Tokens"),
  reveal = true,
  allow = "management",
  needs_acl = true,
  authoritative = function(_, request)
    return tables.find(request.Tokens, "Global", true)
  end,
  write = function(db, request)
    local stored = {}
    for position, token in ipairs(request.Tokens or {}) do
      local saved, problem = upsert(db, token)
      if not saved then
        return nil, problem, 400
      end
      stored[position] = state.tokens.with_roles(db, saved)
    end
    return { Tokens = stored }
  end,
})

api.method("ACL.DeleteTokens", {
  doc = "Revokes a token.",
  route = "DELETE /v1/acl/token/{InPath}",
  request = { { "AccessorIDs", "[]string" } },
  from_http = checks.named_in_path("AccessorIDs"),
  allow = "management",
  needs_acl = true,
  authoritative = function(db, request)
    -- One that is not here may be a global one that has not arrived yet.
    return (state.tokens.rows:get(db, (request.AccessorIDs or {})[1]) or { Global = true }).Global
  end,
  write = function(db, request)
    for _, id in ipairs(request.AccessorIDs or {}) do
      if not state.tokens.rows:remove(db, id) then
        return nil, "Cannot delete nonexistent tokens: " .. id, 400
      end
      state.tokens.one_time:remove(db, id)
    end
    return {}
  end,
})

api.method("ACL.LastChange", {
  doc = "Gives a follower the index that it must reach to know every token and its rights.",
  reply = {},
  allow = "server",
  read = function(db)
    return { Index = state.tokens.last_change(db) }
  end,
})
