local volume = require("cmd.volume.lib")

---@type cmd.Command
return {
  summary = "Register a volume that exists already",
  usage = "<path>",
  help = 'Lets jobs use the volume that a file describes, or standard input if the path is "-".',
  flags = { volume.ID_FLAG, volume.OVERRIDE_FLAG },
  run = function(_, args, cli)
    local spec = volume.read(cli, args[1])
    return volume.half(cli, spec.Type).register(cli, spec)
  end,
}
