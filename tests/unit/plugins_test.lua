--- Plugins that are malformed or misbehave, on a client that is only a node.
local fs = require("core.fs")
local plugins = require("plugins")
local test = require("tests.lib.test")

--- Returns the problem of the start, or else that of the first fingerprint; and the node.
local function start(source, block)
  local directory = test.directory()
  assert(fs.write(directory .. "/p.lua", source))
  local off = { Name = "nomad-device-nvidia", Config = { enabled = false } }
  local client = {
    node = { Attributes = { ["cpu.arch"] = "amd64" }, NodeResources = {} },
    drivers = {},
    settings = {
      agent = { PluginDir = directory },
      plugins = { off, block },
      allows = function()
        return true
      end,
    },
  }
  return plugins.start(client) or client.plugins[1] and client.plugins[1].problem, client.node, client
end

local function plugin(kind, body, more)
  local reserve = kind == "device" and "reserve = print," or kind == "driver" and "command = print," or ""
  return ("return { name = 'p', api = 1, kind = %q, hooks = { %s fingerprint = function(ctx) %s end }, %s }"):format(
    kind,
    reserve,
    body,
    more or ""
  )
end

test.case("a malformed plugin stops the agent, with the place and the cause", function()
  for message, source in pairs({
    ["p.lua:1: unexpected symbol"] = "return {{ = }}",
    ["p.lua:1: boom"] = "error('boom')",
    ["computed for too long"] = "while true do end",
    ["a plugin must be a table"] = "",
    ["it needs `api = 1`, and has 2"] = plugin("device", "", "api = 2"),
    ["its kind must be one of device, driver, fingerprinter"] = plugin("gadget", ""),
    ['hooks cannot have "fingerprnt". Did you mean "fingerprint"?'] = plugin(
      "device",
      "",
      "hooks = { fingerprnt = print }"
    ),
    ['the name "docker" is taken'] = plugin("driver", "", "name = 'docker'"),
    ["either the hook command, or start, wait and stop"] = plugin("driver", "", "hooks = { start = print }"),
    ["config.n: the default is no integer"] = plugin(
      "device",
      "",
      "config = { n = { type = 'integer', default = 'x' } }"
    ),
    ['"url" is required'] = plugin("device", "", "config = { url = { type = 'string', required = true } }"),
  }) do
    test.contains(start(source), message)
  end
  test.contains(
    start(plugin("device", ""), { Name = "p", Config = { colour = 1 } }),
    'no setting named "colour"'
  )
  test.contains(
    start(plugin("device", ""), { Name = "p", Args = { "-v" } }),
    "args are for Nomad's plugin binaries"
  )
  test.equal(start(plugin("device", "error('ran')"), { Name = "p", Config = { enabled = false } }), nil)
end)

test.case("a fingerprint that fails, spins or gives nonsense adds nothing to the node", function()
  local card = "{ id = '0', vendor = 'v', type = 't', model = 'm' }"
  for message, source in pairs({
    ["p.lua:1: boom"] = plugin("fingerprinter", "error('boom')"),
    ["no luck"] = plugin("fingerprinter", "return nil, 'no luck'"),
    ["p.lua:1: it computed for too long"] = plugin("fingerprinter", "while true do end"),
    ["it computed for too long"] = plugin(
      "fingerprinter",
      "while true do pcall(function() while true do end end) end"
    ),
    ['"cpu.arch" is not this plugin\'s to set'] = plugin(
      "fingerprinter",
      "return { a = 1, ['cpu.arch'] = 'x' }"
    ),
    ['the attribute "a" is a table'] = plugin("fingerprinter", "return { a = {} }"),
    ["devices: expected a list, got null"] = plugin("device", "return drover.json.null"),
    ["a device needs a plain text as its id"] = plugin(
      "device",
      [=[return drover.json.decode('[{"id":null}]')]=]
    ),
    ["devices: expected a list, got nil"] = plugin("device", ""),
    ["a device needs a plain text as its vendor"] = plugin("device", "return { { id = '0' } }"),
    ['the ID "0" is given twice'] = plugin("device", ("return { %s, %s }"):format(card, card)),
  }) do
    local problem, node = start(source)
    test.contains(problem, message)
    test.equal(node, { Attributes = { ["cpu.arch"] = "amd64" }, NodeResources = {} }, message)
  end
  local _, node = start(plugin("driver", "return nil, 'no daemon'"))
  test.equal({ node.Drivers.p.Healthy, node.Drivers.p.HealthDescription }, { false, "no daemon" })
  test.equal(node.Attributes["driver.p"], nil)
end)

local STUBBORN = [[
local heard, failed = {}, false
local function hear(_, signal) heard[#heard + 1] = signal end
return { name = "p", api = 1, kind = "driver", hooks = {
  start = function(task) return task.name == "t" and { id = 7 } or { print } end,
  signal = hear,
  stop = hear,
  wait = function(state)
    if not failed then failed = true error("a passing failure") end
    drover.wait_for(function() return heard[3] end, { interval = "1ms" })
    return table.concat(heard, " ") == "SIGHUP SIGTERM SIGKILL" and state.id or 99
  end,
} }]]

test.case("a remote task is signalled, killed after its grace, and found again", function()
  local driver, signals = select(3, start(STUBBORN)).drivers.p.instance, require("core.sys").signals
  local run = { record = test.directory() .. "/run", alloc = {}, task = { Name = "t" }, config = {} }
  test.equal(driver:recover(run.record), nil)
  assert(driver:start(run))
  local handle = driver:recover(run.record)
  handle:signal(signals.SIGHUP)
  handle:stop(signals.SIGTERM, 1000000)
  test.equal({ handle.over, handle:wait().code }, { false, 7 })
  handle = driver:recover(run.record)
  test.equal({ handle.over, handle:wait().code }, { true, 7 })

  run.task.Name = "with a state that JSON cannot hold"
  test.fails("cannot save what the plugin's start gave", driver:start(run))
  test.contains(driver:recover(run.record):wait().message, "ended while the plugin started")
end)

return test.run()
