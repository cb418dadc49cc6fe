--- The `keyring` blocks. A root key is sealed with a random key of its own, which a provider wraps.
local crypto = require("core.crypto")
local sys = require("core.sys")
local tables = require("util.tables")

local WRAPPING_KEY_BYTES = 32

---@class server.KeyProvider
---@field wrap fun(self: server.KeyProvider, key: string): string?, string?
---@field unwrap fun(self: server.KeyProvider, wrapped: string): string?, string?
---@field close fun(self: server.KeyProvider)?

---@class server.KeyProviders
---@field package by_name table<string, server.KeyProvider>
---@field package active string
local Providers = {}
Providers.__index = Providers

---@param key string
---@return string
local function as_it_is(_, key)
  return key
end

--- The default has no secret outside the state, so the wrapping key is stored beside what it seals.
---@type server.KeyProvider
local AEAD = { wrap = as_it_is, unwrap = as_it_is }

---@param block table KeyringConfig
---@return string
local function name_of(block)
  return block.Name ~= "" and block.Provider ~= "aead" and block.Provider .. "." .. block.Name
    or block.Provider
end

---@param block table
---@return string? problem
local function check_block(block)
  if block.Provider == "transit" then
    return require("server.keyring.transit").check(block.Config or {})
  elseif block.Provider ~= "aead" then
    return "this provider is not supported by this version of drover, which has aead and transit"
  end
  local setting = tables.keys(block.Config)[1]
  return setting and ("%q is not a setting of this provider"):format(setting)
end

--- What keeps a server from using the blocks.
---@param blocks table[] KeyringConfig
---@return string[] problems
function Providers.check(blocks)
  local problems, seen, active = {}, {}, 0
  for _, block in ipairs(blocks) do
    local problem = seen[name_of(block)] and "two blocks have the same name" or check_block(block)
    problems[#problems + 1] = problem and ("keyring %q: %s"):format(block.Provider, problem)
    seen[name_of(block)], active = true, active + (block.Active and 1 or 0)
  end
  if active ~= 1 then
    problems[#problems + 1] = ("one keyring block must have active = true, and %d do"):format(active)
  end
  return problems
end

---@param blocks table[]? that `check` has passed
---@return server.KeyProviders
function Providers.new(blocks)
  local self = setmetatable({ by_name = { aead = AEAD }, active = "aead" }, Providers)
  for _, block in ipairs(blocks or {}) do
    if block.Provider == "transit" then
      self.by_name[name_of(block)] = require("server.keyring.transit").new(block.Config)
    end
    self.active = block.Active and name_of(block) or self.active
  end
  return self
end

--- Whether two lists of blocks name the same keys, and differ at most in how they reach them.
---@param current table[]
---@param fresh table[]
---@return boolean
function Providers.same_keys(current, fresh)
  local function keys_of(blocks)
    local found = {}
    for _, block in ipairs(blocks) do
      local config = block.Config or {}
      found[name_of(block)] =
        { active = block.Active, key = config.key_name, mount = config.mount_path, space = config.namespace }
    end
    return found
  end
  return tables.deep_equal(keys_of(current), keys_of(fresh))
end

--- For a reload: opens what the blocks name, and returns the function that puts it to use.
---@param blocks table[] with the same keys
---@param replaced table<tls.Material, true> is given what that lets go of
---@return fun()?, string?
function Providers:prepare(blocks, replaced)
  local changes = {}
  for _, block in ipairs(blocks) do
    if block.Provider == "transit" then
      local transit = self.by_name[name_of(block)] --[[@as server.Transit]]
      local change, problem = transit:prepare(block.Config, replaced)
      if not change then
        return nil, ("keyring %q: %s"):format(name_of(block), problem)
      end
      changes[#changes + 1] = change
    end
  end
  return function()
    for _, change in ipairs(changes) do
      change()
    end
  end
end

---@param row table StoredRootKey
---@return string? material, string? problem
function Providers:unwrap(row)
  local provider = self.by_name[row.Provider]
  if not provider then
    return nil, ("no keyring block is configured for its provider, %q"):format(row.Provider)
  end
  local key, problem = provider:unwrap(row.Wrapped)
  if not key then
    return nil, problem
  end
  return crypto.unseal(row.Sealed, key, row.KeyID)
end

--- Puts the material into the row, unless the provider would not give it back.
---@param row table StoredRootKey
---@param material string
---@return table? row, string? problem
function Providers:wrap(row, material)
  local key = sys.random(WRAPPING_KEY_BYTES)
  row.Provider, row.Sealed = self.active, assert(crypto.seal(material, key, row.KeyID))
  local wrapped, problem = self.by_name[self.active]:wrap(key)
  row.Wrapped = wrapped
  problem = problem or select(2, self:unwrap(row))
  return not problem and row or nil, problem and ("keyring %q: %s"):format(self.active, problem)
end

function Providers:close()
  for _, provider in pairs(self.by_name) do
    if provider.close then
      provider:close()
    end
  end
end

return Providers
