local async = require("async")
local crypto = require("core.crypto")
local files = require("util.files")
local fs = require("core.fs")

local WRITING = "Failed to write the snapshot"

---@param cli cmd.Session
---@param response net.Response
---@param path string
local function download(cli, response, path)
  local file <close> = cli:must(WRITING, io.open(path, "wb"))
  local digest = crypto.hasher("sha256")
  while true do
    local piece = cli:must("Failed to download the snapshot", response:read())
    if not piece then
      break
    end
    digest:add(piece)
    cli:must(WRITING, file:write(piece))
  end
  cli:must(WRITING, file:flush())
  if response.headers.digest ~= "sha-256=" .. crypto.to_base64(digest:finish()) then
    cli:fail("Failed to download the snapshot: it does not match its digest")
  end
end

---@type cmd.Command
return {
  summary = "Save the servers' state to a file",
  usage = "[<file>]",
  help = [[
Saves the whole state of the region, as of one moment. The file takes its name only when it has been
checked and synced. It holds secrets, so only its owner may read it.]],
  flags = {
    { "stale", "bool", "Take the state of any server, which works without a leader." },
    {
      "redact",
      "bool",
      "Leave out the root keys, as `operator snapshot redact` does. It is then no backup.",
    },
  },
  run = function(options, args, cli)
    local path = args[1] or ("nomad-state-%s-%d.snap"):format(os.date("%Y%m%d"), os.time())
    local partial = path .. ".tmp"
    os.remove(partial)
    cli:must("Failed to create file", fs.write(partial, "", tonumber("600", 8)))
    local _ <close> = async.defer(function()
      os.remove(partial)
    end)
    local request = { AllowStale = options.stale or nil }
    download(cli, cli:must("Failed to get snapshot file", cli.client.Operator.SnapshotSave(request)), partial)
    cli:must("Failed to verify snapshot file", require("snapshot.archive").unpack(partial))
    if options.redact then
      require("cmd.lib.dump").redact(cli, partial)
    end
    cli:must(WRITING, fs.sync(partial))
    cli:must(WRITING, os.rename(partial, path))
    cli:must(WRITING, fs.sync(files.directory_of(path)))
    cli:say("State file written to %s", path)
  end,
}
