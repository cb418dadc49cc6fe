local input = require("cmd.lib.input")

---@type cmd.Command
return {
  summary = "Check a script, and make it live on every server",
  usage = "<path>",
  help = [[
Stores the script in a file, or on standard input if the path is "-", under the name that it declares. The options
say all of how it runs: one that is left out goes back to its default.]],
  flags = {
    {
      "set",
      "list",
      "Give a setting. A list is a,b and a map a=1,b=2; @path reads a file.",
      value = "name=value",
    },
    { "scope", "list", "Cover only this namespace; * matches anything.", value = "namespace" },
    { "grant", "list", "Allow a method, or an HTTP origin, that the script needs.", value = "what" },
    { "warn-only", "bool", "Have it say what it would do, and let nothing take effect." },
    { "fail-open", "bool", "Accept a job when validate_job fails." },
    { "time-limit", "duration", "Processor time for each call, in place of each hook's own." },
    { "memory-limit", "uint", "Memory for the script, in place of 32 MiB.", value = "MiB" },
  },
  run = function(options, args, cli)
    if options.namespace then
      cli:misuse("A script is in no namespace. To have it cover only one, use -scope.")
    end
    local config = {}
    for _, setting in ipairs(options.set) do
      local name, value = setting:match("^([^=]+)=(.*)$")
      if not name then
        cli:misuse("-set takes name=value, not %q", setting)
      end
      config[name] = value:find("^@") and input.read(cli, value:sub(2)):gsub("\n$", "") or value
    end
    local reply = cli:must(
      "Error applying the script",
      cli.client.Script.Apply({
        Source = input.read(cli, args[1]),
        Config = config,
        Namespaces = options.scope,
        Grants = options.grant,
        WarnOnly = options.warn_only,
        FailOpen = options.fail_open,
        TimeLimit = options.time_limit,
        MemoryMB = options.memory_limit,
      })
    )
    require("cmd.script.view").applied(cli, reply)
  end,
}
