---@type cmd.Command
return {
  summary = "Delete a volume and its data",
  usage = "<volume>",
  help = "Has its plugin delete a volume that no allocation uses. A host volume that was registered keeps its files.",
  flags = {
    { "type", "string", "The volume's type.", default = "csi", value = "csi|host" },
    { "force", "bool", "Forget a host volume whose node is gone for good." },
    { "secret", "list", "A secret for a CSI plugin.", value = "key=value" },
  },
  run = function(options, args, cli)
    return require("cmd.volume.lib").half(cli, options.type).delete(cli, args[1])
  end,
}
