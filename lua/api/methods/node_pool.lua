--- Node pools.
local api = require("api")
local codec = require("core.codec")
local duration = require("util.duration")
local schema = require("schema")
local state = require("server.state")
require("schema.job_status")
require("schema.namespace")
require("schema.node")

local NAME = { "Name", "string" }
local MOST_NAME, MOST_DESCRIPTION = 128, 256
local ALGORITHMS = { [""] = true, binpack = true, spread = true }
local BUILT_IN = { all = true, default = true }

api.method("NodePool.List", {
  doc = "Lists node pools.",
  route = "GET /v1/node/pools",
  reply = { { "NodePools", "[]NodePool" } },
  result = "NodePools",
  allow = { lists = "node_pool", shows = "read" },
  filters = true,
  read = function(db, request)
    return state.listing.by_name(db, request, "NodePools", state.keys.node_pools, "NodePool")
  end,
})

api.method("NodePool.GetNodePool", {
  doc = "Reads a node pool.",
  route = "GET /v1/node/pool/{Name}",
  request = { NAME },
  reply = { { "NodePool", "?NodePool" } },
  result = "NodePool",
  missing = "node pool not found",
  allow = { node_pool = "read" },
  read = function(db, request)
    return { NodePool = db:get_as(state.keys.node_pools(request.Name), "NodePool") }
  end,
})

---@param pool table
---@return string? problem
local function check(pool)
  if not pool.Name:find("^[%w_-]+$") or #pool.Name > MOST_NAME then
    return ("invalid name: it must be 1 to %d letters, digits, dashes and underscores"):format(MOST_NAME)
  elseif #pool.Description > MOST_DESCRIPTION then
    return ("description longer than %d"):format(MOST_DESCRIPTION)
  elseif
    pool.SchedulerConfiguration and not ALGORITHMS[pool.SchedulerConfiguration.SchedulerAlgorithm or ""]
  then
    return 'scheduler_algorithm must be "binpack" or "spread"'
  elseif pool.NodeIdentityTTL < duration.SECOND then
    return "node_identity_ttl must be at least 1s"
  end
end

api.method("NodePool.UpsertNodePools", {
  doc = "Creates or replaces a node pool.",
  route = { "PUT /v1/node/pools", "PUT /v1/node/pool/{NameInPath}" },
  request = { { "NodePools", "[]NodePool" } },
  body = {
    NAME,
    { "Description", "string" },
    { "Meta", "map[string]" },
    { "NodeIdentityTTL", "any", doc = "Nanoseconds, or a text such as 24h." },
    { "SchedulerConfiguration", "?NodePoolSchedulerConfiguration" },
  },
  from_http = function(request)
    ---@type any
    local ttl = request.NodeIdentityTTL or ""
    ttl = (ttl == "" or ttl == codec.null) and 0 or type(ttl) == "string" and duration.parse(ttl) or ttl
    if math.type(ttl) ~= "integer" then
      return nil, "NodeIdentityTTL must be a duration", 400
    elseif request.NameInPath and request.NameInPath ~= request.Name then
      return nil, "Node pool name does not match request path", 400
    end
    request.NodeIdentityTTL = ttl
    request.NodePools = { schema.type("NodePool"):copy(request) }
    return request
  end,
  allow = {
    node_pool = "write",
    pools = function(request)
      return require("util.tables").map(request.NodePools, function(pool)
        return pool.Name
      end)
    end,
  },
  authoritative = true,
  write = function(db, request)
    for _, pool in ipairs(request.NodePools or {}) do
      pool.NodeIdentityTTL = pool.NodeIdentityTTL ~= 0 and pool.NodeIdentityTTL
        or state.namespaces.IDENTITY_TTL
      local problem = check(pool)
      if BUILT_IN[pool.Name] then
        return nil, ("modifying node pool %q is not allowed"):format(pool.Name), 400
      elseif problem then
        return nil, ("invalid node pool %q: %s"):format(pool.Name, problem), 400
      end
      state.namespaces.save(db, state.keys.node_pools(pool.Name), "NodePool", pool)
    end
    return {}
  end,
})

---@param name string
---@return fun(packed: string): boolean whether a node or a job's head names the pool
local function in_pool(name)
  local wanted = schema.type("string"):pack(name)
  return function(packed)
    return codec.field(packed, "NodePool") == wanted
  end
end

api.method("NodePool.DeleteNodePools", {
  doc = "Removes a node pool that has no nodes, and no jobs but dead ones.",
  route = "DELETE /v1/node/pool/{Name}",
  request = { { "Names", "[]string" } },
  from_http = function(request)
    request.Names = { request.Name }
    return request
  end,
  allow = {
    node_pool = "delete",
    pools = function(request)
      return request.Names or {}
    end,
  },
  authoritative = true,
  write = function(db, request)
    for _, name in ipairs(request.Names or {}) do
      if BUILT_IN[name] then
        return nil, ("modifying node pool %q is not allowed"):format(name), 400
      elseif not db:get(state.keys.node_pools(name)) then
        return nil, ("node pool %s not found"):format(name), 404
      end
      local held = state.namespaces.pool_occupants(db, name)
      if held then
        return nil, ("node pool %q has %s in regions: [%s]"):format(name, held, db.settings.region), 400
      end
      db:delete(state.keys.node_pools(name))
    end
    return {}
  end,
})

api.method("NodePool.ListJobs", {
  doc = "Lists the jobs that name a node pool.",
  route = "GET /v1/node/pool/{Name}/jobs",
  request = { NAME, { "Fields", "?JobStubFields" } },
  query = { meta = "Fields.Meta" },
  reply = { { "Jobs", "[]JobListStub" } },
  result = "Jobs",
  allow = { node_pool = "read", lists = "namespace", shows = "list-jobs read-job" },
  filters = true,
  read = function(db, request)
    return state.stubs.jobs(db, request, in_pool(request.Name))
  end,
})

api.method("NodePool.ListNodes", {
  doc = "Lists the nodes of a node pool.",
  route = "GET /v1/node/pool/{Name}/nodes",
  request = { NAME, { "Fields", "?NodeStubFields" } },
  query = { os = "Fields.OS", resources = "Fields.Resources" },
  reply = { { "Nodes", "[]NodeListStub" } },
  result = "Nodes",
  allow = { node_pool = "read", node = "read" },
  filters = true,
  read = function(db, request)
    return state.stubs.nodes(db, request, request.Name ~= "all" and in_pool(request.Name) or nil)
  end,
})
