-- Single sign-on: JWTs, and OIDC with Vault as the provider.
local Pki = require("tests.lib.pki")
local Reader = require("tests.lib.reader")
local Vault = require("tests.lib.vault")
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local jwt = require("jwt")
local manual = require("tests.lib.manual")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")
local url = require("net.url")

local CALLBACK = "http://localhost:4649/oidc/callback"

local function key_pair(id)
  local path = test.directory() .. "/key.pem"
  assert(process.run({ "openssl", "genpkey", "-algorithm", "RSA", "-out", path }))
  local public = assert(process.run({ "openssl", "pkey", "-in", path, "-pubout" })).stdout
  return { algorithm = "RS256", pem = assert(files.read(path)), id = id }, {
    algorithm = "RS256",
    pem = public,
    id = id,
  }
end

local function claims(changes)
  local now = sys.now() // 1000000000
  return tables.merge({
    iss = "idp",
    aud = "cluster",
    sub = "ann",
    iat = now,
    nbf = now,
    exp = now + 600,
    org = { team = "web" },
  }, changes)
end

--- A server whose method "sso" gives engineers the role "dev", and everybody their team's policy.
local function prepared(type, config)
  local agent = cluster.server({ acl = true })
  agent:put("/v1/acl/policy/jobs", { Name = "jobs", Rules = 'namespace "default" { policy = "read" }' })
  agent:put("/v1/acl/policy/team-infra", { Name = "team-infra", Rules = 'node { policy = "read" }' })
  agent:put("/v1/acl/role", { Name = "dev", Policies = { { Name = "jobs" } } })
  config.ClaimMappings, config.ListClaimMappings = { ["/org/team"] = "team" }, { groups = "groups" }
  agent:cli({
    "acl",
    "auth-method",
    "create",
    "-name=sso",
    "-type=" .. type,
    "-max-token-ttl=10m",
    "-token-locality=local",
    "-default",
    "-token-name-format=${auth_method_name}-${value.team}",
    "-config=@" .. agent:write("method.json", json.encode(config)),
  })
  local create = { "acl", "binding-rule", "create", "-auth-method=sso" }
  agent:cli(
    tables.extend(
      { table.unpack(create) },
      { "-bind-type=role", "-bind-name=dev", "-selector=engineers in list.groups" }
    )
  )
  agent:cli(tables.extend(create, { "-bind-type=policy", "-bind-name=team-${value.team}" }))
  return agent
end

local function rights(agent, token)
  return tables.map({ "/v1/jobs", "/v1/nodes" }, function(path)
    return agent:as(token.SecretID, "GET", path).status
  end)
end

local function login(agent, token)
  local response = agent:as("", "POST", "/v1/acl/login", { AuthMethodName = "sso", LoginToken = token })
  return response.status, json.decode(response.body)
end

--- Serves JSON from `answer(path, form)`, and returns its URL.
local function stand_in(answer)
  local listener = assert(require("net.http.server").listen("127.0.0.1", 8300, function(exchange)
    local reply = answer(exchange.target, url.parse_query(exchange.body or ""))
    exchange:respond(200, "Content-Type: application/json\r\n", json.encode(reply))
  end))
  test.cleanup(function()
    listener:close()
  end)
  return "http://127.0.0.1:8300"
end

test.case("a JWT gets what the binding rules give, and a bad one nothing", function()
  local private, public = key_pair()
  local agent = prepared(
    "JWT",
    { JWTValidationPubKeys = { public.pem }, BoundAudiences = { "cluster" }, BoundIssuer = { "idp" } }
  )
  local engineer = claims({ groups = { "engineers" } })
  local function signed(changes, key)
    return assert(jwt.sign(tables.merge(engineer, changes), key or private))
  end
  local token = json.decode(
    agent:cli({ "login", "-json", "-login-token", signed() }, { env = { NOMAD_TOKEN = false } }).stdout
  )
  test.equal({ token.Name, token.ExpirationTTL, rights(agent, token) }, { "sso-web", "10m0s", { 200, 403 } })
  test.equal(
    rights(agent, select(2, login(agent, signed({ groups = { "guests" }, org = { team = "infra" } })))),
    { 403, 200 }
  )
  test.equal((login(agent, signed({ groups = { "guests" } }))), 400)

  if cluster.subject == "drover" then -- Nomad has a misspelt name differ from everything
    agent:put(
      "/v1/acl/binding-rule",
      { AuthMethod = "sso", BindType = "management", Selector = "value.taem != web" }
    )
    agent:put(
      "/v1/acl/binding-rule",
      { AuthMethod = "sso", BindType = "policy", BindName = "jobs${value.team}" }
    )
    test.equal((login(agent, signed({ groups = { "guests" }, org = { other = "x" } }))), 400)
  end

  for what, bad in pairs({
    audience = signed({ aud = { "elsewhere" } }),
    issuer = signed({ iss = "elsewhere" }),
    expired = signed({ exp = engineer.iat - 600, iat = engineer.iat - 900, nbf = engineer.iat - 900 }),
    early = signed({ nbf = engineer.iat + 400 }),
    stranger = signed({}, (key_pair())),
    confused = signed({}, { algorithm = "HS256", pem = public.pem }),
    garbage = "a.b.c",
  }) do
    test.equal((login(agent, bad)), 401, what)
  end
end)

