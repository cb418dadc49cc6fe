--- Reads, writes and lists secrets as a task. A path in a KV store of version 2 may be given as for version 1.
--- Each function is a `vault.Attempt`.
local api = require("vault.api")
local json = require("json")
local url = require("net.url")

local secrets = {}

--- Where a path is in a KV store of version 2.
---@param session vault.Session
---@param path string escaped
---@param section "data"|"metadata"
---@return string? path nil if Vault is out of reach
---@return boolean|string|nil versioned or else the problem
local function locate(session, path, section)
  local reply, problem, refusal = session:call("GET", "sys/internal/ui/mounts/" .. path)
  if not reply and not refusal then
    return nil, problem
  end
  local mount = api.escape(api.field(reply, "string", "data", "path") or "") .. "/"
  if
    api.field(reply, "string", "data", "options", "version") ~= "2" or (path .. "/"):sub(1, #mount) ~= mount
  then
    return path, false
  end
  local rest = path:sub(#mount + 1)
  local first = (rest .. "/"):match("^[^/]*")
  local explicit = first == "metadata" or section == "data" and (first == "data" or first == "subkeys")
  return explicit and path or mount .. section .. "/" .. rest, true
end

--- A denial may mean that the token has been revoked, which its renewal would show only later.
---@param session vault.Session
---@param verb string
---@param path string
---@param body table?
---@return table? reply, string? problem, integer? refusal
local function call(session, verb, path, body)
  local reply, problem, refusal = session:call(verb, path, body)
  if refusal == 403 then
    session.doubted:notify()
  end
  return reply, problem, refusal
end

---@param session vault.Session
---@param query string a path, perhaps with `?name=value&...`
---@return table? reply with `versioned` set if it is of a KV store of version 2
---@return string? problem, integer? refusal
function secrets.read(session, query)
  local plain, options = query:match("^([^?]*)%??(.*)$")
  local path, versioned = locate(session, api.escape(plain), "data")
  if not path then
    return nil, tostring(versioned)
  end
  options = options:gsub("[^%w&=%%+._~-]", url.escape)
  local reply, problem, refusal = call(session, "GET", options ~= "" and path .. "?" .. options or path)
  if refusal == 404 then
    return nil, "no secret exists at " .. plain, refusal
  elseif reply and not (api.field(reply, "table", "data") or api.field(reply, "table", "auth")) then
    return nil, "Vault's reply is malformed: it has no data"
  elseif reply then
    reply.versioned = versioned
  end
  return reply, problem, refusal
end

---@param session vault.Session
---@param plain string
---@param fields table<string, string>
---@return table? reply, string? problem, integer? refusal
function secrets.write(session, plain, fields)
  local path, versioned = locate(session, api.escape(plain), "data")
  if not path then
    return nil, tostring(versioned)
  end
  return call(session, "PUT", path, versioned and { data = fields } or fields)
end

---@param session vault.Session
---@param plain string
---@return string[]? names sorted; none if there is no such folder
---@return string? problem, integer? refusal
function secrets.list(session, plain)
  local path, problem = locate(session, api.escape(plain), "metadata")
  if not path then
    return nil, tostring(problem)
  end
  local reply, failure, refusal = call(session, "GET", path .. "?list=true")
  local keys, names = api.field(reply, "table", "data", "keys"), json.array()
  if not keys and refusal ~= 404 then
    return nil, failure or "Vault's reply is malformed: it has no keys", refusal
  end
  for position, key in ipairs(keys or {}) do
    names[position] = tostring(key)
  end
  table.sort(names)
  return names
end

return secrets
