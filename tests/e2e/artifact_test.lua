--- Artifacts, from servers that the test starts in its own network.
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, job, group, task = cluster.block, cluster.job, cluster.group, cluster.task

local WEB = "http://127.0.0.1:8000"
local ONCE = block("restart", "attempts = 0") .. block("reschedule", "attempts = 0", "unlimited = false")

local function shell(script, directory)
  local result = assert(process.run({ "sh", "-ec", script }, { cwd = directory }))
  assert(result.code == 0, result.stderr)
  return result.stdout
end

local function serve(directory, port, ...)
  test.need("root") -- an ordinary user's namespaces have no `nobody` for the fetcher to become
  assert(os.getenv("DROVER_TEST_ISOLATED") or test.skip("needs a network of its own"))
  local command = { "python3", "tests/lib/downloads.py", directory, port or "8000", ... }
  local server = assert(process.spawn(command, { stdout = "pipe" }))
  test.cleanup(function()
    server:signal("SIGKILL")
    server:wait()
  end)
  assert(server.stdout:read(), "the server did not start")
  return directory
end

local function artifact(source, ...)
  return block("artifact", ("source = %q"):format(source:find("^/") and WEB .. source or source), ...)
end

local function to(path)
  return ("destination = %q"):format(path)
end

local function options(...)
  return block("options", ...)
end

local function submit(agent, name, script, ...)
  agent:run(
    job(name, 'type = "batch"', group("g", ONCE, task("t", ("(%s) >$DIR/%s"):format(script, name), ...)))
  )
end

--- What a task with these artifacts prints.
local function output_of(agent, name, script, ...)
  submit(agent, name, script, ...)
  local state = test.wait_for(name .. " to end", function()
    local state = agent:allocs(name)[1].TaskStates.t
    return state.State == "dead" and state
  end)
  assert(not state.Failed, test.show(state.Events))
  return agent:lines(name)
end

--- Each case is an artifact, and a part of the message that it must fail with.
local function expect_failures(agent, cases)
  for name, case in pairs(cases) do
    submit(agent, name, "echo ran", case[1])
  end
  for name, case in pairs(cases) do
    local events = agent:wait_allocs(name, "failed")[1].TaskStates.t.Events
    local event = tables.find(events, "Type", "Failed Artifact Download") or error(test.show(events))
    test.contains(event.DisplayMessage, cluster.subject == "drover" and case[2] or "")
    test.equal(agent:lines(name), {})
  end
end

test.case("files and archives arrive over HTTP", function()
  serve(test.directory())
  local agent = cluster.dev()
  local md5 = crypto.hex(crypto.digest("md5", "plain\n"))
  local lines = output_of(
    agent,
    "get",
    "cd local; cat plain.txt new echo xz bz2 dir/é.txt one ../secrets/plain.txt; app/bin/hello; ls raw",
    artifact("/plain.txt", options(('checksum = "md5:%s"'):format(md5))),
    artifact("/moved?to=/plain.txt", to("local/new"), 'mode = "file"'),
    artifact("http://ann:se%2Fsame@127.0.0.1:8000/echo?a=1", block("headers", 'X-Who = "${NOMAD_JOB_ID}"')),
    artifact("/xz.tar.xz"),
    artifact("/packed", options('archive = "tar.bz2"')),
    artifact("/names.zip"),
    artifact("/one.gz", to("local/one"), 'mode = "file"'),
    artifact("/plain.txt", to("${NOMAD_SECRETS_DIR}")),
    artifact("/app.tar.gz//*", to("local/app")),
    artifact("/app.tar.gz", to("local/raw"), options("archive = false"))
  )
  local echo = "get Basic " .. crypto.to_base64("ann:se/same") .. " a=1"
  test.equal(lines, { "plain", "plain", echo, "xz", "bz2", "zip", "one", "plain", "hello", "app.tar.gz" })
  expect_failures(agent, {
    sum = {
      artifact("/plain.txt", options(('checksum = "sha1:%s"'):format(("0"):rep(40)))),
      "checksums did not match",
    },
    missing = { artifact("/nothing?token=secret"), '/nothing": bad response code: 404' },
    climb = { artifact("/climb.tgz"), 'has ".." in its path' },
  })
end)

