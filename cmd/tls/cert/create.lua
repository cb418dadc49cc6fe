--- drover tls cert create
local certificate = require("tls.certificate")
local der = require("tls.der")
local ip = require("util.ip")
local issue = require("tls.issue")
local names = require("tls.names")
local pem_files = require("cmd.tls.pem_files")
local tables = require("util.tables")

--- What the messages call each role's certificate, and its key.
local TITLES = { server = { "Server", "Server" }, client = { "Client", "Client" }, cli = { "Cli", "CLI" } }

local SERVER_WARNING = [[
==> WARNING: Whoever has a server's certificate and key can become a server, and
    read all of the cluster's state, with its root keys and ACL tokens. Keep them
    on servers only, and guard them as you guard the key of the CA.]]

---@param options table
---@param cli cmd.Session
---@param role string
---@param name string
---@return tls.Names
local function names_of(options, cli, role, name)
  local hosts = tables.extend(tables.extend({}, options.additional_dnsname), { name, "localhost" })
  pem_files.check_names(cli, hosts)
  local addresses = tables.map(options.additional_ipaddress, function(text)
    return ip.parse(text) or cli:misuse("%q is not an IP address", text)
  end)
  addresses[#addresses + 1] = role ~= "cli" and ip.parse("127.0.0.1") or nil
  return { [certificate.DNS] = hosts, [certificate.IP] = addresses }
end

return {
  summary = "Make a certificate for a server, a client or the CLI",
  usage = "",
  help = [[
Writes REGION-ROLE-DOMAIN.pem and its key, REGION-ROLE-DOMAIN-key.pem, in the current directory. The
certificate is for the name ROLE.REGION.DOMAIN and for localhost; an agent's is also for 127.0.0.1.]],
  -- stylua: ignore
  flags = {
    { "additional-dnsname", "list", "A further name that it is for.", value = "name" },
    { "additional-ipaddress", "list", "A further address that it is for.", value = "address" },
    { "ca", "string", "The authority's certificate.", default = "#DOMAIN#-agent-ca.pem", value = "path" },
    { "cli", "bool", "Make it for the CLI and other callers of the API." },
    { "client", "bool", "Make it for a client agent." },
    { "days", "int", "How long it is valid.", default = 365, value = "count" },
    { "domain", "string", "The cluster's domain.", default = "nomad", value = "domain" },
    { "key", "string", "The authority's key.", default = "#DOMAIN#-agent-ca-key.pem", value = "path" },
    { "region", "string", "The agent's region.", default = "global", value = "name" },
    { "server", "bool", "Make it for a server." },
  },
  offline = true,
  run = function(options, _, cli)
    local roles = tables.filter(tables.keys(TITLES), function(role)
      return options[role]
    end)
    if #roles ~= 1 then
      cli:fail("Please provide either -server, -client, or -cli")
    end
    pem_files.check_days(cli, options.days)
    local role, domain = roles[1], { ["#DOMAIN#"] = options.domain }
    local name = ("%s.%s.%s"):format(role, options.region, options.domain)
    local request =
      { subject = { CN = name }, days = options.days, names = names_of(options, cli, role, name) }
    local ca_path, ca_key_path = options.ca:gsub("#DOMAIN#", domain), options.key:gsub("#DOMAIN#", domain)
    local authority = {
      certificate = cli:must("Error reading CA", der.read(ca_path, "CERTIFICATE"))[1],
      key = cli:must("Error reading CA key", der.read(ca_key_path, "PRIVATE KEY"))[1],
    }
    local pair = cli:must("Error making the certificate", issue.leaf(request, authority))
    local violation = names.violation(assert(certificate.parse(authority.certificate)), request.names)
    if violation then
      cli:fail("Error making the certificate: %s", violation)
    elseif role == "server" then
      cli:warn(SERVER_WARNING)
    end
    local stem = ("%s-%s-%s"):format(options.region, role, options.domain)
    local path, key_path = pem_files.save(cli, stem, pair, "Certificate")
    cli:say("==> Using CA file %s and CA key %s", ca_path, ca_key_path)
    cli:say("==> %s Certificate saved to %s", TITLES[role][1], path)
    cli:say("==> %s Certificate key saved to %s", TITLES[role][2], key_path)
  end,
}
