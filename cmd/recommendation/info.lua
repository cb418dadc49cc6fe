local format = require("cmd.lib.format")
local tables = require("util.tables")

---@type cmd.Command
return {
  summary = "Show a recommendation",
  usage = "<recommendation>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    local found = require("cmd.lib.resolve").recommendation(cli, args[1])
    if cli:formatted("Recommendation", found) then
      return
    end
    cli:say(format.pairs({
      { "ID", found.ID },
      { "Namespace", found.Namespace },
      { "Job ID", found.JobID },
      { "Task Group", found.Group },
      { "Task", found.Task },
      { "Resource", found.Resource },
      { "Value", found.Value },
      { "Current", found.Current },
    }))
    local names, meta = tables.keys(found.Stats), {}
    if names[1] then
      local values = tables.map(names, function(name)
        return ("%.2f"):format(found.Stats[name])
      end)
      cli:section("Stats", format.columns({ names, values }))
    end
    for key, value in pairs(found.Meta or {}) do
      meta[key] = type(value) == "string" and value or require("json").encode(value)
    end
    if next(meta) then
      cli:section("Meta", format.map(meta))
    end
  end,
}
