--- A certificate authority for tests, made by the `tls` commands of drover or of Nomad.
local cluster = require("tests.lib.cluster")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local Pki = {}
Pki.__index = Pki

--- Runs a program in the authority's directory, and returns its result, which must have that code.
function Pki:run(command, code)
  local result = assert(process.run(command, { cwd = self.directory }))
  test.equal(result.code, code or 0, table.concat(command, " ") .. ": " .. result.stderr)
  return result
end

function Pki:tls(words, code)
  return self:run({ self.program, "tls", table.unpack(words) }, code)
end

--- With no authority yet.
function Pki.empty(program)
  local directory = test.directory()
  local self =
    { directory = directory, ca = directory .. "/nomad-agent-ca.pem", program = cluster.program(program) }
  return setmetatable(self, Pki)
end

--- With a certificate for each role. A constrained one may vouch for corp, nomad and localhost.
function Pki.new(program, constrained)
  local self = Pki.empty(program)
  self:tls({ "ca", "create", table.unpack(constrained and { "-name-constraint", "-domain=corp" } or {}) })
  for _, suffix in ipairs(constrained and { ".pem", "-key.pem" } or {}) do
    assert(
      os.rename(self.directory .. "/corp-agent-ca" .. suffix, self.directory .. "/nomad-agent-ca" .. suffix)
    )
  end
  for _, role in ipairs({ "server", "client", "cli" }) do
    self:tls({ "cert", "create", "-" .. role })
  end
  return self
end

--- The paths of a role's certificate and key.
function Pki:pair(role, region)
  local stem = ("%s/%s-%s-nomad"):format(self.directory, region or "global", role)
  return stem .. ".pem", stem .. "-key.pem"
end

--- The SDK's options for a caller.
function Pki:caller(role, region)
  local cert, key = self:pair(role or "cli", region)
  return { ca_cert = self.ca, client_cert = cert, client_key = key, tls_server_name = "localhost" }
end

--- A `tls` block with every check on, but for `changes`.
function Pki:block(role, changes)
  local cert, key = self:pair(role)
  local settings = { ca_file = self.ca, cert_file = cert, key_file = key }
  local checks = { http = true, rpc = true, verify_server_hostname = true, verify_https_client = true }
  local lines = {}
  for name, value in tables.sorted(tables.merge(settings, checks, changes)) do
    lines[#lines + 1] = ("%s = %q"):format(name, value)
  end
  return cluster.block("tls", table.unpack(lines))
end

--- The options for an agent of `tests.lib.cluster`.
function Pki:agent(role, changes, options)
  return tables.merge({ config = self:block(role, changes), tls = self:caller() }, options)
end

return Pki
