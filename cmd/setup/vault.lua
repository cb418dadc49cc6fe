local api = require("vault.api")
local files = require("util.files")
local format = require("cmd.lib.format")
local json = require("json")
local tables = require("util.tables")

local MOUNT, NAME = "jwt-nomad", "nomad-workloads"
local METHOD_PATH, POLICY_PATH = "sys/auth/" .. MOUNT, "sys/policies/acl/" .. NAME
local ROLE_PATH = ("auth/%s/role/%s"):format(MOUNT, NAME)

local ROLE = {
  role_type = "jwt",
  bound_audiences = "vault.io",
  user_claim = "/nomad_job_id",
  user_claim_json_pointer = true,
  claim_mappings = {
    nomad_job_id = "nomad_job_id",
    nomad_namespace = "nomad_namespace",
    nomad_task = "nomad_task",
  },
  token_type = "service",
  token_period = "30m",
  token_policies = { NAME },
}

local GRANTS = {
  { "secret/data/NAMESPACE/JOB/*", "read" },
  { "secret/data/NAMESPACE/JOB", "read" },
  { "secret/metadata/NAMESPACE/*", "list" },
  { "secret/metadata/*", "list" },
}

local ADVICE = [[

Vault now accepts the identities of tasks. Give every agent this block:

vault {
  enabled = true
  address = %q%s

  default_identity {
    aud = ["vault.io"]
    ttl = "1h"
  }
}]]

--- One run of the command.
---@class cmd.VaultSetup
---@field cli cmd.Session
---@field options table
---@field vault vault.Api
---@field namespace string? the one that is set up, in Vault Enterprise
local Setup = {}
Setup.__index = Setup

--- Ends the command unless it succeeds, or there is nothing to get.
---@param verb string
---@param path string
---@param body table?
---@param outside boolean? of the namespace that is set up
---@return table?
function Setup:call(verb, path, body, outside)
  local request = { body = body, namespace = not outside and self.namespace or nil }
  local reply, problem, refusal = self.vault:call(verb, path, request)
  if not reply and not (verb == "GET" and refusal == 404) then
    self.cli:fail("Error: %s", problem)
  end
  return reply
end

---@param question string
---@return boolean
function Setup:agrees(question)
  return self.options.y or self.cli:ask(question .. " [y/N]"):lower():find("^ye?s?$") ~= nil
end

--- Shows a part and, if the user agrees, makes it.
---@param what string
---@param exists any
---@param shown string
---@param make fun()
function Setup:ensure(what, exists, shown, make)
  if exists then
    return self.cli:say("The %s exists already.", what)
  end
  self.cli:section(("The %s"):format(what), shown)
  if not self:agrees("Create it?") then
    self.cli:fail("The setup is incomplete. Run the command again to finish it, or with -destroy to undo it.")
  end
  make()
  self.cli:say("Created the %s.", what)
end

---@return string?
function Setup:accessor()
  return api.field(self:call("GET", "sys/auth"), "string", "data", MOUNT .. "/", "accessor")
end

---@param accessor string
---@return string
local function policy_for(accessor)
  local claim = "{{identity.entity.aliases." .. accessor .. ".metadata.nomad_%s}}"
  local claims = { NAMESPACE = claim:format("namespace"), JOB = claim:format("job_id") }
  return table.concat(
    tables.map(GRANTS, function(grant)
      return ('path "%s" {\n  capabilities = ["%s"]\n}\n'):format(grant[1]:gsub("%u+", claims), grant[2])
    end),
    "\n"
  )
end

---@param own_namespace boolean it is this command's to make and to remove
function Setup:create(own_namespace)
  local cli, options = self.cli, self.options
  local method =
    { jwks_url = options.jwks_url, jwt_supported_algs = { "EdDSA", "RS256" }, default_role = NAME }
  if (options.jwks_ca_file or "") ~= "" then
    method.jwks_ca_pem = cli:must("Error reading -jwks-ca-file", files.read(options.jwks_ca_file))
  end
  if own_namespace then
    local path = "sys/namespaces/" .. NAME
    self:ensure(
      ("namespace %q"):format(NAME),
      self:call("GET", path, nil, true),
      "It holds the rest.",
      function()
        self:call("POST", path, {}, true)
      end
    )
  end
  -- Vault fetches the keys as it takes these settings, so an earlier run may have left the method without them.
  local mounted, settings = self:accessor(), ("auth/%s/config"):format(MOUNT)
  local configured = mounted and self:call("GET", settings)
  self:ensure(("auth method %q"):format(MOUNT), configured, json.encode(method, true), function()
    if not mounted then
      self:call("POST", METHOD_PATH, { type = "jwt" })
    end
    self:call("POST", settings, method)
  end)
  local policy = policy_for(cli:must("Error", self:accessor(), "Vault does not list the auth method"))
  self:ensure(("policy %q"):format(NAME), self:call("GET", POLICY_PATH), policy, function()
    self:call("PUT", POLICY_PATH, { policy = policy })
  end)
  self:ensure(("role %q"):format(NAME), self:call("GET", ROLE_PATH), json.encode(ROLE, true), function()
    self:call("POST", ROLE_PATH, ROLE)
  end)
  cli:say(
    ADVICE,
    self.vault.settings.address,
    self.namespace and ("\n  namespace = %q"):format(self.namespace) or ""
  )
