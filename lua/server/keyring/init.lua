--- A server's root keys in usable form. It unwraps each key that reaches its copy of the state, and
--- keeps the result in memory only.
local Providers = require("server.keyring.providers")
local async = require("async")
local der = require("tls.der")
local duration = require("util.duration")
local jwt = require("jwt")
local keys = require("server.state.keys")
local stored = require("server.state.keyring")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("server.keyring")

local ALGORITHM, CIPHER_BYTES = "RS256", 32

--- How long a request waits for a key that is being made or unwrapped.
local PATIENCE = 30 * duration.SECOND
local FIRST_RETRY, LONGEST_RETRY = 100 * duration.MILLISECOND, 5 * duration.SECOND

--- Tokens whose signatures are remembered, in each of two generations. Every node shows one with each call.
local MOST_VERIFIED = 16384

---@class server.RootKey
---@field id string
---@field cipher string? the AES key, once it is unwrapped
---@field signing jwt.Key?
---@field problem string? why the last try to unwrap it failed
---@field package unwrapping async.Task

---@class server.Keyring
---@field starting boolean the keys that the server had at its start are not all unwrapped
---@field providers server.KeyProviders
---@field first_problem string? why this leader has not made the cluster's first key
---@field changed async.Signal
---@field package server server.Server
---@field package active string?
---@field package held table<string, server.RootKey>
---@field package verified { recent: table, older: table, count: integer }
---@field package tasks async.Task[]
local Keyring = {}
Keyring.__index = Keyring

---@param key server.RootKey
---@param row table StoredRootKey
function Keyring:unwrap(key, row)
  local pause = FIRST_RETRY
  while true do
    local material, problem = self.providers:unwrap(row)
    if material then
      local pem = der.to_pem(material:sub(CIPHER_BYTES + 1), "RSA PRIVATE KEY")
      key.cipher, key.signing =
        material:sub(1, CIPHER_BYTES), { algorithm = ALGORITHM, pem = pem, id = key.id }
      key.problem = nil
      return self.changed:notify()
    end
    problem = ("root key %s cannot be unwrapped: %s"):format(key.id, problem)
    if problem ~= key.problem then
      logger:error("a root key is not usable, and will be tried again", "error", problem)
    end
    key.problem = problem
    self.changed:notify()
    async.sleep(pause)
    pause = math.min(pause * 2, LONGEST_RETRY)
  end
end

--- Brings what is held into line with the state.
---@param db server.Db
function Keyring:take_in(db)
  local before, held = self.held, {}
  for _, row in ipairs(stored.all(db)) do
    local key = before[row.KeyID] or { id = row.KeyID }
    key.unwrapping = key.unwrapping or async.spawn(self.unwrap, self, key, row)
    held[key.id], before[key.id] = key, nil
  end
  for _, removed in pairs(before) do
    removed.unwrapping:cancel()
  end
  self.held, self.active = held, stored.active_id(db)
end

function Keyring:refresh()
  self.server:look(function(db)
    self:take_in(db)
  end)
end

--- A key in usable form. It waits for one that is being made or unwrapped.
---@param id string? the active key, as last seen, by default
---@return server.RootKey?, string?
function Keyring:key(id)
  local key = self.held[id or self.active]
  local deadline = not (key and key.cipher) and sys.steady() + PATIENCE
  while deadline do
    self:refresh()
    key = self.held[id or self.active]
    if key and key.cipher then
      break
    elseif not key and id and id ~= self.active then
      return nil, ("root key %s is not in the keyring"):format(id)
    end
    local problem = key and key.problem or not key and self.first_problem
    if problem or sys.steady() >= deadline then
      return nil, problem or "the keyring is not ready"
    end
    self.changed:wait(deadline - sys.steady())
  end
  return key
end

--- It waits for the pool, and for the key if that is not ready.
---@param claims table
---@param key_id string? the active key by default
---@return string? token, string? key_id_or_problem
function Keyring:sign(claims, key_id)
  local key, problem = self:key(key_id or self.server:look(stored.active_id))
  if not key then
    return nil, problem
  end
  local token, failure = jwt.sign(claims, assert(key.signing))
  return token, failure or key.id
end

--- The key with which others check what a root key has signed.
---@param row { KeyID: string, PublicKey: string }
---@return jwt.Key
function Keyring.public(row)
  return { algorithm = ALGORITHM, pem = jwt.rsa_pem(row.PublicKey), id = row.KeyID }
end

