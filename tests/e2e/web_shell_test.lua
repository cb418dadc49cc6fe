-- What all pages of the web interface share, in a real browser: signing in, rights, scopes, keys and recovery.
local cluster = require("tests.lib.cluster")
local json = require("json")
local jwt = require("jwt")
local process = require("process")
local test = require("tests.lib.test")
local url = require("net.url")
local web = require("tests.lib.web")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local FIRST_PAGE_BYTES = 300 * 1000
local CONFIG = block(
  "ui",
  block("label", ('text = "%s"'):format(web.MARKUP), 'background_color = "red"'),
  block("vault", 'ui_url = "https://vault.example/ui"')
)
local READER = [[
namespace "*" { policy = "write" }
namespace "default" { policy = "read" }
namespace "secret*" { policy = "deny" }
]]

local function one_time_token(page, agent)
  page:send("Network.clearBrowserCache")
  page:use_token(nil)
  local link = agent:cli({ "ui", "-authenticate", "-show-url" }, { program = cluster.DROVER }).stdout
  page:visit(link:match("http%S+"))
  page:wait_text("Allocated capacity")
  page:wait_text("Bootstrap Token", "aside")
  test.equal(page:eval("return location.pathname + location.search"), "/ui/")
  local bytes =
    page:eval("return performance.getEntries().reduce((sum, it) => sum + (it.transferSize ?? 0), 0)")
  assert(bytes > 10000 and bytes < FIRST_PAGE_BYTES, bytes .. " bytes for the first page")
  print(("# the first page took %d bytes"):format(bytes))

  page:wait_text(web.MARKUP, ".banner")
  test.equal(page:eval("return document.querySelector('.banner').style.background"), "red")
  test.equal(page:eval("return find('Vault', 'a').href"), "https://vault.example/ui")
end

local function keys_and_looks(page)
  page:type("gj")
  page:wait_text("ledger", "tbody")
  page:type("/sho")
  page:wait("one row", "return document.querySelectorAll('tbody tr').length === 1")
  page:press("Control+k")
  page:wait_text("Overview", "dialog")
  page:type("ledg")
  page:wait_text("ledger", "dialog")
  page:press("Enter")
  page:wait_text("ledger", "h1")

  page:fill("Namespace", "default")
  page:wait_text("shop", "tbody")
  page:wait("only its jobs", "return !document.querySelector('main').innerText.includes('ledger')")
  page:type("j")
  page:press("Enter")
  page:wait_text("shop", "h1")

  local shade = "return getComputedStyle(document.body).backgroundColor"
  local light = page:eval(shade)
  page:emulate({ dark = true, width = 360, height = 700 })
  assert(page:eval(shade) ~= light)
  page:wait_text("running", "main")
  test.equal(page:eval("return document.documentElement.scrollWidth"), 360)
  page:click("Menu")
  page:click("Theme: system")
  page:wait_text("Theme: light")
  test.equal(page:eval(shade), light)
  page:emulate({})
end

local function restart(page, agent)
  page:visit("/ui/jobs")
  page:wait_text("shop", "tbody")
  page:eval("window.isSamePage = true")
  page:tolerate("net::ERR_")
  page:tolerate("status of 500") -- while the server stops, and until it leads again
  agent:kill()
  page:wait_text("The agent cannot be reached")
  page:wait_text("shop", "tbody")
  agent:start():wait_ready()
  agent:run(job("afterwards", group("g", "count = 0", task("t"))))
  page:wait_text("afterwards", "tbody")
  page:wait("the banner to go", "return window.isSamePage && !document.querySelector('.offline')")
end

local function restricted_token(page, agent)
  local secret, token = agent:grant(READER)
  page:click("Bootstrap Token")
  page:click("Sign out")
  page:visit("/ui/jobs/shop@default")
  page:tolerate("/v1/acl/rights")
  page:fill("Token", "00000000-0000-0000-0000-000000000000")
  page:click("Sign in")
  page:wait_text("no such token")
  local errors_so_far = #page.errors
  page:fill("Token", secret)
  page:click("Sign in")
  page:wait_text("shop", "h1")
  for _, action in ipairs({ "Stop", "Edit", "Scale" }) do
    test.equal(page:refusal(action), "Your token lacks submit-job in the namespace “default”.")
  end
  page:visit("/ui/jobs/ledger@books")
  test.equal(page:refusal("Stop"), "")
  page:visit("/ui/jobs?namespace=secrets")
  page:wait_text("Your token lacks list-jobs in the namespace “secrets”.")
  page:visit("/ui/?namespace=*")
  page:wait_text("Recent events")
  page:click("Nodes")
  page:wait_text("Your token lacks node:read.")
  test.equal({ table.unpack(page.errors, errors_so_far + 1) }, {}, "errors with the restricted token")

  agent:api("DELETE", "/v1/acl/token/" .. token.AccessorID)
  page:tolerate("status of 403")
  page:visit("/ui/")
  page:wait_text("Your token has expired or was revoked.")
