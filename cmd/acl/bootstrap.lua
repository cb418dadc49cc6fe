local files = require("util.files")
local strings = require("util.strings")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Make the first management token",
  usage = "[<path>]",
  help = [[
Works once. The token's secret is random, or the UUID in the file, or in standard input if the path is "-".]],
  flags = { "json", "t" },
  run = function(_, args, cli)
    local secret = args[1] and strings.trim(files.without_mark(require("cmd.lib.input").read(cli, args[1])))
    if secret == "" then
      cli:fail("Error bootstrapping: %s holds no secret", args[1])
    end
    view.token(cli, (cli:must("Error bootstrapping", cli.client.ACL.Bootstrap({ BootstrapSecret = secret }))))
  end,
}
