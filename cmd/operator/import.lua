local format = require("cmd.lib.format")
local import = require("cmd.lib.import")
local json = require("json")
local sdk = require("sdk")
local tables = require("util.tables")

--- The usual variables belong to this cluster, so its token and key must not go to the other.
---@param cli cmd.Session
---@return sdk.Client
local function connect(cli)
  local options = cli.options
  return cli:must(
    "Error reaching Nomad",
    sdk.connect({
      address = options.from,
      token = options.from_token or os.getenv("DROVER_IMPORT_TOKEN"),
      region = options.from_region,
      ca_cert = options.from_ca_cert,
      client_cert = options.from_client_cert,
      client_key = options.from_client_key,
      tls_server_name = options.from_tls_server_name,
    }, function() end)
  )
end

---@param cli cmd.Session
---@return string[]
local function chosen_kinds(cli)
  local known, wanted = tables.set(import.KINDS), {}
  for kind in (cli.options.only or cli.options.job[1] and "jobs" or ""):gmatch("[^,%s]+") do
    wanted[kind] = known[kind] or cli:misuse('"%s" is not one of %s', kind, table.concat(import.KINDS, ", "))
  end
  return tables.filter(import.KINDS, function(kind)
    return wanted[kind] or not next(wanted)
  end)
end

---@type cmd.Command
return {
  summary = "Copy jobs and settings from a Nomad cluster",
  help = [[
Copies namespaces, node pools, ACL policies and roles, variables, volumes and jobs from a live Nomad, which it
only reads. Run it again at each step of a move: what is here already is left alone, and what had to wait is
copied once it can be. It lists what cannot carry over. No batch job is run twice, and a periodic job launches here
only once it has been stopped there.

The exit status is 1 if anything failed.]],
  -- stylua: ignore
  flags = {
    "json",
    { "from", "string", "The address of one of Nomad's agents.", value = "url" },
    { "from-token", "string", "A management token there. The default is DROVER_IMPORT_TOKEN.", value = "secret" },
    { "from-region", "string", "The region there, if not that agent's.", value = "name" },
    { "from-ca-cert", "string", "The authority of its certificate.", value = "path" },
    { "from-client-cert", "string", "A certificate to show it.", value = "path" },
    { "from-client-key", "string", "The key of that.", value = "path" },
    { "from-tls-server-name", "string", "The name to expect in its certificate.", value = "name" },
    { "dry-run", "bool", "Show what would be done, and change nothing." },
    { "overwrite", "bool", "Replace what is here and differs." },
    { "only", "string", "Only these kinds, such as variables,jobs.", value = "kinds" },
    { "job", "list", "Only this job, and no other kind unless -only names it. May be repeated.", value = "[namespace/]id" },
  },
  run = function(options, _, cli)
    if not options.from then
      cli:misuse("-from is needed")
    end
    local kinds, public = chosen_kinds(cli), require("sdk.client").new
    local theirs <close> = connect(cli)
    -- With only NOMAD_ADDR set, Nomad would be compared with itself, and everything would seem to have been copied.
    if theirs.address == cli.client.address and not options.from_region then
      cli:fail("Both clusters are at %s: set DROVER_ADDR to drover's", theirs.address)
    end
    local run = {
      from = public(function()
        return theirs
      end),
      to = public(function()
        return cli.client
      end),
      jobs = options.job[1] and tables.set(options.job),
    }
    cli:must("Error reaching Nomad", theirs.Status.Leader())
    cli:must("Error reaching this cluster", cli.client.Status.Leader())
    -- To any other token, lists show only a part, and do not say so.
    local token, problem = theirs.ACL.GetToken({ AccessorID = "self" })
    local open = not token and problem:find("ACL support disabled")
      or token and token.AccessorID == "acls-disabled"
    if not (open or token and token.Type == "management") then
      cli:fail("Error reaching Nomad: -from-token must be a management token there")
    end

    local rows = import.all(run, kinds, options)
    if not cli:formatted(nil, json.array(rows)) then
      local lines = tables.map(rows, function(row)
        return { row.Kind, row.Name, row.Outcome, (row.Note:gsub("%s+", " ")) }
      end)
      cli:say(format.columns(tables.extend({ { "Kind", "Name", "Outcome", "Note" } }, lines), ""))
      cli:write(options.dry_run and "\nThis was a dry run: nothing has changed.\n" or "")
    end
    return tables.find(rows, "Outcome", "failed") and 1 or 0
  end,
}
