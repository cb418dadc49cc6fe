--- The template functions that ask Vault, and the values that they give.
local api = require("vault.api")
local crypto = require("core.crypto")
local json = require("json")
local leases = require("vault.leases")
local secrets = require("vault.secrets")
local sessions = require("vault.session")
local strings = require("util.strings")
local tables = require("util.tables")
local values = require("template.values")

local vault = {}

local Secret, Auth, Pem = { __name = "Secret" }, { __name = "SecretAuth" }, { __name = "PemEncoded" }

---@param source table
---@return table
local function lease_fields(source)
  local seconds = math.tointeger(api.field(source, "number", "lease_duration"))
  return { LeaseDuration = seconds or 0, Renewable = source.renewable == true }
end

---@param reply table
---@return table
local function secret_of(reply)
  local auth = api.field(reply, "table", "auth")
  local secret = tables.merge(lease_fields(reply), {
    RequestID = api.field(reply, "string", "request_id") or "",
    LeaseID = api.field(reply, "string", "lease_id") or "",
    Data = tables.deep_copy(api.field(reply, "table", "data") or {}),
    Warnings = api.field(reply, "table", "warnings") or json.array(),
    WrapInfo = json.null,
    Auth = json.null,
  })
  if auth then
    secret.Auth = setmetatable(lease_fields(auth), Auth)
    secret.Auth.ClientToken, secret.Auth.Accessor = auth.client_token or "", auth.accessor or ""
    secret.Auth.Policies, secret.Auth.Metadata = auth.policies or json.array(), auth.metadata or json.null
  end
  return setmetatable(secret, Secret)
end

---@param text any
---@return string
local function pem(text)
  return type(text) == "string" and text ~= "" and strings.trim_end(text, "\n") .. "\n" or ""
end

---@param reply table
---@return table
local function certificate_of(reply)
  local data = reply.data
  local chain = json.array(tables.map(api.field(data, "table", "ca_chain") or {}, pem))
  local parts =
    { Cert = pem(data.certificate), Key = pem(data.private_key), CA = pem(data.issuing_ca), CAChain = chain }
  return setmetatable(tables.merge(parts, { Data = parts }), Pem)
end

--- Arguments of the form "name=value".
---@param ... any
---@return table<string, string> fields, string digest which tells them from others, and gives none away
local function fields_of(...)
  local fields = {}
  for position = 1, select("#", ...) do
    local argument = values.text((select(position, ...)))
    local name, value = argument:match("^([^=]*)=(.*)")
    if name then
      fields[strings.trim(name)] = strings.trim(value)
    elseif argument ~= "" then
      error(("argument %d is not of the form name=value"):format(position + 1), 0)
    end
  end
  return fields, crypto.hex(crypto.digest("sha256", json.encode(fields))):sub(1, 16)
end

--- The task asks as itself, so it shares the answer with no other; its own templates do share it.
---@param rendering client.Rendering
---@param query vault.Query
---@return table? reply
local function ask(rendering, query)
  local task = rendering.task
  local session = sessions.of(task)
  local reply = rendering.depend(query.name, leases.follower(session, query), 1, task)
  if reply then
    session:hide(query.name, { reply.data or false, api.field(reply, "string", "auth", "client_token") })
  end
  return reply
end

--- `secret PATH` reads, and `secret PATH NAME=VALUE...` writes.
---@param rendering client.Rendering
---@param path string
---@param ... string
---@return table?
function vault.secret(rendering, path, ...)
  local session, writes, fields, digest = sessions.of(rendering.task), select("#", ...) > 0, fields_of(...)
  local reply = values.text(path) ~= ""
    and ask(rendering, {
      name = writes and ("vault.write(%s -> %s)"):format(path, digest) or ("vault.read(%s)"):format(path),
      issues = writes,
      fetch = function()
        if writes then
          return secrets.write(session, path, fields)
        end
        return secrets.read(session, path)
      end,
    })
  return reply and (next(reply) and secret_of(reply)) or nil
end

---@param rendering client.Rendering
---@param path string
---@return string[]
function vault.secrets(rendering, path)
  local names = values.text(path) ~= ""
    and ask(rendering, {
      name = ("vault.list(%s)"):format(path),
      fetch = function()
        return secrets.list(sessions.of(rendering.task), path)
      end,
    })
  return json.array(tables.extend({}, names or nil))
end

---@param rendering client.Rendering
---@param path string
---@param ... string
---@return table?
function vault.pkiCert(rendering, path, ...)
  local fields, digest = fields_of(...)
  local reply = ask(rendering, {
    name = ("vault.pki(%s -> %s)"):format(values.text(path), digest),
    issues = true,
    outlives_token = true,
    fetch = function()
      local issued, problem, refusal = secrets.write(sessions.of(rendering.task), path, fields)
      if issued and not api.field(issued, "string", "data", "certificate") then
        return nil, "Vault's reply has no certificate", 400
      end
      return issued, problem, refusal
    end,
  })
  return reply and certificate_of(reply)
end

return vault
