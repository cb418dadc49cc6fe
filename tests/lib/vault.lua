--- A real Vault in -dev mode, for the length of a case. Its test must be in the namespaces of `tests.lib.cluster`.
local http = require("net.http.client")
local json = require("json")
local process = require("process")
local test = require("tests.lib.test")

local Vault = {}
Vault.__index = Vault

local ADDRESS = "127.0.0.1:8200"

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
    self.link:close()
    self.process:signal("SIGKILL")
    self.process:wait()
  end)
  test.wait_for("Vault", function()
    return self:api("GET", "sys/mounts").data["secret/"]
  end)
  return self
end

--- Returns the decoded body of a response that must be a success.
function Vault:api(verb, path, body)
  local headers = { ["X-Vault-Token"] = self.token }
  local response = assert(self.link:request(verb, "/v1/" .. path, headers, body and json.encode(body)))
  assert(response.status // 100 == 2, response.body)
  return (json.decode(response.body))
end

return Vault
