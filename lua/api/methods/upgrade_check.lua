--- What stands in the way of logging in to Vault by workload identity.
local api = require("api")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.job_status")
require("schema.node")

schema.record("VaultIdentityCheck", {
  { "JobsWithoutVaultIdentity", "[]JobListStub", keep_empty = true },
  { "OutdatedNodes", "[]NodeListStub", keep_empty = true },
  { "VaultTokens", "[]string", doc = "None: servers hold no tokens of tasks." },
})

---@param job table
---@return boolean
local function lacks_identity(job)
  for _, group in ipairs(job.TaskGroups or {}) do
    for _, task in ipairs(group.Tasks or {}) do
      if task.Vault and not tables.find(task.Identities, "Name", "vault_" .. task.Vault.Cluster) then
        return true
      end
    end
  end
  return false
end

---@param node table
---@return boolean
local function is_outdated(node)
  local major, minor = (node.Attributes["nomad.version"] or ""):match("^(%d+)%.(%d+)")
  return not major or tonumber(major) * 1000 + tonumber(minor) < 1007
end

api.method("Operator.UpgradeCheckVaultWorkloadIdentity", {
  doc = "Lists the jobs that use Vault with no identity for it, and the nodes that are too old to log in with one.",
  route = "GET /v1/operator/upgrade-check/vault-workload-identity",
  reply = { { embed = "VaultIdentityCheck" } },
  allow = { operator = "read" },
  leader = function(_, ctx)
    local server, jobs, nodes = assert(ctx.server), {}, {}
    server:each_row(state.keys.jobs(), function(packed, db)
      local head = schema.type("JobHead"):unpack(packed)
      jobs[#jobs + 1] = lacks_identity(state.jobs.decode(db, head)) and codec.raw(packed) or nil
    end)
    server:each_row(state.keys.nodes(), function(packed)
      local left_out = { Attributes = codec.null, NodeResources = codec.null, ReservedResources = codec.null }
      nodes[#nodes + 1] = is_outdated(schema.type("Node"):unpack(packed)) and codec.raw(packed, left_out)
        or nil
    end)
    return { JobsWithoutVaultIdentity = jobs, OutdatedNodes = nodes }
  end,
})