end

---@param own_namespace boolean
function Setup:destroy(own_namespace)
  local parts, space = {}, "sys/namespaces/" .. NAME
  local function find(exists, kind, name, path)
    parts[#parts + 1] = exists and { what = ("%s %q"):format(kind, name), path = path } or nil
  end
  if not own_namespace or self:call("GET", space, nil, true) then
    local mounted = self:accessor()
    find(self:call("GET", POLICY_PATH), "policy", NAME, POLICY_PATH)
    find(mounted and self:call("GET", ROLE_PATH), "role", NAME, ROLE_PATH)
    find(mounted, "auth method", MOUNT, METHOD_PATH)
    find(own_namespace, "namespace", NAME, space)
  end
  if not parts[1] then
    return self.cli:say("There is nothing to remove.")
  end
  for _, part in ipairs(parts) do
    self.cli:say("Found the %s.", part.what)
  end
  if not self:agrees("Remove them? Vault revokes every token that the auth method gave out.") then
    self.cli:fail("Nothing was removed.")
  end
  for _, part in ipairs(parts) do
    self:call("DELETE", part.path, nil, part.path == space)
    self.cli:say("Removed the %s.", part.what)
  end
end

---@param ... string fields
---@return table[]
local function columns(...)
  return tables.map({ ... }, function(field)
    return { field, field }
  end)
end

---@param cli cmd.Session
local function check(cli)
  local found = cli:must("Error checking", cli.client.Operator.UpgradeCheckVaultWorkloadIdentity({}))
  local jobs, nodes = found.JobsWithoutVaultIdentity or {}, found.OutdatedNodes or {}
  if cli:formatted("VaultIdentityCheck", found) then
    return
  elseif not jobs[1] and not nodes[1] then
    cli:say("The cluster is ready to use workload identities with Vault.")
  end
  if jobs[1] then
    cli:section(
      "Jobs Without Workload Identity for Vault",
      format.table(jobs, columns("ID", "Namespace", "Type", "Status"))
    )
  end
  if nodes[1] then
    cli:section(
      "Outdated Nodes",
      format.table(nodes, { cli:id_column("ID", "ID"), table.unpack(columns("Name", "Version", "Status")) })
    )
  end
end

---@type cmd.Command
return {
  summary = "Make a Vault accept the identities of tasks",
  help = [[
Creates a JWT auth method, a role, and a policy that lets a job read secret/NAMESPACE/JOB and what is below that. It
shows each and asks first, and leaves alone what exists. VAULT_ADDR, VAULT_TOKEN (or ~/.vault-token) and Vault's other
variables say where Vault is.]],
  flags = {
    {
      "jwks-url",
      "string",
      "Where Vault finds the cluster's public keys.",
      value = "url",
      default = "http://localhost:4646/.well-known/jwks.json",
    },
    { "jwks-ca-file", "string", "The authority that Vault trusts for that address.", value = "path" },
    { "destroy", "bool", "Remove what this command creates." },
    { "y", "bool", "Ask nothing." },
    { "check", "bool", "Only list the jobs and nodes that cannot log in by identity." },
    "json",
    "t",
    "verbose",
  },
  run = function(options, _, cli)
    if options.check and options.destroy then
      cli:misuse("-check and -destroy do not go together")
    elseif options.check then
      return check(cli)
    elseif options.json or options.verbose or (options.t or "") ~= "" then
      cli:misuse("-json, -t and -verbose need -check")
    end
    local settings = api.environment()
    settings.address = settings.address or "https://127.0.0.1:8200"
    settings.token = settings.token
      or (files.read((os.getenv("HOME") or "") .. "/.vault-token") or ""):match("%S+")
    settings.tls_skip_verify = api.switch(settings.tls_skip_verify)
    if settings.tls_skip_verify == nil then
      cli:fail("Error: VAULT_SKIP_VERIFY must be true or false")
    end
    local vault <close> = cli:must("Error in Vault's settings", api.new(settings))
    local self =
      setmetatable({ cli = cli, options = options, vault = vault, namespace = settings.namespace }, Setup)
    if not self:agrees(("Is Vault at %s?"):format(settings.address)) then
      cli:fail("Set VAULT_ADDR to Vault's address, or give -y.")
    end
    local own_namespace = not self.namespace
      and api.field(
          self:call("GET", "sys/health?standbyok=true&perfstandbyok=true"),
          "boolean",
          "enterprise"
        )
        == true
    self.namespace = own_namespace and NAME or self.namespace
    if options.destroy then
      self:destroy(own_namespace)
    else
      self:create(own_namespace)
    end
  end,
}
