--- Commands inside tasks: pipes, terminals and actions, through every kind of agent.
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local json = require("json")
local test = require("tests.lib.test")

local block = cluster.block
local GREET =
  block('action "greet"', 'command = "/bin/sh"', 'args = ["-c", "read who; echo hello $who; exit 3"]')
local WEB = cluster.job("web", cluster.group("g", cluster.task("t", nil, block("env", 'WHO = "me"'), GREET)))

for _, kinds in ipairs({ {}, { "drover", "nomad" }, { "nomad", "drover" } }) do
  local name = kinds[1] and (", with %s's server and %s's client"):format(kinds[1], kinds[2]) or ""
  test.case("input, output and the exit code pass through a server" .. name, function()
    if kinds[1] then
      cluster.only_drover("it names both programs")
    end
    local server = cluster.server({ program = kinds[1] })
    cluster.client(server, { program = kinds[2] })
    server:run(WEB)
    local id = server:wait_allocs("web", "running")[1].ID
    local function exec(script, options)
      return server:cli({ "alloc", "exec", id:sub(1, 8), "/bin/sh", "-c", script }, options)
    end
    local result = exec("tr a-z A-Z; echo $WHO >&2; ls -d local; exit 42", { stdin = "shout\n", code = 42 })
    test.equal({ result.stdout, result.stderr }, { "SHOUT\nlocal\n", "me\n" })
    local large = ("\0\255 line\n"):rep(150000)
    test.equal(
      exec("sha256sum", { stdin = large }).stdout:match("%x+"),
      crypto.hex(crypto.digest("sha256", large))
    )
    test.equal(#exec("head -c 1000000 /dev/zero").stdout, 1000000)
    local action = { "action", "-job", "web", "-group", "g", "-task", "t", "greet" }
    test.equal(server:cli(action, { stdin = "ann\n", code = 3 }).stdout, "hello ann\n")
    test.contains(
      server:cli({ "alloc", "exec", id, "/no/such/program" }, { code = 1 }).stderr,
      "/no/such/program"
    )
  end)
end

local function open(agent, script)
  local id = agent:wait_allocs("web", "running")[1].ID
  local request = { AllocID = id, Task = "t", Tty = true, Command = json.encode({ "/bin/sh", "-c", script }) }
  return assert(agent.client.Allocations.Exec(request))
end

local function read_until(socket, pattern)
  local text = ""
  while not text:find(pattern) do
    text = text .. crypto.from_base64((json.decode(assert(socket:receive())).stdout or {}).data or "")
  end
  return text:match(pattern)
end

test.case("a terminal has the size that it is given, and passes on an interrupt", function()
  local agent = cluster.dev()
  agent:run(WEB)
  local socket <close> =
    open(agent, "trap 'echo caught; exit' INT; read line; stty size; while :; do sleep 1; done")
  socket:send('{"tty_size":{"height":33,"width":101}}')
  socket:send(json.encode({ stdin = { data = crypto.to_base64("go\n") } }))
  test.equal(read_until(socket, "(%d+ %d+)\r"), "33 101")
  socket:send(json.encode({ stdin = { data = crypto.to_base64("\3") } }))
  read_until(socket, "caught")
end)

test.case("a command ends with its caller, and bad callers are refused", function()
  cluster.only_drover()
  local agent = cluster.dev()
  agent:run(WEB)
  local pid
  do
    local socket <close> = open(agent, "trap '' HUP; echo pid $$.; exec sleep 600")
    pid = read_until(socket, "pid (%d+)%.")
    socket:send("not JSON")
    test.contains(select(2, socket:receive()), "line 1")
  end
  test.wait_for("the command to end", function()
    return not cluster.is_running(pid)
  end)
  local path = ("/v1/client/allocation/%s/exec?task=t&command=%%5B%%22true%%22%%5D"):format(
    agent:allocs("web")[1].ID
  )
  test.equal(agent:http("GET", path).status, 400)
  local offer = require("net.http.websocket").offer()
  offer.Origin = "http://elsewhere.example"
  test.equal(agent:http("GET", path, nil, offer).status, 403)

  local strict = cluster.dev({ config = block("client", "disable_remote_exec = true") })
  strict:run(WEB)
  test.contains(
    strict:cli({ "exec", strict:wait_allocs("web", "running")[1].ID, "true" }, { code = 1 }).stderr,
    "disable_remote_exec"
  )
end)

return test.run()
