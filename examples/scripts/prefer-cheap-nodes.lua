-- drover script apply -set ceiling=2.5 prefer-cheap-nodes.lua
return {
  name = "prefer-cheap-nodes",
  api = 1,
  summary = "Prefers the nodes with the lowest meta.price.",
  config = {
    ceiling = { type = "number", default = 1, doc = "The price at which a node gets the lowest score." },
  },
  hooks = {
    score_node = function(node, ctx)
      local price = tonumber(node.Meta.price or "")
      return price and 1 - 2 * math.max(0, math.min(price / ctx.config.ceiling, 1))
    end,
  },
}
