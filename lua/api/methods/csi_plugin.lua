--- CSI plugins.
local api = require("api")
local state = require("server.state")
local tables = require("util.tables")
require("schema.csi")

api.method("CSIPlugin.List", {
  doc = "Lists CSI plugins.",
  route = "GET /v1/plugins?type=csi",
  reply = { { "Plugins", "[]CSIPluginListStub" } },
  result = "Plugins",
  allow = { plugin = "list" },
  filters = true,
  read = function(db, request)
    return state.listing.page(db, request, "Plugins", {
      prefix = state.keys.csi_plugins() .. request.Prefix,
      record = "CSIPluginListStub",
      item = function(_, key)
        local plugins = require("server.state.csi_plugins")
        return plugins.add_expected(db, assert(plugins.get(db, state.keys.last_part(key))))
      end,
    })
  end,
})

api.method("CSIPlugin.ListUntyped", {
  doc = "Lists nothing: the type of plugin must be named.",
  route = "GET /v1/plugins",
  reply = "[]CSIPluginListStub",
  allow = "anyone",
  from_http = function(request, query)
    return not query.type and request or nil, "no such type of plugin: it is csi", 404
  end,
  agent = function()
    return {}
  end,
})

api.method("CSIPlugin.Get", {
  doc = "Reads a CSI plugin, with its instances and those of their allocations that the caller may read.",
  route = "GET /v1/plugin/csi/{ID}",
  request = { { "ID", "string" } },
  reply = { { "Plugin", "?CSIPlugin" } },
  result = "Plugin",
  missing = "plugin not found",
  allow = { plugin = "read" },
  read = function(db, request)
    local plugins = require("server.state.csi_plugins")
    local plugin, allocs = plugins.get(db, request.ID), {}
    if not plugin then
      return {}
    end
    plugin.Controllers = plugins.instances(db, plugin.ID, "controller")
    plugin.Nodes, plugin.Allocations = plugins.instances(db, plugin.ID, "node"), {}
    for _, instances in ipairs({ plugin.Controllers, plugin.Nodes }) do
      for _, info in pairs(instances) do
        allocs[info.AllocID] = state.allocs.rows:get(db, info.AllocID)
      end
    end
    for _, packed in tables.sorted(allocs) do
      if request.caller:in_namespace(state.listing.namespace_of(packed), "read-job") then
        table.insert(plugin.Allocations, state.allocs.stub(packed))
      end
    end
    return { Plugin = plugins.add_expected(db, plugin) }
  end,
})
