--- drover tls ca create
local issue = require("tls.issue")
local pem_files = require("cmd.tls.pem_files")
local tables = require("util.tables")

--- Each flag of the subject, its attribute, and whether a subject of one's own needs it.
local SUBJECT = {
  { "common-name", "CN", true },
  { "country", "C", true },
  { "organization", "O", true },
  { "organizational-unit", "OU", true },
  { "locality", "L" },
  { "postal-code", "POSTALCODE" },
  { "province", "ST" },
  { "street-address", "STREET" },
}

---@param options table
---@param cli cmd.Session
---@return table<string, string>
local function subject_of(options, cli)
  local subject = {}
  for _, part in ipairs(SUBJECT) do
    local value = options[part[1]:gsub("-", "_")]
    subject[part[2]] = value ~= "" and value or nil
    if value and not utf8.len(value) then
      cli:misuse("-%s is not valid UTF-8", part[1])
    end
  end
  for _, part in ipairs(next(subject) and SUBJECT or {}) do
    if part[3] and not subject[part[2]] then
      cli:misuse("Please provide the -%s flag when customizing the CA", part[1])
    end
  end
  return next(subject) and subject or { CN = "Nomad Agent CA" }
end

return {
  summary = "Make a certificate authority",
  usage = "",
  help = [[
Writes DOMAIN-agent-ca.pem and its key, DOMAIN-agent-ca-key.pem, in the current directory. Every agent needs
the first. Whoever has the second can join the cluster, so keep it off the agents.

To name the authority yourself, give at least -common-name, -country, -organization and -organizational-unit.]],
  -- stylua: ignore
  flags = {
    { "additional-domain", "list", "A further domain for -name-constraint to allow.", value = "domain" },
    { "common-name", "string", "The authority's name, to which its serial number is added.", value = "name" },
    { "country", "string", "Its country, in two letters.", value = "code" },
    { "days", "int", "How long it is valid.", default = 1825, value = "count" },
    { "domain", "string", "The cluster's domain, for -name-constraint.", default = "nomad", value = "domain" },
    { "locality", "string", "Its city.", value = "name" },
    { "name-constraint", "bool", "Let it vouch only for localhost, nomad and the domains that are given." },
    { "organization", "string", "Its organisation.", value = "name" },
    { "organizational-unit", "string", "Its part of the organisation.", value = "name" },
    { "postal-code", "string", "Its postal code.", value = "code" },
    { "province", "string", "Its province or state.", value = "name" },
    { "street-address", "string", "Its street.", value = "address" },
  },
  offline = true,
  run = function(options, _, cli)
    if not options.name_constraint and (options.domain ~= "nomad" or options.additional_domain[1]) then
      cli:fail("Please provide the -name-constraint flag to use a custom domain constraint")
    end
    local domains = { options.domain, "localhost", options.domain ~= "nomad" and "nomad" or nil }
    pem_files.check_names(cli, tables.extend(domains, options.additional_domain))
    pem_files.check_days(cli, options.days)
    local subject, serial = subject_of(options, cli), issue.serial()
    subject.CN = subject.CN .. " " .. pem_files.decimal(serial)
    local pair = issue.authority({
      serial = serial,
      subject = subject,
      days = options.days,
      domains = options.name_constraint and domains or nil,
    })
    local path, key_path = pem_files.save(cli, options.domain .. "-agent-ca", pair, "CA certificate")
    cli:say("==> CA certificate saved to: %s", path)
    cli:say("==> CA certificate key saved to: %s", key_path)
  end,
}
