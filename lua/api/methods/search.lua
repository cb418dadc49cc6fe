--- Finding things by the start of their ID, or by any part of their name.
local api = require("api")
local state = require("server.state")
local tables = require("util.tables")

local MOST_MATCHES = 20

local STORAGE = tables.set({ "plugins", "volumes", "host_volumes" })
local NAMED = tables.set({ "nodes", "node_pools", "namespaces", "jobs", "quotas" })
local COLLECTED = { allocs = "allocs", evals = "evals", deployment = "deployments" }
local ATTACHED = { scaling_policy = "scaling", recommendations = "recommendations" }

--- The scope and capabilities that a context needs, where that is not the right to read jobs.
local RIGHTS = setmetatable({
  nodes = { "node", "read" },
  node_pools = { "node_pool", "read" },
  namespaces = { "namespace", "any" },
  plugins = { "plugin", "list" },
  quotas = { "quota", "read" },
  scaling_policy = { "namespace", "list-scaling-policies read-job" },
  volumes = { "namespace", "csi-list-volume csi-read-volume list-jobs read-job" },
  host_volumes = { "namespace", "host-volume-read" },
}, {
  __index = function()
    return { "namespace", "read-job" }
  end,
})

---@param caller acl.Caller
---@param context string
---@param namespace string
---@return boolean
local function may_search(caller, context, namespace)
  local scope, wanted = table.unpack(RIGHTS[context])
  if context == "vars" then
    return caller:on_some_variable(namespace, "list")
  elseif scope == "namespace" and namespace ~= "*" and context ~= "namespaces" then
    return caller:may(scope, wanted, namespace)
  end
  return caller:may_somewhere(scope, wanted)
end

local ALLOW = {
  when = function(caller, request)
    return request.Context == "all" or may_search(caller, request.Context, request.Namespace)
  end,
}

--- Goes through the contexts that the caller may search, with `request.visible` set for each.
---@param contexts table<string, any>
---@param request table
---@return fun(): string?
local function each_context(contexts, request)
  local caller, following = request.caller, tables.sorted(contexts)
  return function()
    local context = following()
    while context and not may_search(caller, context, request.Namespace) do
      context = following()
    end
    request.visible = context and context ~= "vars" and caller:filter(table.unpack(RIGHTS[context])) or nil
    return context
  end
end

---@param db server.Db
---@param context string
---@param request table
---@return string[] ids at most one more than is shown
local function search(db, context, request)
  if context == "jobs" and request.Namespace == "*" then
    local ids = {}
    for _, key in ipairs((db:scan(state.keys.namespaces()))) do
      local namespace = state.keys.last_part(key)
      if #ids <= MOST_MATCHES and (not request.visible or request.visible(namespace)) then
        tables.extend(ids, search(db, context, { Namespace = namespace, Prefix = request.Prefix }))
      end
    end
    return table.move(ids, 1, MOST_MATCHES + 1, 1, {})
  elseif context == "host_volumes" then
    return require("server.state.host_volumes").search(db, request, MOST_MATCHES + 1)
  elseif context == "plugins" then
    return tables.map(
      db:scan(state.keys.csi_plugins() .. request.Prefix, nil, MOST_MATCHES + 1),
      state.keys.last_part
    )
  elseif NAMED[context] then
    local prefix = state.keys[context](context == "jobs" and request.Namespace or nil) .. request.Prefix
    local visible = (context == "namespaces" or context == "node_pools") and request.visible
    local names =
      tables.map(db:scan(prefix, nil, not visible and MOST_MATCHES + 1 or nil), state.keys.last_part)
    return visible and table.move(tables.filter(names, visible), 1, MOST_MATCHES + 1, 1, {}) or names
  end
  local query =
    tables.merge(request, { PerPage = MOST_MATCHES + 1, NextToken = "", Filter = "", Reverse = false })
  if context == "vars" then
    return tables.map(assert(state.variables.page(db, query, "Found")).Found, function(variable)
      return variable.Path
    end)
  elseif context == "volumes" then
    local found = db:has_any(state.keys.csi_volumes()) and require("server.state.csi_volumes").page(db, query)
    return tables.map(found and found.Volumes or {}, function(volume)
      return volume.ID
    end)
  elseif ATTACHED[context] then
    return tables.map(assert(state[ATTACHED[context]].rows:page(db, query, "Found")).Found, function(record)
      return record.ID
    end)
  end
  return assert(state[COLLECTED[context]].rows:page(db, query, "IDs", "", function(packed)
    return require("schema").text_of(packed, "ID")
  end)).IDs
end

---@param db server.Db
---@param request table
---@return table<string, any>? contexts, string? problem, integer? status
local function contexts_of(db, request)
  local contexts = tables.merge(STORAGE, NAMED, COLLECTED, ATTACHED, { vars = true })
  if request.Context ~= "all" and not contexts[request.Context] then
    return nil, ("context must be one of %s or all"):format(table.concat(tables.keys(contexts), ", ")), 400
  end
  contexts.quotas = db:has_any(state.keys.quotas()) or nil -- "all" is as in Nomad's free edition until then
  return request.Context == "all" and contexts or { [request.Context] = true }
end

api.method("Search.PrefixSearch", {
  doc = "Lists the IDs that start with a prefix, in one context or in all.",
  route = "PUT /v1/search",
  request = { { "Context", "string" } },
  reply = { { "Matches", "map[[]string]" }, { "Truncations", "map[bool]" } },
  allow = ALLOW,
  read = function(db, request)
    local contexts, problem, status = contexts_of(db, request)
    if not contexts then
      return nil, problem, status
    end
    local reply = { Matches = {}, Truncations = {} }
    for context in each_context(contexts, request) do
      local ids = search(db, context, request)
      reply.Truncations[context], ids[MOST_MATCHES + 1] = #ids > MOST_MATCHES, nil
      reply.Matches[context] = ids[1] and ids or require("json").null
    end
    return reply
  end,
})

require("schema").record("FuzzyMatch", {
  { "ID", "string", doc = "The name that matched." },
  { "Scope", "[]string", omitempty = true, doc = "What it is in, from the outside inwards." },
})

api.method("Search.FuzzySearch", {
  doc = "Lists the names that hold a text, the closest first. What has no name is matched by its ID's start.",
  route = "PUT /v1/search/fuzzy",
  request = { { "Text", "string" }, { "Context", "string" } },
  reply = { { "Matches", "map[[]FuzzyMatch]" }, { "Truncations", "map[bool]" } },
  allow = ALLOW,
  read = function(db, request)
    local limits, fuzzy = db.settings.search, require("server.fuzzy")
    local contexts, problem, status = contexts_of(db, request)
    if not limits.FuzzyEnabled then
      return nil, "fuzzy search is not enabled", 400
    elseif #request.Text < limits.MinTermLength then
      return nil,
        ("fuzzy search query must be at least %d characters, got %d"):format(
          limits.MinTermLength,
          #request.Text
        ),
        400
    elseif not contexts then
      return nil, problem, status
    end
    local reply = { Matches = {}, Truncations = {} }
    request.Prefix = request.Text
    for context in each_context(contexts, request) do
      if fuzzy.covers(context) then
        reply.Truncations[context] = fuzzy.search(db, context, request, reply.Matches)
      else
        local ids = search(db, context, request)
        reply.Truncations[context], ids[MOST_MATCHES + 1] = #ids > MOST_MATCHES, nil
        reply.Matches[context] = tables.map(ids, function(id)
          return { ID = id }
        end)
      end
    end
    return reply
  end,
})
