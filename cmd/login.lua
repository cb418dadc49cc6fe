local async = require("async")
local duration = require("util.duration")
local tables = require("util.tables")

local FAILURE = "Error performing login"
local PATIENCE = 10 * duration.MINUTE

---@param address string
---@return table<string, string>
local function query_of(address)
  return require("net.url").parse_query(address:match("%?([^#]*)") or "") or {}
end

---@param cli cmd.Session
---@param method string
---@param callback string a host and port
---@return table token
local function through_browser(cli, method, callback)
  local request = {
    AuthMethodName = method,
    RedirectURI = ("http://%s/oidc/callback"):format(callback),
    ClientNonce = require("core.sys").uuid(),
  }
  local page = cli:must(FAILURE, cli.client.ACL.OIDCAuthURL(request)).AuthURL
  local host, port = require("net").split(callback, 4649)
  if not host then
    cli:misuse("-oidc-callback-addr must be a host and a port")
  end
  local answers = async.queue()
  local listener = cli:must(
    FAILURE,
    require("net.http.server").listen(
      host == "localhost" and "127.0.0.1" or host --[[@as string]],
      port --[[@as integer]],
      function(exchange)
        local query = query_of(exchange.target)
        if not exchange.target:find("^/oidc/callback%?") or query.state ~= query_of(page).state then
          return exchange:fail(404, "this is not the login that drover is waiting for")
        end
        exchange:respond(
          200,
          "Content-Type: text/plain\r\n",
          "You can close this window, and go back to the terminal.\n"
        )
        answers:push(query)
      end
    )
  )
  if not require("cmd.lib.browser")(page) then
    cli:warn("To log in, open this page:\n\n%s\n", page)
  end
  local in_time, answer = async.timeout(PATIENCE, function()
    return answers:pop()
  end)
  listener:close()
  if not (in_time and answer.code) then
    cli:fail(
      "%s: %s",
      FAILURE,
      not in_time and "the browser did not come back"
        or answer.error_description
        or answer.error
        or "the provider gave no code"
    )
  end
  request.State, request.Code = answer.state, answer.code
  return (cli:must(FAILURE, cli.client.ACL.OIDCCompleteAuth(request)))
end

---@type cmd.Command
return {
  summary = "Get a token through single sign-on",
  help = [[
With a JWT method, exchanges -login-token for an ACL token. With an OIDC method, opens the provider's page in
the program that BROWSER names, or with xdg-open, and waits for the provider to send you back.]],
  flags = {
    { "method", "string", "The auth method; else the default one.", value = "name" },
    { "login-token", "string", "For a JWT method, the JWT.", value = "jwt" },
    {
      "oidc-callback-addr",
      "string",
      "Where to wait for the browser.",
      value = "host:port",
      default = "localhost:4649",
    },
    "json",
    "t",
  },
  run = function(options, _, cli)
    local methods = cli:must("Error listing ACL auth methods", cli.client.ACL.ListAuthMethods())
    local method = tables.find(methods, options.method and "Name" or "Default", options.method or true)
    if not method then
      return cli:fail(
        options.method and ("Error: method %s not found"):format(options.method)
          or "Must specify an auth method name, no default found"
      )
    elseif method.Type == "JWT" and not options.login_token then
      cli:misuse("You need to provide a login token.")
    end
    local token = method.Type == "OIDC" and through_browser(cli, method.Name, options.oidc_callback_addr)
      or cli:must(
        FAILURE,
        cli.client.ACL.Login({ AuthMethodName = method.Name, LoginToken = options.login_token })
      )
    if not (options.json or options.t) then
      cli:say("Successfully logged in via %s and %s\n", method.Type, method.Name)
    end
    require("cmd.lib.views.acl").token(cli, token)
  end,
}
