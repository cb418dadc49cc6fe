local async = require("async")
local duration = require("util.duration")
local file = require("cmd.operator.snapshot.agent_file")
local files = require("util.files")
local retention = require("snapshot.retention")
local save = require("cmd.operator.snapshot.save")
local sys = require("core.sys")
local tables = require("util.tables")

local DEFAULTS =
  { interval = duration.HOUR, retain = 30, max_failures = 3, local_path = ".", prefix = "nomad" }

---@type cmd.Flag[]
local FLAGS = {
  { "interval", "duration", "Time between snapshots; 1h if not set. With 0 it takes one, and exits." },
  { "retain", "uint", "How many to keep; 30 if not set, and 0 keeps all." },
  { "max-failures", "uint", "Exit after this many in a row; 3 if not set, and with 0 never." },
  { "local-path", "string", "The directory; the current one if not set.", value = "path" },
}

for why, names in
  tables.sorted({
    [file.NO_CONSUL] = "lock-key service deregister-after",
    [file.NO_LOG] = "log-level log-json syslog syslog-facility",
    [file.NO_CLOUD] = [[aws-access-key-id aws-secret-access-key aws-s3-bucket aws-s3-key-prefix aws-s3-region
      aws-s3-endpoint aws-s3-server-side-encryption aws-s3-static-snapshot-name aws-s3-enable-kms aws-s3-kms-key
      azure-blob-account-name azure-blob-account-key azure-blob-container-name azure-blob-environment google-bucket]],
  })
do
  for name in names:gmatch("%S+") do
    FLAGS[#FLAGS + 1] = { name, "string", "", refused = why }
  end
end

--- Ends the command, or what `cli:protect` runs, if it fails.
---@param options table
---@param cli cmd.Session
local function take_one(options, cli)
  local name = retention.file_name(options.prefix, sys.now())
  cli:must("Failed to make the directory", files.make_directories(options.local_path, tonumber("700", 8)))
  assert(save.run)({ stale = options.stale }, { options.local_path .. "/" .. name }, cli)
  local problem =
    retention.prune(options.local_path, { Prefix = options.prefix, Retain = options.retain }, name)
  if problem then
    cli:fail("Failed to remove an old snapshot: %s", problem)
  end
end

---@type cmd.Command
return {
  summary = "Save snapshots again and again, on this machine",
  usage = "[<file>]",
  help = [[
Saves the servers' state into a directory at an interval, and removes the oldest. The file may have the blocks
nomad, snapshot and local_storage; options come before it. The servers can do the same with no second process:
see `operator snapshot status`.]],
  flags = FLAGS,
  run = function(options, args, cli)
    for name, value in pairs(tables.merge(DEFAULTS, args[1] and file.read(cli, args[1]))) do
      if (options[name] or "") == "" then
        options[name] = value ~= "" and value or DEFAULTS[name]
      end
    end
    if options.interval <= 0 then
      return take_one(options, cli)
    end
    local failures = 0
    while true do
      local due = sys.steady() + options.interval
      local status = cli:protect(function()
        take_one(options, cli)
      end)
      failures = status == 0 and 0 or failures + 1
      if failures > 0 and failures == options.max_failures then
        cli:fail("Giving up after %d failures in a row", failures)
      end
      async.sleep(math.max(0, due - sys.steady()))
    end
  end,
}
