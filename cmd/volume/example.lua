---@type cmd.Command
return {
  summary = "Write an example volume file",
  usage = "[<filename>]",
  help = "Writes a file to start from, as volume.hcl or volume.json unless it is given another name.",
  offline = true,
  flags = {
    { "type", "string", "The volume's type.", default = "csi", value = "csi|host" },
    { "json", "bool", "Write JSON, and not HCL." },
  },
  run = function(options, args, cli)
    local examples = require("cmd.volume.lib").half(cli, options.type).examples
    local command = require("cmd.lib.example")("volume", "volume", examples)
    return command.run({ out = options.json and "json" or "hcl" }, args, cli)
  end,
}
