--- The names of live objects, for completion. An agent that is slow, absent or unwilling gives none.
local async = require("async")
local duration = require("util.duration")

local names = {}

local PATIENCE, MOST = 2 * duration.SECOND, 1000

--- By kind: the method that lists them, and the field. `whole` if the agent cannot look that up by any prefix.
-- stylua: ignore
local KINDS = {
  job = { "Job.List", "ID" },
  node = { "Node.List", "ID", whole = true },
  node_name = { "Node.List", "Name", whole = true },
  allocation = { "Alloc.List", "ID", hex = true },
  evaluation = { "Eval.List", "ID", hex = true },
  deployment = { "Deployment.List", "ID", hex = true },
  namespace = { "Namespace.ListNamespaces", "Name" },
  pool = { "NodePool.List", "Name" },
  quota = { "Quota.ListQuotaSpecs", "Name" },
  variable = { "Variables.List", "Path" },
  acl_policy = { "ACL.ListPolicies", "Name" },
  region = { "Region.List" },
}

---@param kind string
---@return boolean
function names.has(kind)
  return KINDS[kind] ~= nil
end

--- Perhaps with some that do not have the prefix.
---@param link sdk.Client
---@param kind string
---@param prefix string
---@return string[]
function names.of(link, kind, prefix)
  local source, found = KINDS[kind], {}
  if source.hex and #prefix:gsub("-", "") % 2 == 1 then
    prefix = prefix:match("^(.*)[^-]") -- Nomad looks up whole bytes only
  end
  local _, items = async.timeout(PATIENCE, function()
    return link:call(source[1], source.whole and {} or { Prefix = prefix, PerPage = MOST })
  end)
  for _, item in ipairs(items or {}) do
    local name = source[2] and item[source[2]] or item
    found[#found + 1] = utf8.len(name) and not name:find("%c") and not name:find("\xc2[\x80-\x9f]") and name
      or nil
  end
  return found
end

return names
