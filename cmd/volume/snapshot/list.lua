local csi = require("cmd.volume.lib.csi")
local paging = require("cmd.lib.paging")

---@type cmd.Command
return {
  summary = "List the snapshots that a plugin's storage provider has",
  usage = "",
  flags = {
    {
      "plugin",
      "string",
      "The plugin, or the start of its ID. It is needed if there are several.",
      default = "",
    },
    csi.SECRET_FLAG,
    "page-token",
    "per-page",
    "verbose",
  },
  run = function(options, _, cli)
    local request =
      { Secrets = csi.secrets(cli), PluginID = require("cmd.lib.resolve").plugin(cli, options.plugin) }
    local page =
      cli:must("Error querying snapshots", cli.client.CSIVolume.ListSnapshots(paging.request(cli, request)))
    cli:say((page.Snapshots or {})[1] and csi.snapshots(cli, page.Snapshots) or "No snapshots")
    paging.hint(cli, page)
  end,
}