test.case("keys come from a JWKS, also after the provider changes them", function()
  local first, published = key_pair("one")
  local address = stand_in(function()
    return { keys = { jwt.to_jwk(published) } }
  end)
  local agent, engineer =
    prepared("JWT", { JWKSURL = address .. "/keys" }), claims({ groups = { "engineers" } })
  test.equal((login(agent, jwt.sign(engineer, first))), 200)
  local second
  second, published = key_pair("two")
  test.wait_for("the new key", function()
    return login(agent, jwt.sign(engineer, second)) == 200
  end)
end)

--- Makes Vault a provider with one user, and returns the method's settings and that user's token.
local function vault_provider(vault)
  vault:api("POST", "sys/auth/userpass", { type = "userpass" })
  vault:api("POST", "auth/userpass/users/ann", { password = "sesame" })
  local user = vault:api("POST", "auth/userpass/login/ann", { password = "sesame" }).auth
  vault:api("POST", "identity/group", { name = "engineers", member_entity_ids = { user.entity_id } })
  vault:api(
    "POST",
    "identity/oidc/scope/groups",
    { template = '{"groups": {{identity.entity.groups.names}}, "org": {"team": "web"} }' }
  )
  local client = { redirect_uris = { CALLBACK }, assignments = { "allow_all" } }
  vault:api("POST", "identity/oidc/client/cluster", client)
  client = vault:api("GET", "identity/oidc/client/cluster").data
  vault:api("POST", "identity/oidc/provider/default", { scopes_supported = { "groups" } })
  return {
    OIDCDiscoveryURL = vault.address .. "/v1/identity/oidc/provider/default",
    DiscoveryCaPem = { assert(files.read(vault.ca_file)) },
    OIDCClientID = client.client_id,
    OIDCClientSecret = client.client_secret,
    OIDCScopes = { "groups" },
    OIDCEnablePKCE = true,
    AllowedRedirectURIs = { CALLBACK },
  },
    user.client_token
end

