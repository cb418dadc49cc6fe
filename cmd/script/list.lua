local format = require("cmd.lib.format")
local view = require("cmd.script.view")

---@type cmd.Command
return {
  summary = "List the scripts",
  flags = { "filter", "json", "t" },
  run = function(options, _, cli)
    local scripts = cli:must("Error listing scripts", cli.client.Script.List({ Filter = options.filter }))
    if cli:formatted("[]ScriptListStub", scripts) then
      return
    end
    cli:say(scripts[1] and format.table(scripts, {
      { "Name", "Name" },
      { "Version", "Version" },
      { "Hooks", view.hooks },
      { "Mode", view.mode },
      { "Namespaces", view.namespaces },
      { "Failures", "Failures" },
    }) or "No scripts found")
  end,
}
