local csi = require("cmd.volume.lib.csi")

---@type cmd.Command
return {
  summary = "Delete a snapshot of a CSI volume",
  usage = "<plugin> <snapshot>",
  flags = { csi.SECRET_FLAG },
  run = function(_, args, cli)
    local request = { PluginID = args[1], ID = args[2], Secrets = csi.secrets(cli) }
    cli:must("Error deleting snapshot", cli.client.CSIVolume.DeleteSnapshot(request))
  end,
}
