---@type cmd.Command
return {
  summary = "Forget a CSI volume, and keep its data",
  usage = "<volume>",
  help = "Removes a volume that has no claims from the cluster. The storage provider keeps it.",
  flags = {
    { "force", "bool", "Drop the claims of allocations that have ended, without detaching the volume." },
  },
  run = function(options, args, cli)
    local id = require("cmd.volume.lib.csi").resolve(cli, args[1])
    if options.force then
      local answer = cli:ask(('Are you sure you want to force deregister volume "%s"? [y/N]'):format(id))
      if answer ~= "y" then
        return cli:say("Cancelling volume deregister")
      end
    end
    local request = { VolumeID = id, Force = options.force }
    cli:must("Error deregistering volume", cli.client.CSIVolume.Deregister(request))
    cli:say('Successfully deregistered volume "%s"!', id)
  end,
}
