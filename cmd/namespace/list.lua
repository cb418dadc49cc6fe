---@type cmd.Command
return {
  summary = "List the namespaces",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local namespaces = cli:must("Error retrieving namespaces", cli.client.Namespace.ListNamespaces())
    if not cli:formatted("[]Namespace", namespaces) then
      cli:say(namespaces[1] and require("cmd.lib.views.named").list(namespaces) or "No namespaces found")
    end
  end,
}
