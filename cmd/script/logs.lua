local view = require("cmd.script.view")

---@type cmd.Command
return {
  summary = "Print a script's log and failures",
  usage = "<name>",
  flags = { { "f", "bool", "Go on printing new lines." }, { "json", "bool", "Print each line as JSON." } },
  run = function(options, args, cli)
    local request = { Name = args[1] }
    repeat
      local lines, meta = cli.client.Script.Logs(request)
      for _, line in ipairs(cli:must("Error reading the log", lines, meta)) do
        cli:say(options.json and require("schema").type("ScriptLine"):to_json(line) or view.line(line))
        request.After = line.Number
      end
      request.MinQueryIndex = meta.Index
    until not options.f
  end,
}
