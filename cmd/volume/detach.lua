---@type cmd.Command
return {
  summary = "Detach a CSI volume from a node",
  usage = "<volume> <node>",
  help = [[Finishes the release of a volume on a node where no allocation uses it. If the node is down, this
says that nothing there writes to the volume any more. A node that has been collected needs its whole ID.]],
  run = function(_, args, cli)
    local node = require("util.uuid").is_valid(args[2]) and args[2]
      or require("cmd.lib.resolve").node(cli, args[2]).ID
    local id = require("cmd.volume.lib.csi").resolve(cli, args[1])
    cli:must(
      "Error detaching volume",
      cli.client.CSIVolume.Unpublish({ VolumeID = id, Claim = { NodeID = node } })
    )
  end,
}
