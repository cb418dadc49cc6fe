-- How the web interface is served, and how commands point to it. No browser is needed.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local process = require("process")
local test = require("tests.lib.test")

local block = cluster.block
local GZIP = { ["Accept-Encoding"] = "br, gzip" }

test.case(
  "every address under /ui is the page, with a strict policy; files come compressed and tagged",
  function()
    cluster.only_drover("the web interface is drover's own")
    local agent = cluster.server({ acl = true })
    agent.token = nil
    for _, path in ipairs({ "/", "/ui" }) do
      local response = agent:http("GET", path .. "?ott=1")
      test.equal({ response.status, response.headers.location }, { 307, "/ui/?ott=1" })
    end
    for _, path in ipairs({ "/ui/", "/ui/jobs/a%2Fb.js@default/versions", "/ui/variables/var/a/b?x=%zz" }) do
      local page = agent:http("GET", path)
      test.equal(page.body, files.read("cmd/web/index.html"))
      test.equal(page.headers["content-type"], "text/html; charset=utf-8")
      test.equal(
        { page.headers["x-content-type-options"], page.headers["referrer-policy"] },
        { "nosniff", "no-referrer" }
      )
      test.equal(
        page.headers["content-security-policy"],
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
          .. "connect-src 'self'; form-action 'none'; frame-ancestors 'none'; base-uri 'none'"
      )
    end

    local path, source = "/ui/assets/lib/view.js", files.read("cmd/web/lib/view.js")
    local packed = agent:http("GET", path, nil, GZIP)
    test.equal(packed.headers["content-encoding"], "gzip")
    test.equal(assert(process.run({ "gzip", "-d" }, { stdin = packed.body })).stdout, source)
    test.equal(agent:http("GET", path, nil, { ["Accept-Encoding"] = "gzip;q=0" }).body, source)
    test.equal(agent:http("GET", path, nil, { ["If-None-Match"] = packed.headers.etag }).status, 304)
    test.equal(
      agent:http("GET", "/ui/assets/main.js", nil, { ["If-None-Match"] = packed.headers.etag }).status,
      200
    )
    for _, missing in ipairs({ "none.js", "../ui.lua", "../web/main.js", "jsconfig.json", "lib", "" }) do
      test.equal(agent:http("GET", "/ui/assets/" .. missing).status, 404, missing)
    end
    test.equal({ agent:http("PUT", "/ui/").status, agent:http("GET", "/uix").status }, { 405, 404 })
  end
)

test.case("the ui block sets the policy, and can switch off hints or everything", function()
  cluster.only_drover("the web interface is drover's own")
  local policy = block("content_security_policy", 'frame_ancestors = ["https://wiki.example"]')
  local agent = cluster.server({ config = block("ui", "show_cli_hints = false", policy) })
  local function hint(choice)
    local env = { NOMAD_CLI_SHOW_HINTS = choice }
    return agent:cli({ "job", "status" }, { env = env, program = cluster.DROVER }).stderr
  end
  local header = agent:http("GET", "/ui/").headers["content-security-policy"]
  test.contains(header, "script-src 'self';")
  test.contains(header, "frame-ancestors https://wiki.example;")
  test.equal(hint(false), "")
  test.contains(hint("true"), "/ui/jobs")

  local bare = cluster.server({ config = block("ui", "enabled = false") })
  for _, path in ipairs({ "/", "/ui/", "/ui/assets/main.js", "/ui/settings.json" }) do
    test.equal(bare:http("GET", path).status, 404, path)
  end
  agent = bare
  test.equal({ hint("true"), bare:get("/v1/agent/self").config.UI.Enabled }, { "", false })
end)

test.case("commands point to pages, and a task's files and logs are never active content", function()
  local agent = cluster.dev()
  local html = "<!doctype html><script>alert(1)</script>"
  local script = ("echo '%s' | tee local/a.html local/a.svg; exec sleep 600"):format(html)
  agent:run(cluster.job("web", cluster.group("g", cluster.task("t", script))))
  local alloc = agent:wait_allocs("web", "running")[1]
  local function link(command)
    local words = {}
    for word in command:gmatch("%S+") do
      words[#words + 1] = word
    end
    return agent:cli(words, { env = { NOMAD_CLI_SHOW_HINTS = false } }).stderr:match("UI: http://[^/]+(%S+)")
  end
  for command, path in pairs({
    ["job status"] = "/ui/jobs",
    ["status web"] = "/ui/jobs/web@default",
    ["alloc status -short " .. alloc.ID] = "/ui/allocations/" .. alloc.ID,
    ["eval status " .. alloc.EvalID] = "/ui/evaluations?currentEval=" .. alloc.EvalID,
    ["node status"] = "/ui/clients",
    ["server members"] = "/ui/servers",
    ["var put a/b x=1"] = "/ui/variables/var/a/b@default",
    ["job status -json web"] = false,
    ["node status -quiet"] = false,
  }) do
    test.equal(link(command) or false, path, command)
  end
  if cluster.subject ~= "drover" then
    return -- Nomad guesses a file's type from its content
  end

  local env = { BROWSER = agent:write("browser", '#!/bin/sh\necho "$1" >opened\n') }
  assert(require("core.fs").chmod(env.BROWSER, tonumber("755", 8)))
  agent:cli({ "job", "status", "-ui", "web" }, { env = env, program = cluster.DROVER })
  test.wait_for("the browser", function()
    return agent:lines("opened")[1] == agent.address .. "/ui/jobs/web@default"
  end)

  for _, route in ipairs({
    "cat/ID?path=t/local/a.html",
    "cat/ID?path=t/local/a.svg",
    "readat/ID?path=t/local/a.html&offset=0&limit=99",
    "logs/ID?task=t&type=stdout&plain=true",
  }) do
    local response = test.wait_for(route, function()
      local got = agent:http("GET", "/v1/client/fs/" .. route:gsub("ID", alloc.ID))
      return got.body == html .. "\n" and got
    end)
    test.equal(response.headers["content-type"], "text/plain; charset=utf-8", route)
    test.equal(response.headers["x-content-type-options"], "nosniff", route)
  end
  local framed = agent:http("GET", ("/v1/client/fs/logs/%s?task=t&type=stdout"):format(alloc.ID))
  test.equal(framed.headers["content-type"], "application/json")
  test.equal(json.decode(framed.body).Data, require("core.crypto").to_base64(html .. "\n"))
end)

return test.run()
