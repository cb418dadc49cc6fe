local Cluster = require("consul.cluster")
local json = require("json")
local tables = require("util.tables")

local METHOD, POLICY, ROLE = "nomad-workloads", "policy-nomad-tasks", "nomad-default-tasks"
local CLAIMS = { "consul_namespace", "nomad_job_id", "nomad_namespace", "nomad_service", "nomad_task" }

local ADVICE = [[

Consul now accepts the identities of services and tasks. Give the servers this block, and the clients one with
their own token:

consul {
  address = %q

  service_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }

  task_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}]]

--- One thing that the command makes.
---@class cmd.ConsulPart
---@field what string
---@field path string where it is made; with its ID, where it is removed
---@field list string where it is listed
---@field match string[] the fields by which it is known
---@field id string the field that names it in a path
---@field body table

---@param kind string
---@param plural string
---@param body table
---@param id string
---@return cmd.ConsulPart
local function named(kind, plural, body, id)
  local what = ("%s %q"):format(kind:match("[^/]*$"):gsub("-", " "), body.Name)
  return { what = what, path = kind, list = plural, match = { "Name" }, id = id, body = body }
end

---@param subject string
---@param body table
---@return cmd.ConsulPart
local function binding_rule(subject, body)
  body.AuthMethod = METHOD
  body.Description = ("Binding rule for Nomad %s authenticated using a workload identity"):format(subject)
  return {
    what = "binding rule for " .. subject,
    path = "acl/binding-rule",
    list = "acl/binding-rules",
    match = { "AuthMethod", "BindType", "BindName" },
    id = "ID",
    body = body,
  }
end

--- In the order in which they are made. Their names are those that Nomad's command gives them.
---@param jwks table the method's settings that say where the keys are
---@param enterprise boolean
---@return cmd.ConsulPart[]
local function parts_for(jwks, enterprise)
  local mappings = {}
  for _, claim in ipairs(CLAIMS) do
    mappings[claim] = claim
  end
  local rules = tables.map({ "node", "service", "key" }, function(kind)
    return ('%s_prefix "" {\n  policy = "read"\n}\n'):format(kind)
  end)
  return tables.extend(
    { enterprise and named("namespace", "namespaces", { Name = METHOD }, "Name") or nil },
    {
      named("acl/auth-method", "acl/auth-methods", {
        Name = METHOD,
        DisplayName = METHOD,
        Type = "jwt",
        Description = "Login method for Nomad workloads using workload identities",
        TokenLocality = "local",
        Config = tables.merge(
          jwks,
          { BoundAudiences = { "consul.io" }, ClaimMappings = mappings, JWTSupportedAlgs = { "RS256" } }
        ),
        NamespaceRules = enterprise
            and { { Selector = '"consul_namespace" in value', BindNamespace = "${value.consul_namespace}" } }
          or nil,
      }, "Name"),
      binding_rule(
        "services",
        { Selector = '"nomad_service" in value', BindType = "service", BindName = "${value.nomad_service}" }
      ),
      binding_rule("tasks", {
        Selector = '"nomad_service" not in value',
        BindType = "role",
        BindName = "nomad-${value.nomad_namespace}-tasks",
      }),
      named("acl/policy", "acl/policies", { Name = POLICY, Rules = table.concat(rules, "\n") }, "ID"),
      named("acl/role", "acl/roles", {
        Name = ROLE,
        Description = "Role for Nomad tasks using workload identities",
        Policies = { { Name = POLICY } },
      }, "ID"),
    }
  )
end

---@param cli cmd.Session
---@param cluster consul.Cluster
---@param part cmd.ConsulPart
---@return string? id
local function find(cli, cluster, part)
  local found
  cli:must(
    "Error",
    cluster:call("GET", part.list, {
      shape = function(listed)
        for _, each in ipairs(listed or {}) do
          local same = true
          for _, field in ipairs(part.match) do
            same = same and each[field] == part.body[field]
          end
          found = found or same and "" .. each[part.id] or nil
        end
        return listed == nil or json.is_array(listed)
      end,
    })
  )
  return found
