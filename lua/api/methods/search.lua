--- Finding things by the start of their ID.
local api = require("api")
local state = require("server.state")
local tables = require("util.tables")

local MOST_MATCHES = 20

--- Contexts that Nomad's programs ask about, and that hold nothing here.
local EMPTY = tables.set({ "scaling_policy", "vars", "plugins", "volumes", "host_volumes" })

local NAMED = { nodes = "nodes", node_pools = "node_pools", namespaces = "namespaces", jobs = "jobs" }
local COLLECTED = { allocs = "allocs", evals = "evals", deployment = "deployments" }

---@param db server.Db
---@param context string
---@param request table
---@return string[] ids at most one more than is shown
local function search(db, context, request)
  if NAMED[context] then
    local prefix = state.keys[context](context == "jobs" and request.Namespace or nil) .. request.Prefix
    return tables.map(db:scan(prefix, nil, MOST_MATCHES + 1), state.keys.last_part)
  end
  local query =
    tables.merge(request, { PerPage = MOST_MATCHES + 1, NextToken = "", Filter = "", Reverse = false })
  return assert(state[COLLECTED[context]].rows:page(db, query, "IDs", "", function(packed)
    return (require("schema").type("string"):unpack(assert(require("core.codec").field(packed, "ID"))))
  end)).IDs
end

api.method("Search.PrefixSearch", {
  doc = "Lists the IDs that start with a prefix, in one context or in all.",
  route = "PUT /v1/search",
  request = { { "Context", "string" } },
  reply = { { "Matches", "map[[]string]" }, { "Truncations", "map[bool]" } },
  allow = { namespace = "read-job" },
  read = function(db, request)
    local contexts = tables.merge(EMPTY, NAMED, COLLECTED)
    if request.Context ~= "all" and not contexts[request.Context] then
      return nil, ("context must be one of %s or all"):format(table.concat(tables.keys(contexts), ", ")), 400
    end
    local reply = { Matches = {}, Truncations = {} }
    for context in pairs(request.Context == "all" and contexts or { [request.Context] = true }) do
      local ids = EMPTY[context] and {} or search(db, context, request)
      reply.Truncations[context], ids[MOST_MATCHES + 1] = #ids > MOST_MATCHES, nil
      reply.Matches[context] = ids[1] and ids or require("json").null
    end
    return reply
  end,
})
