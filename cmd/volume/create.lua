local volume = require("cmd.volume.lib")

---@type cmd.Command
return {
  summary = "Create a volume, or change one",
  usage = "<path>",
  help = [[Has a plugin create the volume that a file describes, or standard input if the path is "-".
With the ID of a volume that exists, it changes or enlarges that one.]],
  flags = {
    { "detach", "bool", "Do not wait for a host volume to be ready." },
    volume.ID_FLAG,
    volume.OVERRIDE_FLAG,
    "verbose",
  },
  run = function(_, args, cli)
    local spec = volume.read(cli, args[1])
    return volume.half(cli, spec.Type).create(cli, spec)
  end,
}
