---@meta core.signer

--- Work with private keys, on the thread pool. `jwt` builds on this.
local signer = {}

---@param callback fun(key: string) given 2,048 bits in the DER of PKCS #1
function signer.generate_rsa(callback) end

--- As `crypto.jwt_sign`.
---@param claims string
---@param algorithm string
---@param key string
---@param headers string? a JSON object
---@param callback fun(token: string?, problem: string?)
function signer.sign(claims, algorithm, key, headers, callback) end

---@param password string
---@param salt string
---@param callback fun(key: string?, problem: string?) given 64 bytes
function signer.scrypt(password, salt, callback) end

return signer