test.case("an artifact is fetched once, has no setuid bit, and can be given to the task's user", function()
  cluster.only_drover()
  local directory = serve(test.directory())
  local agent = cluster.dev()
  shell("touch own; chmod 666 own", agent.directory)
  local lines = output_of(
    agent,
    "own",
    "cd local; stat -c '%U %a' app-1.0/bin/hello mine/app-1.0/bin plain.txt; app-1.0/hi; cat echo",
    artifact("/app.tar.gz"),
    artifact("/app.tar.gz", to("local/mine"), "chown = true"),
    artifact(("/plain.txt?checksum=file:%s/SUMS"):format(WEB)),
    artifact(
      "/moved?to=http://127.0.0.2:8000/echo",
      options('filename = "echo"'),
      block("headers", 'Authorization = "x"')
    ),
    'user = "daemon"'
  )
  test.equal(lines, { "root 755", "daemon 755", "root 644", "hello", "None None " })

  assert(fs.write(directory .. "/once", "once\n"))
  local script = ("cat local/once >>$DIR/runs; rm -f %s/once; exec sleep 600"):format(directory)
  agent:run(job("web", group("g", task("t", script, artifact("/once")))))
  local alloc = agent:wait_allocs("web", "running")[1]
  test.wait_for("the first run", function()
    return not fs.stat(directory .. "/once")
  end)
  agent:cli({ "alloc", "restart", alloc.ID })
  test.wait_for("the second run", function()
    return agent:lines("runs")[2] == "once"
  end)
end)

test.case("limits hold, and nothing leaves the allocation", function()
  cluster.only_drover()
  local directory = serve(test.directory())
  assert(fs.chmod(directory, tonumber("777", 8)))
  local limits = block(
    "artifact",
    'http_max_size = "100KB"',
    'decompression_size_limit = "1MB"',
    "decompression_file_count_limit = 10",
    'gcs_timeout = "300ms"',
    'set_environment_variables = "STORAGE_EMULATOR_HOST,GOOGLE_OAUTH_ACCESS_TOKEN"'
  )
  local agent = cluster.dev({
    config = block("client", limits),
    env = { STORAGE_EMULATOR_HOST = WEB .. "/stall", GOOGLE_OAUTH_ACCESS_TOKEN = "sesame" },
  })
  expect_failures(agent, {
    large = { artifact("/large"), "larger than the limit of 100000 bytes" },
    bomb = { artifact("/bomb.tgz"), "limit of 1000000 bytes" },
    many = { artifact("/many.tgz"), "limit of 10 files" },
    slow = {
      artifact("gcs::https://www.googleapis.com/storage/v1/bucket/key"),
      "longer than the limit of 300ms",
    },
    loop = { artifact("/moved"), "more than 10 times" },
    broken = { artifact("/broken.tgz"), "cannot unpack it" },
    absolute = { artifact("/absolute.tgz"), "may lead out" },
    chain = { artifact("/chain.tgz"), "may lead out" },
    through = { artifact("/through.tgz"), "through symlink" },
    hard = { artifact("/hard.tgz"), 'has ".." in its path' },
    name = { artifact("/plain.txt", options('filename = "../escaped"')), "cannot be called" },
    place = {
      artifact("/plain.txt", to("${UP}/escaped")) .. 'env { UP = "../.." }',
      "outside the allocation",
    },
    file = { artifact("file://" .. directory), 'not supported for scheme "file"' },
    words = { artifact("just words"), "not a URL" },
    refused = { artifact("http://127.0.0.1:8001/x"), "refused" },
  })
  local first =
    task("first", "ln -s " .. directory .. " ../alloc/link", block("lifecycle", 'hook = "prestart"'))
  local second = task("t", "true", artifact("/plain.txt", to("${NOMAD_ALLOC_DIR}/link")))
  agent:run(job("planted", 'type = "batch"', group("g", ONCE, first, second)))
  assert(
    tables.find(
      agent:wait_allocs("planted", "failed")[1].TaskStates.t.Events,
      "Type",
      "Failed Artifact Download"
    )
  )
  test.equal(fs.list(directory), {})
  test.equal(shell("find . -name escaped -o -name '.staging*'", agent.directory), "")
end)

