local dump = require("cmd.lib.dump")

local KINDS = { [0] = "noop", "members", "write" }

---@type cmd.Command
return {
  summary = "Print a stopped server's log",
  usage = "<data dir>",
  help = [[
Prints each entry with the rows that it puts and deletes, as JSON, secrets included. It is for debugging, and
any release may change its form.]],
  offline = true,
  flags = { { "pretty", "bool", "", refused = "pipe the output to jq" } },
  run = function(_, args, cli)
    local _ <close>, directory = dump.lock_server(cli, args[1])
    local effects, before = {}, ""
    cli:write("[")
    cli:must(
      "Error reading the log",
      require("core.dump").log(directory, function(key, value)
        effects[#effects + 1] = dump.row(key, value)
      end, function(index, term, kind)
        local entry = '%s\n{"Index":%d,"Term":%d,"Type":"%s","Effects":[%s]}'
        assert(io.stdout:write(entry:format(before, index, term, KINDS[kind], table.concat(effects, ","))))
        effects, before = {}, ","
      end)
    )
    cli:write("\n]\n")
  end,
}
