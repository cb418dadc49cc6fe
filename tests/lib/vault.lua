--- A real Vault for the length of a case. Its test must be in the namespaces of `tests.lib.cluster`.
local fs = require("core.fs")
local http = require("net.http.client")
local json = require("json")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local Vault = {}
Vault.__index = Vault

local ADDRESS = "127.0.0.1:8200"

local CONFIG = [[
vault {
  enabled = true
  address = %q
  %s
  %s
  default_identity {
    aud          = ["vault.io"]
    ttl          = "1h"
    extra_claims = { place = "${job.region}:${job.id}:${node.datacenter}:${vault.cluster}:${other}" }
  }
}
client {
  options = { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul" }
  template {
    wait {
      min = "50ms"
      max = "200ms"
    }
    vault_retry {
      backoff     = "100ms"
      max_backoff = "800ms"
    }
  }
}
]]

local DURABLE = [[
disable_mlock = true
storage "file" { path = "DIR/data" }
listener "tcp" {
  address                            = "ADDRESS"
  tls_cert_file                      = "DIR/server.pem"
  tls_key_file                       = "DIR/server.key"
  tls_client_ca_file                 = "DIR/ca.pem"
  tls_require_and_verify_client_cert = true
}
]]

local POLICY = [[
path "*" { capabilities = ["create", "read", "update", "list"] }
path "secret/closed" { capabilities = ["deny"] }
]]

--- With `tls` it serves HTTPS, and `ca_file` is its authority.
function Vault.start(tls)
  local directory = test.directory()
  local self = setmetatable({ token = "root", address = (tls and "https://" or "http://") .. ADDRESS }, Vault)
  self.process = assert(process.spawn({
    test.need("vault"),
    "server",
    tls and "-dev-tls" or "-dev",
    "-dev-no-store-token",
    "-dev-root-token-id=" .. self.token,
    "-dev-listen-address=" .. ADDRESS,
    tls and "-dev-tls-cert-dir=" .. directory or nil,
  }, { env = { HOME = directory }, stdout = { file = directory .. "/log" }, stderr = "stdout" }))
  self.ca_file, self.link =
    tls and directory .. "/vault-ca.pem", http.new(ADDRESS, tls and { skip_verify = true })
  test.cleanup(function()
    self:kill()
  end)
  test.wait_for("Vault", function()
    return self:api("GET", "sys/mounts").data["secret/"]
  end)
  return self
end

--- Makes a new authority, and from it the pairs of Vault and of its client, in place of those in `directory`.
function Vault:rotate()
  local issue, der = require("tls.issue"), require("tls.der")
  local authority = issue.authority({ subject = { CN = require("core.sys").uuid() }, days = 2 })
  assert(fs.write(self.ca_file, der.to_pem(authority.certificate, "CERTIFICATE")))
  for _, name in ipairs({ "server", "client" }) do
    local names = { [require("tls.certificate").IP] = { "\127\0\0\1" } }
    local pair = assert(issue.leaf({ subject = { CN = name }, days = 1, names = names }, authority))
    assert(fs.write(("%s/%s.pem"):format(self.directory, name), der.to_pem(pair.certificate, "CERTIFICATE")))
    assert(fs.write(("%s/%s.key"):format(self.directory, name), der.to_pem(pair.key, "EC PRIVATE KEY")))
  end
end

--- Starts one that `Vault.durable` made, with the certificates of that moment, and unseals it. `pair` names the
--- client's files, if they have been moved.
function Vault:resume()
  local directory, pair = self.directory, self.directory .. "/" .. (self.pair or "client")
  local files = { ca_file = self.ca_file, cert_file = pair .. ".pem", key_file = pair .. ".key" }
  self.link = http.new(ADDRESS, { material = assert(require("tls.registry").open(files)) })
  self.process = assert(
    process.spawn(
      { test.need("vault"), "server", "-config=" .. directory .. "/config.hcl" },
      { env = { HOME = directory }, stdout = { file = directory .. "/log" }, stderr = "stdout" }
    )
  )
  test.wait_for("Vault to listen", function()
    return self:api("GET", "sys/seal-status")
  end)
  if not self.key then
    local made = self:api("PUT", "sys/init", { secret_shares = 1, secret_threshold = 1 })
    self.key, self.token = made.keys[1], made.root_token
  end
  self:api("PUT", "sys/unseal", { key = self.key })
  test.wait_for("Vault to be unsealed", function()
    return self:api("GET", "sys/mounts")
  end)
end

function Vault:kill()
  self.link:close()
  if self.process:alive() then
    self.process:signal("SIGKILL")
    self.process:wait()
  end
end

--- One that keeps its data through `kill` and `resume`, and speaks only mutual TLS. Its secret/ is of version 1.
function Vault.durable()
  local directory = test.directory()
  local self = setmetatable(
    { directory = directory, address = "https://" .. ADDRESS, ca_file = directory .. "/ca.pem" },
    Vault
  )
  assert(fs.write(directory .. "/config.hcl", (DURABLE:gsub("%u+", { DIR = directory, ADDRESS = ADDRESS }))))
  self:rotate()
  test.cleanup(function()
    self:kill()
  end)
  self:resume()
  self:api("POST", "sys/mounts/secret", { type = "kv" })
  return self
end

--- Returns the decoded body of a response that must be a success.
function Vault:api(verb, path, body)
  local headers = { ["X-Vault-Token"] = self.token }
  local response = assert(self.link:request(verb, "/v1/" .. path, headers, body and json.encode(body)))
  assert(response.status // 100 == 2, response.body)
  return (json.decode(response.body))
end

--- An agent's settings for it. Lines of HCL go in the `vault` block.
function Vault:config(...)
  return CONFIG:format(
    self.address,
    self.ca_file and ("ca_file = %q"):format(self.ca_file) or "",
    table.concat({ ... }, "\n")
  )
end

--- Has it check identities by the agent's keys. `ca` is the file of the agent's authority, if that has TLS.
function Vault:find_keys(agent, ca)
  self:api("POST", "auth/jwt-nomad/config", {
    jwks_url = agent.address .. "/.well-known/jwks.json",
    jwks_ca_pem = ca and require("util.files").read(ca),
    default_role = "usual",
  })
end

--- Lets the agent's tasks log in. Their tokens last `period`, and may do all but touch secret/closed.
function Vault:trust(agent, period, ca)
  agent:wait_leader()
  self:api("POST", "sys/auth/jwt-nomad", { type = "jwt" })
  self:find_keys(agent, ca)
  self:api("PUT", "sys/policies/acl/tasks", { policy = POLICY })
  self:role("usual", { token_period = period or "1h" })
end

function Vault:role(name, settings)
  local usual =
    { role_type = "jwt", bound_audiences = "vault.io", user_claim = "nomad_job_id", token_policies = "tasks" }
  self:api("POST", "auth/jwt-nomad/role/" .. name, tables.merge(usual, settings))
end

--- Whether Vault takes a token.
function Vault:accepts(token)
  return assert(self.link:request("GET", "/v1/auth/token/lookup-self", { ["X-Vault-Token"] = token })).status
    == 200
end

--- A template block with this text, that acts at once.
function Vault.template(data, destination, ...)
  local head = ('data = %s\ndestination = "%s"\nsplay = "0s"'):format(json.encode(data), destination)
  return ("template {\n%s\n}\n"):format(table.concat({ head, ... }, "\n"))
end

return Vault
