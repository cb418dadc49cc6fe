--- The keys of gossip. The first encrypts, and any of them decrypts, so that a cluster can change
--- its key one step at a time. With none, gossip is plain.
local crypto = require("core.crypto")
local schema = require("schema")
local stored = require("gossip.stored")
local tables = require("util.tables")

schema.record("StoredGossipKeys", { { "Format", "int" }, { "Keys", "[]bytes" } })

local SIZES = { [16] = true, [24] = true, [32] = true }

---@class gossip.Keyring
---@field keys string[]
---@field package path string?
local Keyring = {}
Keyring.__index = Keyring

---@param text string
---@return string? key, string? problem
function Keyring.decode(text)
  local key = crypto.from_base64(text)
  if key and SIZES[#key] then
    return key
  end
  return nil, "a key must be 16, 24 or 32 bytes in base64"
end

--- The keys that were stored. Only if there are none is `configured` used.
---@param path string?
---@param configured string in base64, or empty
---@return gossip.Keyring?, string?
function Keyring.open(path, configured)
  local saved, problem = stored.load(path, "StoredGossipKeys")
  local self = setmetatable({ path = path, keys = saved and saved.Keys or {} }, Keyring)
  for _, key in ipairs(self.keys) do
    problem = problem or not SIZES[#key] and ("%s holds a key of %d bytes"):format(path, #key) or nil
  end
  if not problem and not self.keys[1] and configured ~= "" then
    problem = select(2, self:keep({ assert(Keyring.decode(configured)) }))
  end
  return not problem and self or nil, problem
end

---@param keys string[]
---@return true?, string?
function Keyring:keep(keys)
  local ok, problem = stored.save(self.path, "StoredGossipKeys", { Keys = keys })
  self.keys = ok and keys or self.keys
  return ok, problem
end

---@param key string
---@return string[]
function Keyring:without(key)
  return tables.filter(self.keys, function(each)
    return each ~= key
  end)
end

---@param key string
---@return true?, string?
function Keyring:install(key)
  if tables.set(self.keys)[key] then
    return true
  end
  return self:keep(tables.extend(self:without(key), { key }))
end

---@param key string
---@return true?, string?
function Keyring:use(key)
  if not tables.set(self.keys)[key] then
    return nil, "the key is not installed"
  end
  return self:keep(tables.extend({ key }, self:without(key)))
end

---@param key string
---@return true?, string?
function Keyring:remove(key)
  if key == self.keys[1] then
    return nil, "the key that is in use cannot be removed"
  end
  return self:keep(self:without(key))
end

return Keyring
