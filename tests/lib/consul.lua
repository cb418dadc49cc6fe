--- A real Consul in -dev mode, for the length of a case. Its test must be in the namespaces of `tests.lib.cluster`.
local fs = require("core.fs")
local http = require("net.http.client")
local json = require("json")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local Consul = {}
Consul.__index = Consul

--- An agent's configuration that turns the fingerprint on again.
Consul.FINGERPRINT = [[
client {
  options = { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,vault" }
}
]]

--- Takes the place of the implied constraint, which asks for a newer Consul than the tests have.
Consul.OLD = [[
constraint {
  attribute = "${attr.consul.version}"
  operator  = "semver"
  value     = ">= 1.7.0"
}
]]

--- The management token with the option `acl`.
Consul.ROOT = "c0000000-1111-2222-3333-444444444444"

--- Options: `port` (8500), `config` (HCL), `acl` (deny by default), and `pki` (a tests.lib.pki: HTTPS alone, and
--- only for that authority's certificates).
function Consul.start(options)
  local self = setmetatable({ directory = test.directory(), program = test.need("consul") }, Consul)
  test.cleanup(function()
    self:stop()
  end)
  return self:launch(options or {})
end

local function configuration(options, port)
  local parts =
    { "disable_update_check = true", "limits { http_max_conns_per_client = 2000 }", options.config }
  if options.acl then
    local acl = 'acl { enabled = true, default_policy = "deny", tokens { master = %q, agent = %q } }'
    parts[#parts + 1] = acl:format(Consul.ROOT, Consul.ROOT)
  end
  if options.pki then
    local tls = "verify_incoming_https = true\nca_file = %q\ncert_file = %q\nkey_file = %q"
    parts[#parts + 1] = tls:format(options.pki.ca, options.pki:pair("server"))
  end
  parts[#parts + 1] = (options.pki and "ports { http = -1, https = %d }" or "ports { http = %d }"):format(
    port
  )
  return table.concat(parts, "\n")
end

--- Starts it again after `stop`. It has forgotten everything.
function Consul:launch(options)
  self.options = options or self.options
  local port, pki, file = self.options.port or 8500, self.options.pki, self.directory .. "/consul.hcl"
  self.address, self.token = "127.0.0.1:" .. port, self.options.acl and Consul.ROOT or nil
  assert(fs.write(file, configuration(self.options, port)))
  self.process = assert(process.spawn({
    self.program,
    "agent",
    "-dev",
    "-node=consul",
    "-bind=127.0.0.1",
    "-log-level=info",
    "-config-file=" .. file,
  }, { env = { HOME = self.directory }, stdout = { file = self.directory .. "/log" }, stderr = "stdout" }))
  local material
  if pki then
    local cert, key = pki:pair("cli")
    material = assert(require("tls.registry").open({ ca_file = pki.ca, cert_file = cert, key_file = key }))
  end
  self.link = http.new(self.address, material and { material = material })
  test.wait_for("Consul", function()
    return self:get("catalog/nodes")[1] and (not self.token or self:get("acl/token/self"))
  end)
  return self
end

function Consul:stop()
  if self.process then
    self.link:close()
    self.process:signal("SIGKILL")
    self.process:wait()
    self.process = nil
  end
end

--- Returns the decoded body of a response that must be a success. The path follows "/v1/".
function Consul:api(verb, path, body)
  body = type(body) == "table" and json.encode(body) or body
  local response = assert(self.link:request(verb, "/v1/" .. path, { ["X-Consul-Token"] = self.token }, body))
  assert(response.status // 100 == 2, response.body)
  return (json.decode(response.body))
end

function Consul:get(path)
  return self:api("GET", path)
end

function Consul:put(path, body)
  return self:api("PUT", path, body)
end

--- The agent's registrations of one service, in the order of their IDs.
function Consul:instances(name)
  local found = {}
  for _, service in tables.sorted(self:get("agent/services")) do
    found[#found + 1] = service.Service == name and service or nil
  end
  return found
end

--- The statuses of a service's checks, by name.
function Consul:checks(name)
  local found = {}
  for _, check in pairs(self:get("agent/checks")) do
    if check.ServiceName == name then
      found[check.Name] = check.Status
    end
  end
  return found
end

--- A new token that has a new policy with these rules.
function Consul:grant(rules)
  local policy = self:put("acl/policy", { Name = require("core.sys").uuid(), Rules = rules })
  return self:put("acl/token", { Policies = { { ID = policy.ID } } })
end

return Consul
