--- The manual's walks through, run as they are written.
local cluster = require("tests.lib.cluster")
local faults = require("tests.lib.faults")
local files = require("util.files")
local fs = require("core.fs")
local manual = require("tests.lib.manual")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local PATH = files.directory_of(cluster.DROVER) .. ":" .. os.getenv("PATH")

local function run(script, directory, env)
  local result = assert(
    process.run({ "bash", "-c", script }, { cwd = directory, env = tables.merge({ PATH = PATH }, env) })
  )
  assert(result.code == 0, result.stdout:sub(-2000) .. result.stderr)
  return result.stdout
end

test.case("a first job is run, changed, explained and stopped", function()
  cluster.only_drover()
  local agent = cluster.dev()
  local said =
    run(manual.script("docs/concepts.md", "A first job"), agent.directory, { DROVER_ADDR = agent.address })
  test.contains(said, "\ntick\n")
  test.contains(said, "echo tock")
  local versions = agent:get("/v1/job/clock/versions").Versions
  test.equal(
    { #versions, versions[1].Stop, versions[2].TaskGroups[1].Tasks[1].Resources.MemoryMB },
    { 5, true, 9000000 }
  )
end)

test.case(
  "a backup is saved, checked and restored, and the steps of an upgrade find what they need",
  function()
    cluster.only_drover()
    local agent = cluster.server()
    local function follow(script)
      return run(script, agent.directory, { DROVER_ADDR = agent.address })
    end
    test.wait_for("a healthy server", function()
      return agent:get("/v1/operator/autopilot/health").Healthy
    end)
    test.contains(follow(manual.script("docs/upgrading.md", "The steps")), "leader")
    assert(fs.stat(agent.directory .. "/before.snap"))
    test.contains(follow(manual.script("docs/operations.md", "Backups")), "Restored")
  end
)

--- Starts an agent on a host of its own, with a folder of the page's as its /etc/drover.d.
local function start(directory, role)
  local host, root = faults.new_host(), test.directory()
  local script = [[
    mkdir "$1/etc" && cp -r "$2" "$1/etc/drover.d" && mount -t tmpfs data /var/lib
    mount -t overlay overlay -o "lowerdir=$1/etc:/etc" /etc && hostname "$3"
    exec drover agent -config /etc/drover.d -config "$1/offline.hcl" >"$1/log" 2>&1]]
  assert(fs.write(root .. "/offline.hcl", require("tests.lib.agent").OFFLINE))
  local command = {
    "unshare",
    "--mount",
    "--uts",
    "sh",
    "-ec",
    script,
    "sh",
    root,
    directory .. "/" .. role,
    role .. host.ip:gsub("%.", "-"),
  }
  local child =
    assert(process.spawn(tables.extend(tables.extend({}, host.launcher), command), { env = { PATH = PATH } }))
  test.cleanup(function(failed)
    child:signal("SIGKILL")
    child:wait()
    return failed and print("# " .. (files.read(root .. "/log") or ""):sub(-1500):gsub("\n", "\n# "))
  end)
  return function(text)
    return assert(files.read(root .. "/log")):find(text, 1, true)
  end
end

test.case(
  "the secured cluster forms, runs a job, and refuses callers who lack a token or a certificate",
  function()
    cluster.only_drover()
    cluster.agent("") -- never started: it skips the case where there are no namespaces
    test.need("root")
    local directory = test.directory()
    run(manual.script("docs/secure-cluster.md", "Make the keys and the configuration"), directory)
    for _ = 1, 3 do
      start(directory, "server")
    end
    local logged = start(directory, "client")
    test.wait_for("the client", function()
      return logged("node registration complete")
    end, 60)
    local said = run(
      manual.script("docs/secure-cluster.md", "Take the first token")
        .. manual.script("docs/secure-cluster.md", "Back it up"),
      directory
    )
    test.equal(select(2, said:gsub(" alive ", "")), 3)

    local hello =
      'job "hello" {\ntype = "batch"\ntask "t" {\ndriver = "exec"\nconfig { command = "/bin/true" }\n}\n}'
    assert(fs.write(directory .. "/hello.hcl", hello))
    local function as(token, command)
      return run((". ./env.sh; DROVER_TOKEN=$(cat %s) %s"):format(token, command), directory)
    end
    test.wait_for("a place for the job", function()
      return as("deploy.token", "drover job run hello.hcl")
    end)
    test.wait_for("the job to end", function()
      return as("deploy.token", "drover job allocs hello"):find("complete")
    end)
    test.raises("403", as, "deploy.token", "drover acl token list")
    test.raises("403", as, "/dev/null", "drover job status")
    test.raises("Error", as, "management.token", "DROVER_CLIENT_CERT= DROVER_CLIENT_KEY= drover job status")
  end
)

return test.run()
