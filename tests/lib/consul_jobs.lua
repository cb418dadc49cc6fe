--- Pieces of jobs for the tests of Consul, and ways to look at their allocations.
local Consul = require("tests.lib.consul")
local cluster = require("tests.lib.cluster")
local test = require("tests.lib.test")

local block = cluster.block

local jobs = {}

--- An agent's configuration with which templates follow a change at once.
jobs.EAGER = block("client", block("template", block("wait", 'min = "10ms"', 'max = "100ms"')))

--- A job of one group, which has a port "p".
function jobs.of(name, ...)
  return cluster.job(name, cluster.group("g", Consul.OLD, block("network", block('port "p"')), ...))
end

function jobs.service(name, ...)
  return block("service", ('name = "%s"'):format(name), 'port = "p"', ...)
end

--- A check of each second, whose result is that of a shell script in the task "t".
function jobs.script(name, script, ...)
  local args = ("args = %s"):format(require("json").encode({ "-c", script }))
  local fixed = 'type = "script"\ntask = "t"\ncommand = "/bin/sh"\ninterval = "1s"\ntimeout = "1s"'
  return block("check", ('name = "%s"'):format(name), fixed, args, ...)
end

--- A template that is rendered to local/NAME, and restarts nothing.
function jobs.template(text, name)
  local destination = ('destination = "local/%s"'):format(name or "out")
  return block("template", destination, 'change_mode = "noop"', ("data = <<END\n%s\nEND"):format(text))
end

--- Waits until the task "t" has a file with this text, apart from its last line break.
function jobs.wait_rendered(agent, alloc, text)
  jobs.wait_equal(function()
    local response = agent:http("GET", ("/v1/client/fs/cat/%s?path=t/local/out"):format(alloc.ID))
    return (response.body:gsub("\n$", ""))
  end, text)
end

function jobs.wait_equal(probe, wanted)
  test.wait_for("a value", function()
    test.equal(probe(), wanted)
    return true
  end)
end

--- The state of the task "t" of a job's first allocation.
function jobs.state(agent, job)
  return agent:allocs(job)[1].TaskStates.t
end

function jobs.wait_event(agent, job, words)
  test.wait_for("an event with " .. words, function()
    for _, event in ipairs(jobs.state(agent, job).Events) do
      if event.DisplayMessage:find(words, 1, true) then
        return true
      end
    end
  end)
end

function jobs.wait_log(agent, words)
  test.wait_for("a log line with " .. words, function()
    return agent:log():find(words, 1, true)
  end)
end

--- Checks that the job still has only its first allocation, whose task has run all along.
function jobs.undisturbed(agent, job)
  local state = jobs.state(agent, job)
  test.equal({ #agent:allocs(job), state.State, state.Restarts }, { 1, "running", 0 }, job)
end

return jobs
