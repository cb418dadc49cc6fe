local format = require("cmd.lib.format")
local tables = require("util.tables")

return {
  summary = "List services",
  usage = "",
  flags = { "json", "t" },
  ---@param _ table
  ---@param cli cmd.Session
  run = function(_, _, cli)
    local spaces = cli:must("Error listing service registrations", cli.client.ServiceRegistration.List())
    if cli:formatted("[]ServiceListStub", spaces) then
      return
    elseif not spaces[1] then
      return cli:say("No service registrations found")
    end
    local everywhere = cli.client.namespace == "*"
    local rows = { everywhere and { "Service Name", "Namespace", "Tags" } or { "Service Name", "Tags" } }
    for _, space in ipairs(spaces) do
      table.sort(space.Services, function(a, b)
        return a.ServiceName < b.ServiceName
      end)
      for _, service in ipairs(space.Services) do
        local tags = ("[%s]"):format(table.concat(tables.keys(tables.set(service.Tags)), ","))
        rows[#rows + 1] = everywhere and { service.ServiceName, space.Namespace, tags }
          or { service.ServiceName, tags }
      end
    end
    cli:say(format.columns(rows))
  end,
}
