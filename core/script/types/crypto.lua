---@meta core.crypto

--- A failure is `nil, message`.
local crypto = {}

---@param kind "md5"|"sha1"|"sha256"|"sha512"
---@param data string
---@return string bytes
function crypto.digest(kind, data) end

---@param key string
---@param data string
---@return string
function crypto.hmac_sha256(key, data) end

---@class core.Hasher
---@field add fun(self: core.Hasher, data: string)
---@field finish fun(self: core.Hasher): string

--- For data that comes in pieces.
---@param kind "md5"|"sha1"|"sha256"|"sha512"
---@return core.Hasher
function crypto.hasher(kind) end

---@param bytes string
---@return string
function crypto.hex(bytes) end

---@param bytes string
---@return string
function crypto.to_base64(bytes) end

---@param text string
---@return string?, string?
function crypto.from_base64(text) end

---@param password string at most 72 bytes
---@param cost integer from 4 to 31; each step doubles the time, and 10 takes some 60 ms
---@return string?, string?
function crypto.bcrypt(password, cost) end

---@param ciphertext string padded as in PKCS #1 v1.5
---@param key string PEM
---@return string?, string?
function crypto.rsa_decrypt(ciphertext, key) end

--- Encrypts with AES-GCM.
---@param plain string
---@param key string 16, 24 or 32 bytes
---@param context string authenticated, but not included
---@return string? sealed a random nonce of 12 bytes, the ciphertext, and a tag of 16
---@return string?
function crypto.seal(plain, key, context) end

---@param sealed string
---@param key string
---@param context string
---@return string? plain, string?
function crypto.unseal(sealed, key, context) end

--- AES-CBC, with no padding.
---@param text string whole blocks of 16 bytes
---@param key string 16, 24 or 32 bytes
---@param start string the initial block
---@param encrypt boolean or else decrypt
---@return string?, string?
function crypto.cbc(text, key, start, encrypt) end

---@param claims string a JSON object
---@param algorithm string HS, RS or ES, with 256, 384 or 512
---@param key string PEM, or the secret for HS
---@param headers string? a JSON object
---@return string? token, string?
function crypto.jwt_sign(claims, algorithm, key, headers) end

--- Checks the signature only: `exp`, `nbf`, `aud` and `iss` are for the caller.
---@param token string
---@param algorithm string the key's, never the token's
---@param key string
---@return string? claims as JSON
---@return string?
function crypto.jwt_verify(token, algorithm, key) end

--- Reads the `kid` header, and verifies nothing.
---@param token string
---@return string?, string?
function crypto.jwt_key_id(token) end

return crypto
