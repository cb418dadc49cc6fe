---@type cmd.Command
return {
  summary = "Remove a root key",
  usage = "<key ID>",
  help = [[
Removes a key that is not the active one, and that no variable, live allocation or node uses. It takes the
whole ID, which `list -verbose` shows.]],
  flags = {
    {
      "force",
      "bool",
      "Remove it although it is in use. Its variables are lost, and its identities stop working.",
    },
    "verbose",
  },
  run = function(options, args, cli)
    cli:must("error", cli.client.Keyring.Delete({ KeyID = args[1], Force = options.force }))
    cli:say("Removed encryption key %s", args[1])
  end,
}