--- What Vault's page does for a user who is signed in.
local BROWSER = [[#!/bin/sh
reply=$(curl -sk -H "X-Vault-Token: %s" "%s/authorize?${1#*\?}")
field() { echo "$reply" | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
curl -s "%s?code=$(field code)&state=$(field state)" >/dev/null &
]]

test.case("a user logs in through Vault's OIDC provider", function()
  local config, user = vault_provider(Vault.start(true))
  local agent = prepared("OIDC", config)
  assert(
    fs.chmod(
      agent:write("xdg-open", BROWSER:format(user, config.OIDCDiscoveryURL, CALLBACK)),
      tonumber("755", 8)
    )
  )
  local env = { PATH = agent.directory .. ":" .. os.getenv("PATH"), BROWSER = false, NOMAD_TOKEN = false }
  test.equal(rights(agent, json.decode(agent:cli({ "login", "-json" }, { env = env }).stdout)), { 200, 403 })

  -- The secret is never shown, and survives a change that does not give it.
  test.contains(
    agent:cli({ "acl", "auth-method", "update", "-max-token-ttl=5m", "sso" }).stdout,
    "= redacted"
  )
  test.contains(agent:cli({ "login" }, { env = env }).stdout, "Successfully logged in via OIDC and sso")

  local flow = { AuthMethodName = "sso", RedirectURI = "http://elsewhere.test/", ClientNonce = "n" }
  assert(agent:as("", "POST", "/v1/acl/oidc/auth-url", flow).status >= 400)
  flow.RedirectURI, flow.State, flow.Code = CALLBACK, "st_invented", "invented"
  assert(agent:as("", "POST", "/v1/acl/oidc/complete-auth", flow).status >= 400)
end)

test.case("the manual's commands set up both kinds of login", function()
  cluster.only_drover()
  local provider, user = vault_provider(Vault.start(true))
  local private, public = key_pair()
  local agent = prepared("JWT", { JWTValidationPubKeys = { public.pem } })
  agent:cli({ "acl", "auth-method", "update", "-default=false", "sso" })
  local page = Reader.open("docs/login.md", "Single sign-on", agent)
  local config = manual.fill(manual.example("docs/login.md", "Single sign-on", "json"), {
    ["https://id.example.com"] = provider.OIDCDiscoveryURL,
    ['"drover"'] = json.encode(provider.OIDCClientID),
    ["..."] = provider.OIDCClientSecret,
    ['"OIDCScopes"'] = ('"DiscoveryCaPem": %s, "OIDCScopes"'):format(json.encode(provider.DiscoveryCaPem)),
  })
  page:write("corp.json", config)
  page:write("build/xdg-open", BROWSER:format(user, provider.OIDCDiscoveryURL, CALLBACK))
  page.env.BROWSER, page.env.JWT = false, jwt.sign(claims({ groups = { "engineers" } }), private)
  page:run("auth-method create")
  page:run("binding-rule create")
  page:shell("export DROVER_TOKEN=")
  for _, said in ipairs({ page:run("login"), page:run("-login-token", { ["-method ci"] = "-method sso" }) }) do
    test.equal(rights(agent, { SecretID = said:match("Secret ID += (%S+)") }), { 200, 403 })
  end
end)

test.case("the cluster proves itself to a provider with a signed assertion", function()
  local private, public = key_pair("idp")
  local address, seen, issued = nil, nil, nil
  address = stand_in(function(path, form)
    seen = form.client_assertion or seen
    return path == "/keys" and { keys = { jwt.to_jwk(public) } }
      or path == "/token" and {
        token_type = "Bearer",
        access_token = "a",
        id_token = jwt.sign(issued, private),
      }
      or {
        issuer = address,
        authorization_endpoint = address .. "/auth",
        token_endpoint = address .. "/token",
        jwks_uri = address .. "/keys",
      }
  end)
  local own, own_public = key_pair()
  local certificate, secret = assert(files.read((Pki.new():pair("cli")))), ("s"):rep(32)
  local config = {
    OIDCDiscoveryURL = address,
    OIDCClientID = "cluster",
    OIDCClientSecret = secret,
    OIDCDisableUserInfo = true,
    AllowedRedirectURIs = { CALLBACK },
  }
  local agent = prepared("OIDC", config)
  local function complete(changes)
    local flow = { AuthMethodName = "sso", RedirectURI = CALLBACK, ClientNonce = sys.uuid(), Code = "c" }
    flow.State = url.parse_query(agent:put("/v1/acl/oidc/auth-url", flow).AuthURL:match("%?(.*)")).state
    issued =
      claims(tables.merge({ iss = address, nonce = flow.ClientNonce, groups = { "engineers" } }, changes))
    return agent:as("", "POST", "/v1/acl/oidc/complete-auth", flow).status
  end
  local root = jwt.from_jwk(agent:get("/.well-known/jwks.json").keys[1])
  local thumbprint =
    jwt.to_base64(crypto.digest("sha256", require("tls.der").from_pem(certificate, "CERTIFICATE")[1]))
  for _, case in ipairs({
    { { KeySource = "nomad" }, root, "kid", root.id },
    {
      { KeySource = "client_secret", ExtraHeaders = { tenant = "a" } },
      { algorithm = "HS256", pem = secret },
      "tenant",
      "a",
    },
    {
      { KeySource = "private_key", PrivateKey = { PemKey = own.pem, PemCert = certificate } },
      own_public,
      "x5t#S256",
      thumbprint,
    },
  }) do
    local assertion, key, header, value = table.unpack(case)
    agent:put(
      "/v1/acl/auth-method/sso",
      { Name = "sso", Config = tables.merge(config, { OIDCClientAssertion = assertion }) }
    )
    test.equal(complete(), 200)
    test.equal(
      { jwt.verify(seen, key).sub, json.decode(jwt.from_base64(seen:match("^[^.]*")))[header] },
      { "cluster", value }
    )
  end
  assert(complete({ nonce = "another" }) >= 400 and complete({ aud = "another" }) >= 400)
end)

return test.run()
