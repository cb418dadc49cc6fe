--- examples/jobs/stack.nomad.hcl: containers in bridge networks behind nginx, through a rolling update.
local engines = require("tests.lib.engines")

local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local fs = require("core.fs")
local http = require("net.http.client")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function get()
  local link <close> = http.new("127.0.0.1:8080")
  local response, problem = link:request("GET", "/")
  return response and ("%d %s"):format(response.status, response.body) or problem
end

test.case("the stack is updated with no failed request, and leaves nothing", function()
  cluster.only_drover("Nomad copies a whole root for an exec task, which is slow")
  local docker = engines.docker()
  local agent = cluster.dev({ config = docker:config() .. 'client { cni_path = "/usr/lib/cni" }' })
  local function deploy(release)
    local path = assert(fs.realpath("examples/jobs/stack.nomad.hcl"))
    agent:cli({ "job", "run", "-var", "image=" .. engines.IMAGE, "-var", "release=" .. release, path })
    local answers = {}
    test.wait_for("all three copies to answer", function()
      local copy = get():match("^200 release " .. release .. ", copy (%d)\n$")
      answers[copy or "none"] = copy
      return #tables.keys(answers) == 3
    end)
  end
  deploy(1)

  local count, failures = 0, {}
  local caller <close> = async.spawn(function()
    while true do
      local answer = get()
      count, failures[#failures + 1] = count + 1, not answer:find("^200 release %d") and answer or nil
      async.sleep(10 * duration.MILLISECOND)
    end
  end)
  deploy(2)
  caller:cancel()
  test.equal(failures, {})
  assert(count > 20, "too few requests were made")
  test.equal(#agent:allocs("stack", "complete"), 3)

  agent:cli({ "job", "stop", "-detach", "-no-shutdown-delay", "stack" })
  test.wait_for("containers and firewall rules to go", function()
    local rules = assert(process.run({ "iptables-save" })).stdout
    return not docker:containers()[1] and not rules:find("172%.26%.64%.%d+[/:][38]")
  end)
end, 120)

return test.run()
