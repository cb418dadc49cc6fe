local dump = require("cmd.lib.dump")
local keys = require("server.state.keys")

local FAILURE = "Error redacting snapshot"

---@type cmd.Command
return {
  summary = "Remove the root keys from a saved snapshot",
  usage = "<file>",
  help = [[
Replaces the file with one that has no root keys, so that its variables can never be read, and no identity can
be signed in its cluster's name. It is then no backup. Tokens and the other secrets in it stay.]],
  offline = true,
  run = function(_, args, cli)
    dump.with_snapshot(cli, FAILURE, args[1], function(path, meta)
      local state <close> = cli:must(FAILURE, require("core.file").open(path))
      local dropped, fresh = keys.root_keys() .. keys.active_root_key(), args[1] .. ".redacted"
      cli:must(FAILURE, require("core.dump").copy_without(state:fd(), path .. ".new", dropped))
      local _ <close> = require("async").defer(function()
        os.remove(fresh)
      end)
      cli:must(FAILURE, require("core.fs").write(fresh, "", tonumber("600", 8)))
      cli:must(FAILURE, require("snapshot.archive").pack(path .. ".new", fresh, meta))
      cli:must(FAILURE, os.rename(fresh, args[1]))
    end)
    cli:say("Snapshot redacted")
  end,
}
