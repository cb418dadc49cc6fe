local target = require("cmd.node.target")

---@type cmd.Command
return {
  summary = "Change a node's metadata",
  usage = "[<key=value>...]",
  help = "Sets and unsets keys of a node's metadata. The scheduler sees the change at once, and it outlives a restart.",
  flags = { target.NODE_ID, { "unset", "string", "Remove these keys.", value = "key,..." } },
  run = function(options, args, cli)
    local changes = {}
    for key in (options.unset or ""):gmatch("[^,]+") do
      changes[key] = require("json").null
    end
    for _, word in ipairs(args) do
      local key, value = word:match("^([^=]*)=?(.*)$")
      changes[key] = value
    end
    if not next(changes) then
      cli:fail("Must specify -unset or at least 1 key=value pair")
    end
    cli:must(
      "Error applying dynamic node metadata",
      cli.client.NodeMeta.Apply({ NodeID = target.named(cli), Meta = changes })
    )
  end,
}
