return {
  summary = "Check an agent's configuration",
  usage = "<path> [<path>...]",
  help = [[
Merges files and directories as the agent's -config does, and checks the whole. Nothing that depends on the
machine is checked: not address templates, nor num_schedulers.

A setting that is valid, but that this version's agent would refuse, gets a warning.]],
  offline = true,
  ---@param paths string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(_, paths, cli)
    local config = require("config")
    local merged, problems, warnings = config.read(paths)
    for _, warning in ipairs(warnings) do
      cli:warn("WARNING: %s", warning)
    end
    if not merged then
      cli:fail("%s\nConfiguration is invalid", problems)
    end
    ---@cast merged table
    local refused, idle = config.check_supported(merged)
    for _, warning in ipairs(idle) do
      cli:warn("WARNING: %s", warning)
    end
    for _, refusal in ipairs(refused) do
      cli:warn("WARNING: the agent will not start: %s", refusal)
    end
    cli:say("Configuration is valid!")
  end,
}