end

---@param cli cmd.Session
---@param cluster consul.Cluster
---@param parts cmd.ConsulPart[]
---@param agrees fun(question: string): boolean
local function create(cli, cluster, parts, agrees)
  for _, part in ipairs(parts) do
    if find(cli, cluster, part) then
      cli:say("The %s exists already.", part.what)
    else
      cli:section("The " .. part.what, part.body.Rules or json.encode(part.body, true))
      if not agrees("Create it?") then
        cli:fail("The setup is incomplete. Run the command again to finish it, or with -destroy to undo it.")
      end
      cli:must("Error creating the " .. part.what, cluster:call("PUT", part.path, { body = part.body }))
      cli:say("Created the %s.", part.what)
    end
  end
  cli:say(ADVICE, cluster.settings.Addr)
end

---@param cli cmd.Session
---@param cluster consul.Cluster
---@param parts cmd.ConsulPart[]
---@param agrees fun(question: string): boolean
local function destroy(cli, cluster, parts, agrees)
  local doomed = {}
  for _, part in ipairs(parts) do
    local id = find(cli, cluster, part)
    if id then
      table.insert(doomed, 1, { what = part.what, path = part.path .. "/" .. id })
      cli:say("Found the %s.", part.what)
    end
  end
  if not doomed[1] then
    return cli:say("There is nothing to remove.")
  elseif not agrees("Remove them? Consul revokes every token that the auth method gave out.") then
    cli:fail("Nothing was removed.")
  end
  for _, part in ipairs(doomed) do
    cli:must("Error removing the " .. part.what, cluster:call("DELETE", part.path))
    cli:say("Removed the %s.", part.what)
  end
end

---@type cmd.Command
return {
  summary = "Make a Consul accept the identities of services and tasks",
  help = [[
Creates a JWT auth method, its binding rules, and a role that lets the tasks of the namespace "default" read keys,
services and nodes. It shows each and asks first, and leaves alone what exists. CONSUL_HTTP_ADDR, CONSUL_HTTP_TOKEN and
Consul's other variables say where Consul is. The token needs acl:write.]],
  offline = true,
  flags = {
    {
      "jwks-url",
      "string",
      "Where Consul finds the cluster's public keys.",
      value = "url",
      default = "http://localhost:4646/.well-known/jwks.json",
    },
    { "jwks-ca-file", "string", "The authority that Consul trusts for that address.", value = "path" },
    { "destroy", "bool", "Remove what this command creates." },
    { "y", "bool", "Ask nothing." },
  },
  run = function(options, _, cli)
    local function agrees(question)
      return options.y or cli:ask(question .. " [y/N]"):lower():find("^ye?s?$") ~= nil
    end
    local jwks, block = { JWKSURL = options.jwks_url }, {}
    if (options.jwks_ca_file or "") ~= "" then
      jwks.JWKSCACert =
        cli:must("Error reading -jwks-ca-file", require("util.files").read(options.jwks_ca_file))
    end
    local problem = require("config.consul")(block)
    require("schema.config")
    local settings = cli:must(
      "Error",
      not problem and require("schema").type("ConsulConfig"):complete(block) or nil,
      problem
    )
    local cluster = cli:must("Error", Cluster.open(settings))
    if not agrees(("Is Consul at %s?"):format(settings.Addr)) then
      cli:fail("Set CONSUL_HTTP_ADDR to Consul's address, or give -y.")
    end
    -- Only Consul Enterprise has a licence, and namespaces.
    local enterprise = settings.Namespace == "" and cluster:call("GET", "operator/license") ~= nil
    local act = options.destroy and destroy or create
    act(cli, cluster, parts_for(jwks, enterprise), agrees)
  end,
}
