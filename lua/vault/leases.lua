--- Follows a secret for a task's templates: renews its lease, and fetches it again when that or the token ends.
local api = require("vault.api")
local async = require("async")
local crypto = require("core.crypto")
local duration = require("util.duration")
local json = require("json")
local paths = require("client.paths")
local sys = require("core.sys")
local logger = require("log").named("client.vault")

local leases = {}

--- How long a secret that says nothing of that is taken to last.
local USUAL_TERM = 5 * duration.MINUTE
local SHORTEST_TERM = duration.SECOND
local PRIVATE = tonumber("600", 8)

---@class vault.Query
---@field name string
---@field fetch vault.Attempt
---@field issues boolean? each fetch makes something new, even if that has no lease
---@field outlives_token boolean?

---@class vault.Lease
---@field reply table
---@field due integer when it is to be fetched again, unless it is renewed

--- How long after it was fetched a secret that is not renewed must be fetched again.
---@param reply table
---@return integer
local function lifetime(reply)
  local data, ttl = api.field(reply, "table", "data") or {}, api.lifetime(reply, "data", "ttl")
  if (data.rotation_period or data.rotation_schedule) and api.field(data, "number", "ttl") then
    return ttl + duration.SECOND -- Vault replaces it then, and no sooner
  end
  local term = math.max(api.lifetime(reply, "lease_duration"), api.lifetime(reply, "auth", "lease_duration"))
  if data.certificate and api.field(data, "number", "expiration") then
    term = api.lifetime({ left = data.expiration - sys.now() // duration.SECOND }, "left")
    term = math.max(term, SHORTEST_TERM)
  elseif data.secret_id then
    term = api.lifetime(data, "secret_id_ttl")
  end
  term = term > 0 and term or USUAL_TERM
  return term - math.random(term // 10, term // 5)
end

--- What has been issued is kept in the task's secrets/, which is in memory, so that a restart of the agent issues
--- nothing anew. It is sealed with the token, as a task may be meant to see only what its templates show.
---@param session vault.Session
---@param query vault.Query
---@return string path, string key
local function hiding_place(session, query)
  local name = crypto.hex(crypto.digest("sha256", query.name)):sub(1, 32)
  return "secrets/.vault/" .. name, crypto.digest("sha256", "leases " .. session.token)
end

---@param session vault.Session
---@param query vault.Query
---@param lease vault.Lease
local function save(session, query, lease)
  local path, key = hiding_place(session, query)
  local sealed = assert(crypto.seal(json.encode(lease), key, query.name))
  local _, problem = paths.write(session.task, path, sealed, { mode = PRIVATE })
  if problem then
    logger:warn("cannot keep a lease for the next agent", "alloc_id", session.task.owner.id, "error", problem)
  end
end

---@param session vault.Session
---@param query vault.Query
---@return vault.Lease?
local function saved(session, query)
  local path, key = hiding_place(session, query)
  local sealed = paths.reader(session.task, path)()
  local text = sealed and crypto.unseal(sealed, key, query.name)
  return text and json.decode(text) or nil
end

--- How a secret's lease is renewed, if it can be.
---@param session vault.Session
---@param reply table
---@return vault.Attempt? renew, integer term
local function renewal(session, reply)
  local id, token =
    api.field(reply, "string", "lease_id") or "", api.field(reply, "string", "auth", "client_token")
  local lease = token and reply.auth or reply
  local term = api.lifetime(lease, "lease_duration")
  return lease.renewable == true and term > 0 and (token or id ~= "") and function()
    if token then
      return session:renew_token(token)
    end
    return session:renew_lease(id)
  end or nil,
    term
end

--- Returns when a secret must be fetched again.
---@param session vault.Session
---@param query vault.Query
---@param lease vault.Lease
---@param fresh boolean it has just been fetched
local function hold(session, query, lease, fresh)
  local renew, term = renewal(session, lease.reply)
  if renew then
    return session:keep(query.name, term, fresh and term or 0, renew)
  end
  while sys.now() < lease.due do
    async.sleep(math.min(lease.due - sys.now(), USUAL_TERM)) -- the clock may be set meanwhile
  end
end

---@param session vault.Session
---@param query vault.Query
---@return vault.Lease?, string?
local function fetch(session, query)
  session.fetching = session.fetching + 1
  local _ <close> = async.defer(function()
    session.fetching = session.fetching - 1
    session.fetched:notify()
  end)
  local reply, problem
  repeat
    local token = session.token
    async.race(function()
      reply, problem = session:persist("get " .. query.name, query.fetch)
    end, function()
      session.replaced:wait()
    end)
  until token == session.token
  if not reply then
    return nil, problem
  end
  local lease = { reply = reply, due = sys.now() + lifetime(reply) }
  if query.issues or (api.field(reply, "string", "lease_id") or "") ~= "" then
    save(session, query, lease)
  end
  return lease
end

--- For a watch. It tries again by itself, so a failure is final.
---@param session vault.Session
---@param query vault.Query
---@return client.Asker
function leases.follower(session, query)
  local lease, problem, token, fresh
  local function outlast_token()
    while query.outlives_token or token == session.token do
      if token ~= session.token then
        token = session.token
        save(session, query, assert(lease))
      end
      session.replaced:wait()
    end
  end
  return function()
    if lease then
      async.race(function()
        hold(session, query, lease, fresh)
      end, outlast_token)
    end
    lease, fresh = not lease and saved(session, query) or nil, false
    -- A running task goes on with what it has; one that starts is given nothing that may have ended.
    if not lease or not session.task.handle and lease.due <= sys.now() then
      fresh, lease, problem = true, fetch(session, query)
    end
    token = session.token
    return lease and lease.reply, problem or 1
  end
end

return leases
