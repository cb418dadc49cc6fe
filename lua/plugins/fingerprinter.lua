--- A plugin that adds attributes to the node. After a failure, those that it last gave stay.
local attributes_of = require("plugins.plugin").attributes

---@type plugins.Kind
return {
  hooks = { fingerprint = "function" },
  offer = function(plugin, client, found)
    local attributes, problem = attributes_of(found, "")
    local own, node = plugin.status or {}, client.node.Attributes
    for key in pairs(attributes or {}) do
      if node[key] and not own[key] or key:find("^driver%.") then
        problem = ("the attribute %q is not this plugin's to set"):format(key)
      end
    end
    if not attributes or problem then
      return problem
    end
    for key in pairs(own) do
      node[key] = nil
    end
    for key, value in pairs(attributes) do
      node[key] = value
    end
    plugin.status = attributes
  end,
}
