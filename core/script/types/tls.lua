---@meta core.tls
--- Certificates and keys are DER. A handshake checks the peer's chain, but none of its names.
local tls = {}

--- The newest version that this build speaks: 12 or 13.
---@type integer
tls.newest = 12

--- Fill it before its first session.
---@class core.TlsContext
local Context = {}

---@class core.TlsSession
local Session = {}

---@param oldest integer 12 or 13
---@param suites integer[] IANA numbers for TLS 1.2, best first
---@return core.TlsContext
function tls.context(oldest, suites) end

--- On the curve P-256, in the form of SEC 1.
---@return string key
function tls.generate_key() end

---@param key string
---@return string? subject_public_key_info, string? problem
function tls.public_key(key) end

--- With SHA-256.
---@param key string
---@param data string
---@return string? signature, string? problem
function tls.sign(key, data) end

---@param authority string
---@return true?, string?
function Context:trust(authority) end

--- Adds to the own chain, which starts with its leaf.
---@param certificate string
---@return true?, string?
function Context:present(certificate) end

--- After the chain.
---@param key string
---@return true?, string?
function Context:use_key(key) end

---@param accepting boolean
---@param verify boolean the peer must show a trusted certificate
---@param server_name string? for SNI
---@return core.TlsSession?, string?
function Context:session(accepting, verify, server_name) end

--- Takes a step on the thread pool. Until the callback, the session allows only `close`.
---@param input string
---@param callback fun(output: string, done: boolean, problem: string?)
function Session:handshake(input, callback) end

--- The certificates that were verified, one after another, from the authority to the leaf.
---@return string
function Session:chain() end

---@param input string
---@return string plain, boolean finished, string? problem
function Session:decrypt(input) end

---@param plain string
---@param more string?
---@return string? output, string? problem
function Session:encrypt(plain, more) end

---@return string output which tells the peer that nothing more will come
function Session:finish() end

function Session:close() end

return tls
