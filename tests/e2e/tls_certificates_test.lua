--- The `tls` commands, and certificates from elsewhere.
local Pki = require("tests.lib.pki")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local test = require("tests.lib.test")

--- Runs a task whose output fills many records, and reads it through the server.
local function carries_logs(server)
  server:run(cluster.job("talk", cluster.group("g", cluster.task("t", "seq 100000; exec sleep 600"))))
  local id = server:wait_allocs("talk", "running")[1].ID
  test.wait_for("the whole log", function()
    return #server:cli({ "alloc", "logs", id }).stdout == 588895
  end)
end

test.case("the commands make and describe certificates", function()
  local pki = Pki.empty(os.getenv("DROVER_TEST_CLI"))
  test.contains(pki:tls({ "cert", "create", "-cli" }, 1).stderr, "Error reading CA")
  test.contains(pki:tls({ "ca", "create", "-domain=corp" }, 1).stderr, "-name-constraint")
  test.contains(pki:tls({ "ca", "create", "-common-name=X" }, 1).stderr, "-country")
  local create = { "ca", "create", "-name-constraint", "-domain=corp", "-additional-domain=example.com" }
  test.equal(
    pki:tls(create).stdout,
    "==> CA certificate saved to: corp-agent-ca.pem\n==> CA certificate key saved to: corp-agent-ca-key.pem\n"
  )
  test.contains(pki:tls(create, 1).stderr, "'corp-agent-ca.pem' already exists")
  test.contains(pki:tls({ "ca", "info", "corp-agent-ca.pem" }).stdout, "[corp localhost nomad example.com]")
  test.contains(
    pki:tls({ "cert", "create", "-cli", "-server" }, 1).stderr,
    "either -server, -client, or -cli"
  )
  -- stylua: ignore
  local made = pki:tls({ "cert", "create", "-server", "-domain=corp", "-region=eu", "-days=20000",
    "-additional-dnsname=a.example.com", "-additional-ipaddress=::1" })
  test.contains(made.stdout, "==> Server Certificate key saved to eu-server-corp-key.pem\n")
  test.equal(fs.stat(pki.directory .. "/eu-server-corp-key.pem").mode & 63, 0)
  local info = pki:tls({ "cert", "info", "eu-server-corp.pem" }).stdout
  test.contains(
    info,
    "DNS Names      [a.example.com server.eu.corp localhost]\nIP Addresses   [::1 127.0.0.1]\n"
  )
  pki:run({ "openssl", "verify", "-x509_strict", "-CAfile", "corp-agent-ca.pem", "eu-server-corp.pem" })
  pki:tls({ "cert", "info", "eu-server-corp-key.pem" }, 1)
end)

test.case("no certificate is made that could not work", function()
  local pki, other = Pki.new(nil, "constrained"), Pki.new()
  local function refusal(flag)
    return pki:tls({ "cert", "create", "-client", "-region=eu", flag }, 1).stderr
  end
  test.contains(refusal("-additional-dnsname=example.com"), "do not allow example.com")
  test.contains(refusal("-additional-ipaddress=1.2.3"), "not an IP address")
  test.contains(refusal("-days=0"), "-days must be")
  test.contains(refusal("-key=" .. other.directory .. "/nomad-agent-ca-key.pem"), "does not match")
  test.equal(fs.stat((pki:pair("client", "eu"))), nil)
end)

test.case("drover and Nomad describe each other's certificates alike", function()
  local ours, theirs = Pki.new(nil, "constrained"), Pki.new("nomad", "constrained")
  for _, pki in ipairs({ ours, theirs }) do
    for _, words in ipairs({ { "ca", "info", pki.ca }, { "cert", "info", (pki:pair("server")) } }) do
      test.equal(ours:tls(words).stdout, theirs:tls(words).stdout)
    end
  end
end)

for _, kinds in ipairs({ { "drover", "nomad" }, { "nomad", "drover" } }) do
  test.case(
    ("a %s server has a %s client, with the client's make of certificates"):format(table.unpack(kinds)),
    function()
      cluster.only_drover("it names its programs")
      local pki = Pki.new(kinds[2], "constrained")
      local server = cluster.server(pki:agent("server", nil, { program = kinds[1] }))
      local client = cluster.client(server, pki:agent("client", nil, { program = kinds[2] }))
      test.equal(server:get("/v1/node/" .. client.node_id).TLSEnabled, true)
      carries_logs(server)
      test.equal(client:get("/v1/jobs")[1].ID, "talk")
    end
  )
end

test.case("OpenSSL's RSA keys and intermediate authorities work, and can sign ours", function()
  local pki = Pki.empty()
  local function make(name, issuer, key, extension)
    -- stylua: ignore
    pki:run({ "openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=" .. name, "-addext", extension,
      "-newkey", key, "-keyout", name .. "-key.pem", "-out", name .. ".pem",
      table.unpack(issuer and { "-CA", issuer .. ".pem", "-CAkey", issuer .. "-key.pem" } or {}) })
  end
  pki:run({ "openssl", "ecparam", "-name", "secp384r1", "-out", "curve" })
  make(
    "nomad-agent-ca",
    nil,
    "rsa:2048",
    "nameConstraints=critical,permitted;DNS:nomad,permitted;DNS:localhost"
  )
  make("middle", "nomad-agent-ca", "ec:curve", "keyUsage=keyCertSign")
  make("global-server-nomad", "middle", "rsa:2048", "subjectAltName=DNS:server.global.nomad,DNS:localhost")
  local chain = pki:pair("server")
  assert(
    fs.write(chain, files.read(chain) .. files.read(pki.directory .. "/middle.pem") .. files.read(pki.ca))
  )
  pki:tls({ "cert", "create", "-client" })
  pki:tls({ "cert", "create", "-cli" })
  local server = cluster.server(pki:agent("server"))
  cluster.client(server, pki:agent("client"))
  carries_logs(server)
end)

return test.run()
