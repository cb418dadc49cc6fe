--- What the tests of cluster scripts share.
local json = require("json")
local test = require("tests.lib.test")

local scripts = {}

local PORT = 8300

--- The mistakes that a sandbox must contain: code for the body of any hook, its kind, and what the failure says.
scripts.MISTAKES = {
  { "while true do end", "time", "of processor time, at" },
  { 'local t = {} for i = 1, 1e9 do t[i] = ("x"):rep(1024):rep(1024) end', "memory", "MiB of memory" },
  { 'local _ = ("a"):rep(60):find(("a*"):rep(30) .. "b")', "time", "such as a pattern match" },
  { 'error("oops")', "error", "oops" },
  { 'return { place = "all" }', "result", "malformed result" },
}

--- A script's source, from the text of its further fields and of its hooks.
function scripts.text(name, fields, hooks)
  return ('return {\nname = "%s", api = 1, %s\nhooks = {\n%s\n} }\n'):format(name, fields, hooks)
end

function scripts.says(agent, args, text, options)
  local result = agent:cli(args, options)
  test.contains(result.stdout .. result.stderr, text)
end

--- Returns what the command printed.
function scripts.apply(agent, source, ...)
  local args = { "script", "apply", ... }
  args[#args + 1] = "-"
  return agent:cli(args, { stdin = source }).stdout
end

function scripts.logged(agent, name, text)
  test.wait_for("the log of " .. name, function()
    scripts.says(agent, { "script", "logs", name }, text)
    return true
  end)
end

--- Waits for a job's latest deployment.
function scripts.deployment(agent, job)
  return test.wait_for("a deployment", function()
    local deployment = agent:get(("/v1/job/%s/deployment"):format(job))
    return deployment.JobVersion == agent:get("/v1/job/" .. job).Version and deployment
  end)
end

--- The first events of the topic Script.
function scripts.events(agent, count)
  local response <close> =
    assert(agent.client:open("GET", "/v1/event/stream", { topic = "Script", index = 1 }))
  local events, rest = {}, ""
  while #events < count do
    rest = (rest .. assert(response:read())):gsub("([^\n]*)\n", function(line)
      require("util.tables").extend(events, json.decode(line).Events)
      return ""
    end)
  end
  return events
end

--- An HTTP server on loopback, which keeps its `requests` and sends its `answer`.
function scripts.service()
  local service = { requests = {}, answer = "" }
  local listener = assert(require("net.http.server").listen("127.0.0.1", PORT, function(exchange)
    table.insert(service.requests, { target = exchange.target, body = exchange.body })
    exchange:respond(200, "", service.answer)
  end))
  test.cleanup(function()
    listener:close()
  end)
  service.origin = "http://127.0.0.1:" .. PORT
  return service
end

return scripts
