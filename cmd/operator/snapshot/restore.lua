local PIECE = 256 * 1024

---@type cmd.Command
return {
  summary = "Replace the servers' state with a saved one",
  usage = "<file>",
  help = [[
Replaces the whole state of the region with a snapshot's. All that was written since is lost, and
clients stop the allocations that the snapshot does not have. A file that fails its checks changes
nothing.]],
  run = function(_, args, cli)
    local file <close> = cli:must("Error opening snapshot file", io.open(args[1], "rb"))
    local function upload()
      return cli:must("Error reading snapshot file", file:read(PIECE))
    end
    local response =
      cli:must("Failed to restore snapshot", cli.client.Operator.SnapshotRestore({ upload = upload }))
    cli:must("Failed to restore snapshot", response:read_all())
    cli:say("Snapshot Restored")
  end,
}
