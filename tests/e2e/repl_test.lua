--- The REPL and the shell's completion, through a pseudo-terminal.
local Reader = require("tests.lib.reader")
local Terminal = require("tests.lib.terminal")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local tables = require("util.tables")
local test = require("tests.lib.test")

local UP, LEFT, CTRL_A, CTRL_C, CTRL_D, CTRL_R, CTRL_U, CTRL_W =
  "\27[A", "\27[D", "\1", "\3", "\4", "\18", "\21", "\23"
local READY = "\27[?2004h"

--- With no agent given, the address is one at which none can be.
local function environment(home, agent, more)
  return tables.merge({
    HOME = home,
    XDG_STATE_HOME = false,
    XDG_CONFIG_HOME = false,
    NO_COLOR = "1",
    TERM = "xterm",
    DROVER_ADDR = agent and agent.address or "unix://" .. home .. "/no-agent",
  }, more)
end

local function repl(env, columns)
  local terminal = Terminal.open({ cluster.DROVER, "repl" }, env, columns)
  terminal:expect(READY)
  return terminal
end

--- Types an entry, and returns what it printed.
local function enter(terminal, keys)
  terminal:type(keys .. "\r")
  terminal:expect("\27[?2004l")
  return (terminal:expect(READY):sub(1, -#READY - 1):gsub("\r", ""):gsub("\n$", ""))
end

local function wait_for_screen(terminal, lines, column)
  test.wait_for("the screen", function()
    local rows, _, at = terminal:screen()
    test.equal({ table.unpack(rows, #rows - #lines + 1) }, lines)
    return not column or at == column
  end)
end

test.case("edits lines, continues unfinished ones, and remembers them", function()
  local home = test.directory()
  local terminal = repl(environment(home), 30)
  test.equal(enter(terminal, "1 + 3" .. LEFT .. "2" .. CTRL_A .. "10"), "124")
  test.equal(enter(terminal, "nonsense" .. CTRL_U .. "'é日x\127' .. wrong" .. CTRL_W .. "_"), '"é日124"')
  test.equal(enter(terminal, "local function twice(n)\rreturn 2 * n\rend"), "")
  test.equal(enter(terminal, "twice(\r21)"), "42")
  test.equal(enter(terminal, "\27[200~a = {\r\t1 }\rreturn a\27[201~"), "{ 1 }")
  test.equal(enter(terminal, " secret = 'hunter2'"), "")
  test.contains(enter(terminal, "1 +* 2"), "unexpected symbol")
  test.contains(enter(terminal, "client.Job.List()"), "no-agent")

  terminal:type("'abcdefghijklmnopqrstuvwxyz'" .. LEFT:rep(10))
  wait_for_screen(terminal, { "drover> 'abcdefghijklmnopqrst", "uvwxyz'" }, 27)
  terminal:type(CTRL_C .. "if x then\r")
  wait_for_screen(terminal, { "uvwxyz'^C", "drover> if x then", "   ...> " })
  terminal:type(CTRL_C .. CTRL_D)
  test.equal(terminal.child:wait(), 0)

  local path = home .. "/.local/state/drover/history"
  test.equal(fs.stat(path).mode & 63, 0)
  test.equal(files.read(path):find("hunter2"), nil)
  terminal = repl(environment(home))
  test.equal(enter(terminal, "function" .. CTRL_R), "")
  test.equal(enter(terminal, UP:rep(5)), "42")
end)

test.case("explores a cluster, with the user's token and no more", function()
  local agent, home = cluster.dev({ acl = true }), test.directory()
  for _, name in ipairs({ "web-front", "web-back", "cache_$(date)" }) do
    agent:run(cluster.job(name, cluster.group("g", "count = 0", cluster.task("t"))))
  end
  local token = agent:grant('namespace "default" { policy = "read" }\nnode { policy = "read" }')
  local terminal = repl(environment(home, agent, { DROVER_TOKEN = token }))

  local listed = enter(terminal, "cli\t.Jo\t.Li\t { Pre\t'web' }")
  assert(
    listed:find("^ID +Name +Namespace +Type +NodePool +Status\nweb%-back +web%-back +default +service"),
    listed
  )
  test.equal(enter(terminal, "_[2].Na\ts\t"), '"default"')
  terminal:type("client.Job.GetJob { JobI\t'w\t\t")
  wait_for_screen(terminal, { "web-back'   web-front'", "drover> client.Job.GetJob { JobID = 'web-" })
  test.equal(enter(terminal, "f\t }.Name"), '"web-front"')
  test.equal(enter(terminal, '"agen\t'), ("%q"):format(agent.name))
  test.equal(enter(terminal, "#client.Node.List:al\t()"), "1")

  test.contains(enter(terminal, "help(client.Job.GetJob)"), "Route: GET /v1/job/{JobID}")
  test.contains(enter(terminal, "help(drover.parallel)"), "Default: 16.")
  test.contains(enter(terminal, "help(client.Job.GetJob { JobID = 'web-back' })"), "TaskGroups")
  test.contains(enter(terminal, "client.Job.Deregister { JobID = 'web-back' }"), "403")
  test.equal(enter(terminal, "client, drover.inspect(client.Job)"):find(token, 1, true), nil)

  -- Ctrl-C ends a query, a loop, and either of them under pcall; the variables stay.
  for _, endless in ipairs({
    "for _ in client.Job.List:watch() do print('be' .. 'gun') end",
    "print('be' .. 'gun') while true do end",
    "print('be' .. 'gun') while true do pcall(function() while true do end end) end",
    "print('be' .. 'gun') while true do pcall(drover.sleep, '1h') end",
    "drover.parallel({ 1 }, function() print('be' .. 'gun') while true do end end)",
  }) do
    terminal:type("kept = (kept or 0) + 1 " .. endless .. "\r")
    terminal:expect("begun")
    terminal:type(CTRL_C)
    terminal:expect("Interrupted")
    terminal:expect(READY)
  end
  test.equal(enter(terminal, "kept, #client.Job.List()"), "5\n3")

  local nobody = repl(environment(home, agent, { DROVER_TOKEN = false, NOMAD_TOKEN = false }))
  test.equal(enter(nobody, "'web\t'"), '"web"')
  test.contains(enter(nobody, "client.Job.List()"), "403")

  assert(fs.symlink(cluster.DROVER, home .. "/drover"))
  local env = { DROVER_TOKEN = token, PATH = home .. ":" .. os.getenv("PATH"), PS1 = "$ ", TERM = "dumb" }
  local shell = Terminal.open({ "bash", "--norc" }, environment(home, agent, env))
  shell:type("cd; source <(drover completion bash); echo $((6 * 7))\r")
  shell:expect("42")
  shell:type("drover jo\tinsp\t-namespace=de\t-t {{.ID}}= ca\t\r")
  shell:expect("cache_$(date)=")
end)

test.case("the session in the manual goes as it is shown", function()
  cluster.only_drover()
  local agent = cluster.dev()
  local function submit(name, count, version)
    local meta = ('meta { version = "%d" }'):format(version)
    local group = cluster.group("g", "count = " .. count, cluster.task("t"))
    agent:run(cluster.job(name, meta, "update { max_parallel = 0 }", group))
  end
  submit("web-back", 1, 0)
  agent:wait_allocs("web-back", "running")
  for version = 0, 4 do
    submit("web-front", version == 4 and 3 or 0, version)
  end
  agent:wait_allocs("web-front", "running", 3)

  local page = Reader.open("docs/repl.md", "The REPL", agent)
  local command, shown = page:take("repl")
  local terminal = Terminal.open({ "sh", "-c", "exec " .. command }, environment(nil, agent, page.env))
  local lines = {}
  for line in assert(shown):gmatch("([^\n]*)\n") do
    local prompt, typed = line:match("^( *%S+> )(.*)")
    if typed then
      terminal:expect(prompt == "drover> " and READY or prompt)
      terminal:type(typed .. "\r")
    elseif line == "^C" then
      wait_for_screen(terminal, { lines[#lines], "" })
      terminal:type(CTRL_C)
    end
    lines[#lines + 1] = line
  end
  wait_for_screen(terminal, tables.extend(lines, { "drover> " }))
end)

return test.run()
