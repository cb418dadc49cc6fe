local format = require("cmd.lib.format")
local tables = require("util.tables")

--- Sets each member's `Leader` tag, asking each region once.
---@param cli cmd.Session
---@param members table[]
---@return string[] problems
local function mark_leaders(cli, members)
  local leaders, problems = {}, {}
  for _, member in ipairs(members) do
    local tags = member.Tags
    if leaders[tags.region] == nil and member.Status == "alive" then
      local leader, problem = cli.client.Status.Leader({ Region = tags.region })
      leaders[tags.region] = leader or false
      problems[#problems + 1] = not leader and ('Region "%s": %s'):format(tags.region, problem) or nil
    end
  end
  for _, member in ipairs(members) do
    local tags = member.Tags
    local address = (member.Addr:find(":") and "[%s]:%s" or "%s:%s"):format(member.Addr, tags.port)
    tags.Leader = tostring(leaders[tags.region] == address)
  end
  return problems
end

---@param name string
---@return fun(member: table): string
local function tag(name)
  return function(member)
    return member.Tags[name] or ""
  end
end

---@param member table
---@return string
local function all_tags(member)
  local parts = {}
  for name, value in tables.sorted(member.Tags) do
    parts[#parts + 1] = name ~= "Leader" and name .. "=" .. value or nil
  end
  return table.concat(parts, ",")
end

return {
  summary = "List the servers",
  help = "Lists the servers of all regions, and says which of them lead.",
  flags = { "json", "t", "ui", "verbose", { "detailed", "bool", "The same as -verbose." } },
  ---@param options table
  ---@param cli cmd.Session
  run = function(options, _, cli)
    local members = cli:must("Error querying servers", cli.client.Status.Members({})).Members or {}
    table.sort(members, function(a, b)
      return a.Tags.region < b.Tags.region or a.Tags.region == b.Tags.region and a.Name < b.Name
    end)
    local problems, verbose = mark_leaders(cli, members), options.verbose or options.detailed or false
    if not cli:formatted("[]ServerMember", members) then
      cli:say(format.table(members, {
        { "Name", "Name" },
        { "Address", "Addr" },
        { "Port", "Port" },
        { "Status", "Status" },
        { "Leader", tag("Leader") },
        verbose and { "Protocol", "ProtocolCur" },
        { "Raft Version", tag("raft_vsn") },
        { "Build", tag("build") },
        { "Datacenter", tag("dc") },
        { "Region", tag("region") },
        verbose and { "Tags", all_tags },
      }))
    end
    if problems[1] then
      cli:fail("Error determining leaders: %s", table.concat(problems, "\n"))
    end
    cli:refer("servers")
  end,
}
