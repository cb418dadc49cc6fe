local url = require("net.url")

local PAGES = { jobs = "/ui/jobs/", allocs = "/ui/allocations/", nodes = "/ui/clients/" }

---@param cli cmd.Session
---@param prefix string
---@return string path
local function page_of(cli, prefix)
  local matches = cli:must(
    "Error querying search",
    cli.client.Search.PrefixSearch({ Prefix = prefix, Context = "all" })
  ).Matches or {}
  local found = {}
  for context, page in pairs(PAGES) do
    for _, id in ipairs(type(matches[context]) == "table" and matches[context] or {}) do
      if id == prefix then
        return page .. url.escape(id)
      end
      found[#found + 1] = page .. url.escape(id)
    end
  end
  if #found ~= 1 then
    cli:fail('%s job, allocation or node starts with "%s"', found[1] and "More than one" or "No", prefix)
  end
  return found[1]
end

---@type cmd.Command
return {
  summary = "Open an agent's web interface",
  usage = "[<job|allocation|node>]",
  help = [[
Opens the page of the cluster, or of what the argument names.]],
  flags = {
    { "authenticate", "bool", "Put a one-time token in the URL, which logs the browser in with your token." },
    { "show-url", "bool", "Print the URL, and open nothing." },
  },
  run = function(options, args, cli)
    local query = { region = cli.client.region, namespace = cli.client.namespace }
    local path = args[1] and page_of(cli, args[1]) or ""
    if options.authenticate then
      query.ott =
        cli:must("Could not get one-time token", cli.client.ACL.UpsertOneTimeToken()).OneTimeToken.OneTimeSecretID
    end
    local address = cli.client.address .. path .. url.format_query(query)
    if options.show_url or not require("cmd.lib.browser")(address) then
      return cli:say("URL for web UI: %s", address)
    end
    cli:say('Opening URL "%s"%s', address:match("^[^?]*"), query.ott and " with a one-time token" or "")
  end,
}
