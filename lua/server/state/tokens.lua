--- ACL tokens, and the one-time tokens that stand in for them.
local crypto = require("core.crypto")
local keys = require("server.state.keys")
local registry = require("server.state.registry")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
require("schema.acl")

---@class state.tokens
local tokens = {}

local MOST_AT_ONCE = 500

--- Those that decide what a token may do.
tokens.TABLES = { keys.acl_tokens(), keys.acl_policies(), keys.acl_roles() }
local TOKENS, POLICIES, ROLES = table.concat(tokens.TABLES):byte(1, 3)

--- Secrets are looked up by digest, so that the time taken says nothing about them.
---@param secret string
---@return string
local function digest(secret)
  return crypto.hex(crypto.digest("sha256", secret))
end

tokens.rows = registry("ACLToken", "AccessorID", keys.acl_tokens, function(token)
  return {
    keys.token_secrets(digest(token.SecretID)),
    keys.token_ages(keys.number(token.CreateIndex), token.AccessorID),
  }
end)

tokens.one_time = registry("OneTimeToken", "AccessorID", keys.one_time_tokens, function(token)
  return { keys.one_time_secrets(digest(token.OneTimeSecretID)) }
end)

---@param db server.Db
---@return integer
function tokens.last_change(db)
  local store = db.store
  return math.max(store:table_index(TOKENS), store:table_index(POLICIES), store:table_index(ROLES))
end

---@param db server.Db
---@param secret string
---@return table?
function tokens.with_secret(db, secret)
  return tokens.rows:find(db, keys.token_secrets(digest(secret)))
end

---@param db server.Db
---@param secret string
---@return table?
function tokens.one_time_with_secret(db, secret)
  return tokens.one_time:find(db, keys.one_time_secrets(digest(secret)))
end

--- Gives a token the present names of its roles, and drops those that are gone.
---@param db server.Db
---@param token table?
---@return table? token
function tokens.with_roles(db, token)
  if token and token.Roles then
    local links = {}
    for _, link in ipairs(token.Roles) do
      links[#links + 1] = state.policies.roles:get(db, link.ID)
    end
    token.Roles = links
  end
  return token
end

---@param db server.Db
---@param token table
---@return table stored
function tokens.create(db, token)
  token.AccessorID, token.SecretID, token.CreateTime = sys.uuid(), token.SecretID or sys.uuid(), db.now
  if (token.ExpirationTime or 0) == 0 and (token.ExpirationTTL or 0) ~= 0 then
    token.ExpirationTime = db.now + token.ExpirationTTL
  end
  return tokens.rows:save(db, token)
end

---@param db server.Db
---@param registered state.Registry
---@param from string?
---@param is_spent fun(record: table): any
---@return string? next
local function sweep(db, registered, from, is_spent)
  local found, values = db:scan(registered.table_of(), from, MOST_AT_ONCE + 1)
  for position = 1, math.min(#found, MOST_AT_ONCE) do
    local record = schema.type(registered.record):unpack(values[position])
    if is_spent(record) then
      registered:remove(db, record.AccessorID)
    end
  end
  return found[MOST_AT_ONCE + 1]
end

--- A global token goes from the authoritative region, and so from the others.
---@param db server.Db
---@param from string?
---@param force boolean however recently they expired
---@return string? next
function tokens.collect(db, from, force)
  local before = db.now - (force and 0 or db.settings.gc.token)
  return sweep(db, tokens.rows, from, function(token)
    return token.ExpirationTime > 0
      and token.ExpirationTime < before
      and not (token.Global and db.settings.authority)
  end)
end

---@param db server.Db
---@param from string?
---@return string? next
function tokens.collect_one_time(db, from)
  return sweep(db, tokens.one_time, from, function(token)
    return token.ExpiresAt < db.now
  end)
end

return tokens
