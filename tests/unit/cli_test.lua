local files = require("util.files")
local flags = require("cmd.lib.flags")
local format = require("cmd.lib.format")
local fs = require("core.fs")
local process = require("process")
local test = require("tests.lib.test")

local SECOND = 1000000000
local COMMAND = {
  usage = "<job> [<group>]",
  flags = {
    "verbose",
    { "check-index", "uint", "" },
    { "var", "list", "" },
    { "wait", "duration", "" },
    { "diff", "bool", "", default = true },
  },
}

local function parse(...)
  return flags.parse(COMMAND, { ... })
end

--- Runs the binary in a folder, with an address at which no agent can be.
local function drover(folder, args, stdin)
  local env = { DROVER_ADDR = "unix://" .. folder .. "/no-agent" }
  return process.run(
    { fs.realpath("/proc/self/exe"), table.unpack(args) },
    { cwd = folder, env = env, stdin = stdin }
  )
end

test.case("flags are read as Go reads them", function()
  local options, args =
    parse("-verbose", "--check-index", "7", "-var=a=1", "-var", "-b", "-diff=0", "-wait=2s", "web", "-x")
  test.equal(
    options,
    { verbose = true, check_index = 7, var = { "a=1", "-b" }, diff = false, wait = 2 * SECOND }
  )
  test.equal(args, { "web", "-x" })
  test.equal({ parse("--", "-odd") }, { { var = {}, diff = true }, { "-odd" } })
  test.equal(select(2, parse("-")), { "-" })
end)

test.case("a bad flag or count of arguments is explained", function()
  test.fails('not defined: -verbos. Did you mean "verbose"?', parse("-verbos", "web"))
  test.fails("needs an argument: -var", parse("-var"))
  test.fails('invalid value "-1" for flag -check-index', parse("-check-index=-1", "web"))
  test.fails("whole number", parse("-check-index=99999999999999999999", "web"))
  test.fails("true or false", parse("-diff=no", "web"))
  test.equal(parse("-ca-cert=ca.pem", "web").ca_cert, "ca.pem")
  test.fails("takes these arguments: <job> [<group>]", parse())
  test.fails("-verbose go before the arguments", parse("web", "front", "-verbose"))
end)

test.case("columns line up, whatever the cells hold", function()
  local rows = { { "ID", "Up", "Note" }, { "wéb", false, "" }, { format.bold("a"), 12, "x\ny" } }
  test.equal(
    format.printable(format.columns(rows)),
    "ID   Up     Note\nwéb  false  <none>\na    12     x\\ny"
  )
  test.equal(format.pairs({ { "ID", "a" }, { "Status", "" } }), "ID     = a\nStatus = <none>")
end)

test.case("only drover's own colours reach the terminal", function()
  local text = format.bold("a\27[2J\u{9b}1m\r\7") .. "\tb\r\n"
  test.equal(format.printable(text, true), "\27[1ma\\x1b[2J\\x9b1m\\x0d\\x07\27[0m\tb\n")
  test.equal(format.printable(format.paint("red", "a")), "a")
end)

test.case("times and sizes are short", function()
  local now = 1800000000 * SECOND
  test.equal(format.ago(now - 3725 * SECOND, now), "1h2m ago")
  test.equal(format.ago(now + 59 * SECOND, now), "59s from now")
  test.equal({ format.ago(now, now), format.ago(0, now), format.time(0) }, { "0s ago", "", "" })
  test.equal(
    { format.bytes(5), format.bytes(1536), format.bytes(300 << 20) },
    { "5 B", "1.5 KiB", "300 MiB" }
  )
end)

test.case("every command has help, and is in a list", function()
  local help, catalog = require("cmd.lib.help"), require("cmd.lib.catalog")
  local commands = catalog.all()
  for name, command in pairs(commands) do
    test.contains(help.command(name, command), "Usage: drover " .. name)
    test.contains(help.group(name:match("^(.*) ") or ""), command.summary)
    for _, flag in ipairs(flags.of(command)) do
      assert(flag.refused or flag[3] ~= "", name .. " does not explain -" .. flag[1])
    end
  end
  for alias, name in pairs(catalog.aliases) do
    assert(commands[name], alias)
  end
end)

test.case("mistakes have Nomad's exit statuses", function()
  local folder = test.directory()
  for words, status in pairs({
    [""] = 127,
    nope = 127,
    ["lib format"] = 127,
    job = 1,
    ["job file"] = 1,
    ["job -h"] = 0,
    ["job run -help"] = 0,
    ["job run missing.hcl"] = 1,
    ["job plan missing.hcl"] = 255,
    ["job status"] = 1,
    ["-version"] = 0,
  }) do
    local args = {}
    for word in words:gmatch("%S+") do
      args[#args + 1] = word
    end
    local result = drover(folder, args)
    test.equal(result.code, status, words)
    test.equal(result.stderr:find("traceback"), nil, words)
  end
end)

test.case("the example job is valid without warnings, and overwrites nothing", function()
  local folder = test.directory()
  test.equal(drover(folder, { "init" }).stdout, "Example job file written to example.nomad.hcl\n")
  test.contains(drover(folder, { "init" }).stderr, "already exists")
  drover(folder, { "init", "-short", "short.hcl" })
  test.equal(files.read(folder .. "/short.hcl"):find("#"), nil)
  test.equal(
    drover(folder, { "run", "-output", "short.hcl" }).stdout,
    drover(folder, { "run", "-output", "example.nomad.hcl" }).stdout
  )
  test.equal(
    drover(folder, { "validate", "short.hcl" }).stdout,
    "No agent answered, so the job was checked with the built-in rules only.\n\nJob validation successful\n"
  )
end)

test.case("a script gets its arguments and the SDK, and sets the exit status", function()
  local script = "print(..., arg[2], client.namespace) return 3"
  local result = drover(test.directory(), { "lua", "-namespace=ops", "-", "a", "-b" }, script)
  test.equal({ result.code, result.stdout }, { 3, "a\t-b\tops\n" })
end)

return test.run()
