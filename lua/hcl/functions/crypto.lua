--- Hashes, UUIDs and decryption.
local crypto = require("core.crypto")
local scopes = require("hcl.scope")

---@type table<string, hcl.Function>
local functions = {}

-- What the slow ones take from the budget.
local BCRYPT_ROUND_STEPS, RSA_STEPS_PER_BYTE = 110, 12

for _, name in ipairs({ "md5", "sha1", "sha256", "sha512" }) do
  functions[name] = {
    "string",
    cost = 3,
    run = function(text)
      return crypto.hex(crypto.digest(name, text))
    end,
  }
end

functions.bcrypt = {
  "string",
  rest = "integer",
  most = 2,
  scoped = true,
  run = function(scope, password, cost)
    cost = cost and cost >= 4 and cost or 10
    if cost > 31 then
      return nil, "the cost must be from 4 to 31"
    end
    scopes.spend(scope, BCRYPT_ROUND_STEPS << cost)
    return crypto.bcrypt(password, cost)
  end,
}

functions.rsadecrypt = {
  "string",
  "string",
  scoped = true,
  run = function(scope, ciphertext, key)
    scopes.spend(scope, RSA_STEPS_PER_BYTE * #key * (1 + #key // 2048))
    local text, why = crypto.from_base64(ciphertext)
    if text then
      text, why = crypto.rsa_decrypt(text, key)
    end
    return text and utf8.len(text) and text or nil, why or "the result is not UTF-8"
  end,
}

---@param bytes string
---@param version integer
---@return string
local function uuid(bytes, version)
  local time, middle, high, sequence, node = (">I4I2I2I2I6"):unpack(bytes)
  return ("%08x-%04x-%04x-%04x-%012x"):format(
    time,
    middle,
    high & 0x0FFF | version << 12,
    sequence & 0x3FFF | 0x8000,
    node
  )
end

functions.uuidv4 = {
  run = function()
    return uuid(require("core.sys").random(16), 4)
  end,
}

local NAMESPACES = { dns = "6ba7b810", url = "6ba7b811", oid = "6ba7b812", x500 = "6ba7b814" }
local UUID = ("^xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx$"):gsub("[x-]", "%%%0")

functions.uuidv5 = {
  "string",
  "string",
  cost = 8,
  run = function(namespace, name)
    local id = NAMESPACES[namespace] and NAMESPACES[namespace] .. "-9dad-11d1-80b4-00c04fd430c8"
      or namespace:match("^urn:uuid:(.*)$")
      or namespace:match("^{(.*)}$")
      or namespace
    if not id:find(UUID) and not (#id == 32 and id:find("^%x+$")) then
      return nil, 'the namespace must be "dns", "url", "oid", "x500" or a UUID'
    end
    local bytes = id:gsub("%-?(%x%x)", function(hex)
      return string.char(tonumber(hex, 16))
    end)
    return uuid(crypto.digest("sha1", bytes .. name), 5)
  end,
}

return functions
