--- The pages of the web interface that commands point to. Nomad's agents have them at the same addresses.
local url = require("net.url")

local web = {}

--- By name: what the page shows, and its path, where each %s is an argument.
local PAGES = {
  jobs = { "all jobs", "/ui/jobs" },
  job = { "this job", "/ui/jobs/%s@%s" },
  deployments = { "this job's deployments", "/ui/jobs/%s@%s/deployments" },
  allocation = { "this allocation", "/ui/allocations/%s" },
  evaluations = { "all evaluations", "/ui/evaluations" },
  evaluation = { "this evaluation", "/ui/evaluations?currentEval=%s" },
  nodes = { "all nodes", "/ui/clients" },
  node = { "this node", "/ui/clients/%s" },
  servers = { "all servers", "/ui/servers" },
  variables = { "all variables", "/ui/variables" },
  variable_path = { "these variables", "/ui/variables/path/%s", slashes = true },
  variable = { "this variable", "/ui/variables/var/%s@%s", slashes = true },
}

---@param name string
---@param ... string
---@return string
function web.path(name, ...)
  local path = PAGES[name][2]:format(table.unpack(require("util.tables").map({ ... }, url.escape)))
  return PAGES[name].slashes and path:gsub("%%2F", "/") or path
end

--- What the agent's `ui` block says. Nomad tells only in its whole configuration, which is slow to read.
---@param cli cmd.Session
---@return { Enabled: boolean?, ShowCLIHints: boolean? }
local function settings_of(cli)
  local response = cli.client.http:request("GET", "/ui/settings.json")
  if not response or response.status ~= 200 then
    return {}
  elseif response.headers["content-type"] == "application/json" then
    return require("json").decode(response.body) or {}
  end
  local agent = cli.client.Agent.Self()
  return agent and agent.config.UI or {}
end

--- Prints the address of a page, beside the output and not in it. With -ui, opens it too.
---@param cli cmd.Session
---@param choice string? of the variable CLI_SHOW_HINTS
---@param name string
---@param ... string
function web.refer(cli, choice, name, ...)
  local options, wanted = cli.options, require("cmd.lib.flags").BOOLEANS[choice]
  if not options.ui then
    local ui = wanted ~= false and not (options.json or options.t or options.quiet) and settings_of(cli)
    if not (ui and ui.Enabled and (wanted or ui.ShowCLIHints)) then
      return
    end
  end
  local path, region = web.path(name, ...), url.format_query({ region = cli.client.region })
  local address = cli.client.address
    .. path
    .. (path:find("?", 1, true) and region:gsub("^%?", "&") or region)
  io.stderr:write(("\n==> See %s in the web UI: %s\n"):format(PAGES[name][1], address))
  if options.ui and not require("cmd.lib.browser")(address) then
    cli:warn("No browser could be started")
  end
end

return web
