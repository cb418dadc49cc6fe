-- drover script apply dedicated-nodes.lua
-- drover node meta apply -node-id ID dedicated=payments
return {
  name = "dedicated-nodes",
  api = 1,
  summary = "Keeps a node with meta.dedicated for the namespace that it names, and for system jobs.",
  hooks = {
    filter_node = function(node, ctx)
      local owner = node.Meta.dedicated
      if owner and owner ~= ctx.job.Namespace and ctx.job.Type ~= "system" then
        ctx:reject("dedicated to %s", owner)
      end
    end,
  },
}
