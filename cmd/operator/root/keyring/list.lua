---@type cmd.Command
return {
  summary = "List the root keys",
  help = "Lists the keys that encrypt variables and sign identities. It shows nothing secret.",
  flags = { "verbose" },
  run = function(_, _, cli)
    cli:say(require("cmd.lib.views.root_key")(cli, (cli:must("error", cli.client.Keyring.List()))))
  end,
}
