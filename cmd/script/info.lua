local format = require("cmd.lib.format")
local tables = require("util.tables")
local view = require("cmd.script.view")

---@type cmd.Command
return {
  summary = "Show a script's terms, and its last failure",
  usage = "<name>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    local script = cli:must("Error reading the script", cli.client.Script.Info({ Name = args[1] }))
    if cli:formatted("ScriptInfo", script) then
      return
    end
    local rows = {
      { "Name", script.Name },
      { "Summary", script.Summary },
      { "Version", script.Version },
      { "Submit Date", format.time(script.SubmitTime) },
    }
    cli:say(
      format.pairs(
        tables.extend(tables.extend(rows, view.terms(script)), { { "Failures", script.Failures } })
      )
    )
    local settings = {}
    for name, value in pairs(script.Config or {}) do
      settings[name] = type(value) == "string" and value or require("json").encode(value)
    end
    if next(settings) then
      cli:section("Settings", format.map(settings))
    end
    if script.LastFailure then
      cli:section("Last Failure", view.line(script.LastFailure))
    end
  end,
}
