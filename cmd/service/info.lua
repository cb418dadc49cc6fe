local format = require("cmd.lib.format")
local net = require("net")

---@param entry table
---@return string address, string tags
local function describe(entry)
  return entry.Port > 0 and net.join(entry.Address, entry.Port) or entry.Address,
    ("[%s]"):format(table.concat(entry.Tags or {}, ","))
end

--- The one service that has this name, or else whose name starts so.
---@param cli cmd.Session
---@param prefix string
---@return string name, string namespace
local function resolve(cli, prefix)
  local exact, partial = {}, {}
  for _, space in
    ipairs((cli:must("Error listing service registrations", cli.client.ServiceRegistration.List())))
  do
    for _, service in ipairs(space.Services) do
      if service.ServiceName:sub(1, #prefix) == prefix then
        table.insert(
          service.ServiceName == prefix and exact or partial,
          { service.ServiceName, space.Namespace }
        )
      end
    end
  end
  local found = exact[1] and exact or partial
  if not found[1] then
    cli:fail("No service registrations with prefix %q found", prefix)
  elseif found[2] then
    table.insert(found, 1, { "Service Name", "Namespace" })
    cli:fail("Prefix matched multiple services\n\n%s", format.columns(found))
  end
  return found[1][1], found[1][2]
end

return {
  summary = "List the instances of a service",
  usage = "<service>",
  flags = {
    "json",
    "t",
    "verbose",
    { "per-page", "int", "How many to show." },
    { "page-token", "string", "Where to go on from." },
    { "filter", "string", "Show only those that match this expression." },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    local request = { PerPage = options.per_page, NextToken = options.page_token, Filter = options.filter }
    request.ServiceName, request.Namespace = resolve(cli, args[1])
    local entries, meta =
      cli:must("Error listing service registrations", cli.client.ServiceRegistration.GetService(request))
    if cli:formatted("[]ServiceRegistration", entries) then
      return
    end
    local rows = { { "Job ID", "Address", "Tags", "Node ID", "Alloc ID" } }
    for _, entry in ipairs(entries) do
      local address, tags = describe(entry)
      rows[#rows + 1] = { entry.JobID, address, tags, cli:id(entry.NodeID), cli:id(entry.AllocID) }
      if options.verbose then
        cli:say(
          "%s\n",
          format.pairs({
            { "ID", entry.ID },
            { "Service Name", entry.ServiceName },
            { "Namespace", entry.Namespace },
            { "Job ID", entry.JobID },
            { "Alloc ID", entry.AllocID },
            { "Node ID", entry.NodeID },
            { "Datacenter", entry.Datacenter },
            { "Address", address },
            { "Tags", tags },
          })
        )
      end
    end
    if not options.verbose then
      cli:say(format.columns(rows))
    end
    if meta.NextToken ~= "" then
      cli:say("\nThere are more. To see them, add: -page-token %s", meta.NextToken)
    end
  end,
}
