local format = require("cmd.lib.format")
local target = require("cmd.node.target")

---@type cmd.Command
return {
  summary = "Show a node's metadata",
  help = "Asks a node for its metadata: what is in force, what `node meta apply` set, and what its files say.",
  flags = { "json", "t", target.NODE_ID },
  run = function(_, _, cli)
    local reply = cli:must(
      "Error reading dynamic node metadata",
      cli.client.NodeMeta.Read({ NodeID = target.named(cli) })
    )
    local meta = { Meta = reply.Meta or {}, Dynamic = reply.Dynamic or {}, Static = reply.Static or {} }
    if cli:formatted(nil, meta) then
      return
    end
    for key, value in pairs(meta.Dynamic) do
      meta.Dynamic[key] = type(value) == "string" and value or "<unset>"
    end
    cli:say("%s\n%s", format.bold("All Meta"), format.map(meta.Meta))
    cli:section("Dynamic Meta", format.map(meta.Dynamic))
    cli:section("Static Meta", format.map(meta.Static))
  end,
}