end

--- An OIDC provider at which everybody is signed in already. Returns its address.
local function provider()
  local address, nonce = "http://127.0.0.1:8300", nil
  local pem = assert(process.run({ "openssl", "genpkey", "-algorithm", "RSA" })).stdout
  local public = assert(process.run({ "openssl", "pkey", "-pubout" }, { stdin = pem })).stdout
  local listener = assert(require("net.http.server").listen("127.0.0.1", 8300, function(exchange)
    local path, text = exchange.target:match("^([^?]*)%??(.*)$")
    if path == "/auth" then
      local query = assert(url.parse_query(text))
      nonce = query.nonce
      local back = query.redirect_uri .. url.format_query({ code = "c", state = query.state })
      return exchange:respond(302, "Location: " .. back .. "\r\n", "")
    end
    local claims =
      { iss = address, aud = "ui", sub = "ann", nonce = nonce, iat = os.time(), exp = os.time() + 600 }
    local reply = path == "/keys"
        and { keys = { jwt.to_jwk({ algorithm = "RS256", pem = public, id = "k" }) } }
      or path == "/token" and {
        token_type = "Bearer",
        access_token = "a",
        id_token = jwt.sign(claims, { algorithm = "RS256", pem = pem, id = "k" }),
      }
      or {
        issuer = address,
        authorization_endpoint = address .. "/auth",
        token_endpoint = address .. "/token",
        jwks_uri = address .. "/keys",
      }
    exchange:respond(200, "Content-Type: application/json\r\n", json.encode(reply))
  end))
  test.cleanup(function()
    listener:close()
  end)
  return address
end

local function single_sign_on(page, agent)
  agent:put("/v1/acl/auth-method", {
    Name = "company",
    Type = "OIDC",
    TokenLocality = "local",
    MaxTokenTTL = "10m",
    Config = {
      OIDCDiscoveryURL = provider(),
      OIDCClientID = "ui",
      OIDCClientSecret = "s",
      OIDCDisableUserInfo = true,
      AllowedRedirectURIs = { agent.address .. "/ui/settings/tokens" },
    },
  })
  agent:put("/v1/acl/binding-rule", { AuthMethod = "company", BindType = "management" })
  page:visit("/ui/settings/tokens?code=c&state=forged")
  page:wait_text("was not begun in this tab")
  page:visit("/ui/jobs/shop@default")
  page:click("Sign in with company")
  page:wait_text("OIDC-company", "aside")
  page:wait_text("shop", "h1")
  test.equal(page:refusal("Stop"), "")
end

local function other_region(page, agent)
  local config = 'region = "far"\nserver { authoritative_region = "global" }'
  local far = cluster.joining_server(1, { agent }, { config = config }):start():wait_leader()
  far:run(job("distant", group("g", "count = 0", task("t"))))
  test.wait_for("the regions to meet", function()
    return #agent:get("/v1/regions") == 2
  end)
  page:visit("/ui/jobs")
  page:fill("Region", "far")
  page:wait_text("distant", "tbody")
  page:click("distant")
  page:wait("the address to name it", "return location.href.endsWith('/ui/jobs/distant@default?region=far')")
  page:fill("Region", "")
  page:wait_text("shop", "tbody")
end

test.case("signing in, rights, scopes, keys and a restart of the agent", function()
  local page, agent = web.open({ acl = true, config = CONFIG }, cluster.single)
  agent:put("/v1/namespace", { Name = "books" })
  agent:run(job("shop", group("g", task("t"))))
  agent:run(job("ledger", 'namespace = "books"', group("g", "count = 0", task("t"))))
  one_time_token(page, agent)
  keys_and_looks(page)
  restart(page, agent)
  restricted_token(page, agent)
  single_sign_on(page, agent)
  other_region(page, agent)
end, 240)

return test.run()
