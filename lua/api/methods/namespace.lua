--- Namespaces and node pools.
local api = require("api")
local state = require("server.state")
require("schema.namespace")

api.method("Namespace.ListNamespaces", {
  doc = "Lists namespaces.",
  route = "GET /v1/namespaces",
  reply = { { "Namespaces", "[]Namespace" } },
  result = "Namespaces",
  allow = { namespace = "any" },
  filters = true,
  read = function(db, request)
    return state.listing.by_name(db, request, "Namespaces", state.keys.namespaces, "Namespace")
  end,
})

api.method("Namespace.GetNamespace", {
  doc = "Reads a namespace.",
  route = "GET /v1/namespace/{Name}",
  request = { { "Name", "string" } },
  reply = { { "Namespace", "?Namespace" } },
  result = "Namespace",
  missing = "Namespace not found",
  allow = { namespace = "any" },
  read = function(db, request)
    return { Namespace = db:get_as(state.keys.namespaces(request.Name), "Namespace") }
  end,
})

api.method("NodePool.List", {
  doc = "Lists node pools.",
  route = "GET /v1/node/pools",
  reply = { { "NodePools", "[]NodePool" } },
  result = "NodePools",
  allow = { node_pool = "read" },
  filters = true,
  read = function(db, request)
    return state.listing.by_name(db, request, "NodePools", state.keys.node_pools, "NodePool")
  end,
})

api.method("NodePool.GetNodePool", {
  doc = "Reads a node pool.",
  route = "GET /v1/node/pool/{Name}",
  request = { { "Name", "string" } },
  reply = { { "NodePool", "?NodePool" } },
  result = "NodePool",
  missing = "node pool not found",
  allow = { node_pool = "read" },
  read = function(db, request)
    return { NodePool = db:get_as(state.keys.node_pools(request.Name), "NodePool") }
  end,
})