test.case("git, HTTPS, S3 and GCS", function()
  cluster.only_drover("the stand-ins know only the requests that drover makes")
  local directory = serve(test.directory())
  shell(
    [[
    git init -q -b main work; cd work; mkdir sub
    commit() { echo $1 >sub/f; git add .; git -c user.name=t -c user.email=t@example.com commit -qm $1; }
    commit old; git tag v1; commit new
    cd ..; git clone -q --bare work repo.git; git -C repo.git update-server-info
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
      -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert
  ]],
    directory
  )
  serve(directory, "8443", directory .. "/cert", directory .. "/key")
  assert(
    fs.write(
      directory .. "/aws",
      "[ann]\naws_access_key_id = ann\naws_secret_access_key = sesame\n",
      tonumber("644", 8)
    )
  )
  local agent = cluster.dev({
    config = 'client { artifact { set_environment_variables = "STORAGE_EMULATOR_HOST,GOOGLE_OAUTH_ACCESS_TOKEN,AWS_SHARED_CREDENTIALS_FILE" } }',
    env = {
      AWS_SHARED_CREDENTIALS_FILE = directory .. "/aws",
      SSL_CERT_FILE = directory .. "/cert",
      STORAGE_EMULATOR_HOST = WEB,
      GOOGLE_OAUTH_ACCESS_TOKEN = "sesame",
    },
  })
  assert(fs.chmod(agent.directory, tonumber("700", 8)))
  local repository, s3 = "git::" .. WEB .. "/repo.git", "s3::" .. WEB .. "/bucket/"
  local gcs = "gcs::https://www.googleapis.com/storage/v1/bucket/"
  local function key(secret)
    return options('aws_access_key_id = "ann"', ("aws_access_key_secret = %q"):format(secret))
  end
  local lines = output_of(
    agent,
    "all",
    "cd local; cat repo/sub/f v1/f plain.txt one s3/one* s3/a* s3/deep/c gcs/one* gcs/a* gcs/deep/c",
    artifact(repository, to("local/repo")),
    artifact(repository .. "//sub?ref=v1", to("local/v1")),
    artifact("https://127.0.0.1:8443/plain.txt"),
    artifact("https://127.0.0.2:8443/one.gz", "insecure = true"),
    artifact(s3 .. "one file.txt", to("local/s3"), key("sesame")),
    artifact(s3 .. "site", to("local/s3"), options('aws_profile = "ann"')),
    artifact(gcs .. "one%20file.txt", to("local/gcs")),
    artifact(gcs .. "site", to("local/gcs"), 'mode = "dir"')
  )
  test.equal(
    lines,
    { "new", "old", "plain", "one", "object", "first", "second", "object", "first", "second" }
  )
  expect_failures(agent, {
    ref = { artifact(repository .. "?ref=nothing"), "git failed" },
    certificate = { artifact("https://127.0.0.2:8443/plain.txt"), "certificate" },
    profile = { artifact(s3 .. "site", options('aws_profile = "nobody"')), 'profile "nobody"' },
    secret = { artifact(s3 .. "site", key("wrong")), "403" },
    absent = { artifact(gcs .. "absent"), "404" },
  })
end)

test.case("NO_PROXY names hosts, domains and networks that are reached directly", function()
  local script =
    [[for _, address in ipairs(arg) do io.write(require("client.artifacts.proxy").find("http", address) and "p" or "-") end]]
  local path = test.directory() .. "/ask.lua"
  assert(fs.write(path, script))
  local asked =
    "a.test:80 x.a.test:80 xa.test:80 b.test:80 x.b.test:80 c.test:80 c.test:81 10.1.2.3:80 11.1.2.3:80 [::1]:80"
  local variables = "HTTP_PROXY=proxy.test NO_PROXY='a.test, .b.test,c.test:81,10.0.0.0/8'"
  test.equal(shell(("set -f; %s %s lua %s %s"):format(variables, cluster.DROVER, path, asked)), "--pp-p--p-")
end)

test.case("downloads go through the proxy that the agent's variables name", function()
  local directory = serve(test.directory())
  shell(
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout key -out cert",
    directory
  )
  serve(directory, "8443", directory .. "/cert", directory .. "/key")
  local proxy = "http://ann:sesame@127.0.0.1:8000"
  local agent = cluster.dev({
    config = 'client { artifact { set_environment_variables = "HTTP_PROXY,https_proxy,NO_PROXY" } }',
    env = { HTTP_PROXY = proxy, https_proxy = proxy, NO_PROXY = "other.test" },
  })
  -- Only the proxy knows this name.
  local secure = "https://files.test:8443/one.gz"
  test.equal(
    output_of(
      agent,
      "both",
      "cat local/*",
      artifact("http://files.test/plain.txt"),
      artifact(secure, "insecure = true", to("local/one"), 'mode = "file"')
    ),
    { "one", "plain" }
  )
  expect_failures(agent, {
    certificate = { artifact(secure), "certificate" },
  })
end)

return test.run()
