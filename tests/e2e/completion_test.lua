--- Tab, in each shell that drover has a script for.
local Reader = require("tests.lib.reader")
local Terminal = require("tests.lib.terminal")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local test = require("tests.lib.test")

--- A shell that expanded this name would show "web-two".
local NAME = "web-$(echo${IFS}two)"

local SHELLS = {
  { "bash", "--norc", before = "" },
  { "zsh", "-f", before = "autoload compinit; compinit -uD; " },
  { "fish", "--no-config", before = "" },
}

test.case("bash, zsh and fish complete commands, flags and the names of jobs", function()
  cluster.only_drover()
  local agent = cluster.server()
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
  local job = { ID = NAME, Name = "web", TaskGroups = { { Name = "g", Tasks = { task } } } }
  agent:api("PUT", "/v1/jobs", { Job = job })
  local page = Reader.open("docs/cli.md", "Completion", agent)
  for _, shell in ipairs(SHELLS) do
    local terminal = Terminal.open({ table.unpack(shell) }, {
      PATH = files.directory_of(cluster.DROVER) .. ":" .. os.getenv("PATH"),
      HOME = test.directory(),
      TERM = "dumb",
      DROVER_ADDR = agent.address,
    })
    terminal:type(shell.before .. page:take(shell[1]) .. "; printf 'set%s\\n' ' up'\n")
    terminal:expect("set up")
    terminal:type("drover job insp\t-js\tw\t\n")
    terminal:expect(('"ID": "%s"'):format(NAME))
  end
end)

return test.run()
