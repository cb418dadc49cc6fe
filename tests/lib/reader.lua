--- Follows the commands under one heading of the manual, as a reader would at a shell.
---
---     local page = Reader.open("docs/keyring.md", "Keyring", agent)
---     test.contains(page:run("keyring list"), "active")
---     page:run("keyring remove", { KEY_ID = id })
---
--- The case fails if it leaves a command out, other than those of `manual.NOT_RUN`.
local Agent = require("tests.lib.agent")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local manual = require("tests.lib.manual")
local process = require("process")
local strings = require("util.strings")
local tables = require("util.tables")
local test = require("tests.lib.test")

local Reader = {}
Reader.__index = Reader

--- The binary under test. An agent that a page starts looks for no cloud, Docker or Consul.
local DROVER = [[#!/bin/sh
[ "$1" != agent ] || { shift && set -- agent -config '%s/offline.hcl' "$@"; }
exec '%s' "$@"
]]

--- Each command has a shell of its own, which takes over what the one before it exported.
local SHELL = 'set -euo pipefail; . ~/exported; trap "export -p >~/exported" EXIT\n'

--- The `directory` where commands run has the examples and build/drover, as a clone does.
---@param agent table? the one that the commands call; else they call the default address
function Reader.open(path, heading, agent)
  cluster.only_drover("it is drover's manual")
  if not agent then
    cluster.agent("") -- never started: it skips the case where there are no namespaces
  end
  local self = setmetatable({ commands = {}, done = 0, directory = test.directory() }, Reader)
  for _, block in ipairs(manual.section(path, heading)) do
    for _, command in ipairs(manual.commands(block)) do
      self.commands[#self.commands + 1] = not manual.NOT_RUN[command.text] and command or nil
    end
  end
  assert(self.commands[1], ("%s has no commands under %s"):format(path, heading))
  local home = test.directory()
  assert(fs.write(home .. "/exported", ""))
  assert(fs.write(home .. "/offline.hcl", Agent.OFFLINE))
  assert(fs.symlink(assert(fs.realpath("examples")), self.directory .. "/examples"))
  assert(files.make_directories(self.directory .. "/build"))
  self.program = self:write("build/drover", DROVER:format(home, cluster.DROVER))
  self.env = {
    PATH = self.directory .. "/build:" .. os.getenv("PATH"),
    HOME = home,
    TMPDIR = home,
    XDG_CONFIG_HOME = false,
    XDG_STATE_HOME = false,
    DROVER_ADDR = agent and agent.address or false,
    DROVER_TOKEN = agent and agent.token or false,
    NOMAD_ADDR = false,
    NOMAD_TOKEN = false,
    NOMAD_CLI_SHOW_HINTS = "0",
    no_proxy = "*",
  }
  test.cleanup(function(failed)
    Agent.unmount_beneath(home)
    local left = self.commands[self.done + 1]
    assert(failed or not left, left and ("%s: no test runs `%s`"):format(path, left.text))
  end)
  return self
end

--- Writes a file that the page takes for granted, and returns its path. One with a `#!` line can be run.
function Reader:write(name, content)
  local path = self.directory .. "/" .. name
  assert(fs.write(path, content))
  assert(fs.chmod(path, tonumber(content:find("^#!") and "755" or "644", 8)))
  return path
end

--- Runs a command of the test's own in the reader's shell, and returns all that it printed.
function Reader:shell(text, code)
  local options = { cwd = self.directory, env = self.env, stdin = self.stdin }
  local result = assert(process.run({ "bash", "-c", SHELL .. "exec 2>&1\n" .. text }, options))
  if result.code ~= (code or 0) then
    error(("`%s` exited %d: %s"):format(text, result.code, result.stdout:sub(-3000) .. result.stderr), 0)
  end
  return result.stdout
end

--- Hands over the next command, which must have the `words`, with its placeholders filled in from `with`.
---@return string text, string? shown
function Reader:take(words, with)
  local command = assert(self.commands[self.done + 1], "the page has no more commands")
  test.contains(command.text, words)
  self.done = self.done + 1
  return manual.fill(command.text, with or {}), command.shown
end

--- Output, less what differs from run to run.
local function steady(text)
  text = text:gsub("%f[%w]" .. ("%x"):rep(8) .. "%f[%W]", "ID"):gsub("([Ii]ndex:?) %d+", "%1 N")
  return strings.trim_end(text)
end

--- Runs the next command and returns its output, which in a transcript must be what the page shows.
function Reader:run(words, with, code)
  local text, shown = self:take(words, with)
  local output = self:shell(text, code)
  if shown and steady(output) ~= steady(shown) then
    error(("`%s` does not print what the page shows, but:\n%s"):format(text, output), 2)
  end
  return output
end

--- Runs an earlier command once more, where the page says to.
function Reader:again(words, with)
  for position = self.done, 1, -1 do
    if self.commands[position].text:find(words, 1, true) then
      return self:shell(manual.fill(self.commands[position].text, with or {}))
    end
  end
  error("no earlier command has " .. words, 2)
end

local Running = {}
Running.__index = Running

--- Starts the next command, which goes on until it is stopped or the case ends.
function Reader:start(words, with)
  local log = test.directory() .. "/output"
  local options = { cwd = self.directory, env = self.env, stdout = { file = log }, stderr = "stdout" }
  local command = { "bash", "-c", SHELL .. "exec " .. self:take(words, with) }
  local child = assert(process.spawn(tables.extend(tables.extend({}, self.launcher), command), options))
  local running = setmetatable({ child = child, log = log }, Running)
  test.cleanup(function(failed)
    running:stop()
    local output = running:output()
    local fault = output:find("stack traceback") or output:find("Sanitizer") or output:find("runtime error:")
    if failed or fault then
      print("# " .. output:sub(-3000):gsub("\n", "\n# "))
    end
    assert(not fault, words .. " logged a fault")
  end)
  return running
end

function Running:output()
  return files.read(self.log) or ""
end

--- Waits until it has printed `text`, and returns all its output. `provoke` is called before each look.
function Running:expect(text, provoke)
  test.wait_for(test.show(text), function()
    if provoke then
      provoke()
    end
    return not self.child:alive() or self:output():find(text, 1, true)
  end, 60)
  assert(self.child:alive(), "it has ended by itself")
  return self:output()
end

function Running:stop()
  self.child:signal("SIGTERM")
  return (self.child:wait())
end

return Reader