---@param token string
---@return { key: string, claims: table }?, string?
function Keyring:check_signature(token)
  local id, problem = jwt.key_id(token)
  local row = id and self.server:look(stored.get, id)
  if not row then
    return nil, problem or "the token was signed with a key that is not in the keyring"
  end
  local claims, failure = jwt.verify(token, Keyring.public(row))
  return claims and { key = keys.root_keys(id), claims = claims }, failure
end

--- Spares a token the check of its signature, which takes a millisecond.
---@param token string that has passed it, or that this server has signed
---@param known { key: string, claims: table }
function Keyring:remember(token, known)
  local cache = self.verified
  if cache.count == MOST_VERIFIED then
    cache.recent, cache.older, cache.count = {}, cache.recent, 0
  end
  cache.recent[token], cache.count = known, cache.count + 1
end

--- Checks a token's key, signature and times. It never waits. The claims are shared: do not change them.
---@param token string
---@return table? claims, string? problem
function Keyring:verify(token)
  local cache = self.verified
  local known, problem = cache.recent[token] or cache.older[token], nil
  if known then
    local view <close> = self.server.replica:view()
    known = view:get(known.key) and known
  end
  if not known then
    known, problem = self:check_signature(token)
  end
  if not known then
    return nil, problem
  elseif not cache.recent[token] then
    self:remember(token, known)
  end
  -- Another server, whose clock is a little ahead, may have signed it just now.
  local now = sys.now() / duration.SECOND
  problem = jwt.check_times({ exp = known.claims.exp }, now) or jwt.check_times(known.claims, now, 60)
  return not problem and known.claims or nil, problem
end

--- Makes a key, and wraps it with the active provider. It takes a few tenths of a second.
---@param id string
---@return table? StoredRootKey, string? problem
function Keyring:make(id)
  local private = async.await(require("core.signer").generate_rsa)
  local numbers = der.inside(private)
  local row = { KeyID = id, Algorithm = "aes256-gcm", PublishTime = 0 }
  row.PublicKey = der.sequence(numbers[2].whole, numbers[3].whole)
  return self.providers:wrap(row, sys.random(CIPHER_BYTES) .. private)
end

---@param server server.Server
function Keyring.lead(server)
  return require("server.keyring.upkeep").run(server)
end

--- Ends the agent unless the keys that the server has now are usable in time.
---@param ids string[]
---@param give_up fun(problem: string)
function Keyring:supervise_start(ids, give_up)
  local timeout = self.server.settings.start_timeout
  local deadline = sys.steady() + timeout
  for _, id in ipairs(ids) do
    while self.held[id] and not self.held[id].cipher do
      if sys.steady() >= deadline then
        local problem = self.held[id].problem or ("root key %s is not unwrapped yet"):format(id)
        return give_up(
          ("the keyring is not ready after start_timeout (%s): %s"):format(duration.format(timeout), problem)
        )
      end
      self.changed:wait(deadline - sys.steady())
    end
  end
  self.starting = false
end

---@param server server.Server
---@param give_up fun(problem: string)
---@return server.Keyring
function Keyring.start(server, give_up)
  local self = setmetatable({
    server = server,
    providers = Providers.new(server.config.KEKProviders),
    changed = async.signal(),
    held = {},
    verified = { recent = {}, older = {}, count = 0 },
  }, Keyring)
  self:refresh()
  self.starting = next(self.held) ~= nil
  self.tasks = {
    async.spawn(self.supervise_start, self, tables.keys(self.held), give_up),
    async.spawn(server.follow, server, { keys.root_keys(), keys.active_root_key() }, function(db)
      self:take_in(db)
      self.changed:notify()
    end),
  }
  return self
end

--- The keyring of another thread, which asks this one for each key that it needs.
---@param server server.Server
---@param fetch fun(id: string?): server.RootKey?, string? the active key, if no ID is given
---@return server.Keyring
function Keyring.at_second_hand(server, fetch)
  local held = {}
  local self = setmetatable({ server = server, verified = { recent = {}, older = {}, count = 0 } }, Keyring)
  function self.refresh()
    held = {}
  end
  function self.key(_, id)
    local key, problem = held[id or ""], nil
    if not key then
      key, problem = fetch(id)
      held[id or ""] = key
    end
    return key, problem
  end
  return self
end

function Keyring:close()
  for _, task in ipairs(self.tasks) do
    task:cancel()
  end
  for _, key in pairs(self.held) do
    key.unwrapping:cancel()
  end
  self.providers:close()
end

return Keyring
