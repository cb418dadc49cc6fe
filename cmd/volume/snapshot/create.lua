local csi = require("cmd.volume.lib.csi")

---@type cmd.Command
return {
  summary = "Take a snapshot of a CSI volume",
  usage = "<volume> [<name>]",
  help = "Has the volume's plugin take a snapshot. Asking again with the same name takes no second one.",
  flags = {
    { "parameter", "list", "A parameter for the plugin.", value = "key=value" },
    csi.SECRET_FLAG,
    "verbose",
  },
  run = function(options, args, cli)
    local wanted = {
      Secrets = csi.secrets(cli),
      Parameters = require("cmd.lib.input").pairs(cli, options.parameter),
      SourceVolumeID = csi.resolve(cli, args[1]),
      Name = args[2],
    }
    local reply =
      cli:must("Error snapshotting volume", cli.client.CSIVolume.CreateSnapshot({ Snapshots = { wanted } }))
    cli:say(csi.snapshots(cli, reply.Snapshots))
  end,
}
