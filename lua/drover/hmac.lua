--- Signatures, for scripts.
local crypto = require("core.crypto")

local hmac = {}

---@param key string
---@param text string
---@return string digest in hexadecimal
function hmac.sha256(key, text)
  return crypto.hex(crypto.hmac_sha256(key, text))
end

return hmac
