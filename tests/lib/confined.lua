--- For tests of the drivers that confine their tasks, which cannot reach the agent's directory.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local probe = require("tests.lib.task_probe")
local tables = require("util.tables")
local test = require("tests.lib.test")
local tree = require("drivers.cgroups.tree")

local confined = {}

--- A program and the libraries that it needs.
function confined.files_of(program)
  local libraries = {}
  local ldd <close> = assert(io.popen(("ldd '%s' 2>/dev/null"):format(program)))
  for path in ldd:read("a"):gmatch("%s(/%S+) %(") do
    -- Nomad copies a link as a link, and it may point to either name of the file.
    local real = assert(fs.realpath(path))
    for _, name in ipairs({ path, real, (real:gsub("^/usr", "")) }) do
      libraries[name] = fs.stat(name) and true
    end
  end
  return tables.extend({ program }, tables.keys(libraries))
end

--- Lines of a chroot_env that has BusyBox.
confined.BUSYBOX = table.concat(tables.map(confined.files_of("/bin/busybox"), function(path)
  return ('"%s" = "%s"\n'):format(path, path)
end))

--- Nomad would copy gigabytes for the usual root.
confined.SMALL_ROOT =
  cluster.block("client", cluster.block("chroot_env", confined.BUSYBOX, '"/etc/passwd" = "/etc/passwd"'))

--- Skips the case where an agent can limit nothing: in a container, or without a delegated controller.
function confined.need_cgroups()
  test.need("root")
  local problem =
    require("drivers.cgroups").of({ client = { CgroupParent = "", Reserved = { Cores = "" } } }).problem
  if problem then
    test.skip(problem)
  end
end

--- Starts an agent with `start`, one of the cluster's functions.
function confined.agent(start, config)
  confined.need_cgroups()
  return start({ config = config or confined.SMALL_ROOT })
end

--- An `exec` task that runs a script in BusyBox's shell. `config` adds to its config block.
function confined.task(name, script, config, ...)
  local parts = table.concat({ ... }, "\n")
  script = "/bin/busybox --install -s /tmp; " .. script
  return cluster.block(
    ('task "%s"'):format(name),
    'driver = "exec"',
    'env { PATH = "/tmp:/bin" }',
    'kill_timeout = "10ms"',
    cluster.block(
      "config",
      'command = "busybox"',
      "args = " .. json.encode({ "sh", "-c", script }),
      config or ""
    ),
    parts:find("resources") and "" or cluster.block("resources", "cpu = 20", "memory = 32"),
    parts
  )
end

--- Runs tasks as a batch job, and returns its allocation once that has the status.
function confined.batch(agent, name, status, ...)
  agent:run(cluster.job(name, 'type = "batch"', cluster.group("g", probe.ONCE, ...)))
  return agent:wait_allocs(name, status)[1]
end

--- Waits until a task's output matches a pattern, and returns the output.
function confined.output(agent, alloc, task, pattern)
  return test.wait_for("the output of " .. task, function()
    local result =
      agent:http("GET", ("/v1/client/fs/cat/%s?path=alloc/logs/%s.stdout.0"):format(alloc.ID, task))
    return assert(result.status == 200 and result.body:find(pattern or "\n$") and result.body, result.body)
  end)
end

--- The messages of a task's events, as one text.
function confined.messages(agent, alloc, task)
  local messages = tables.map(probe.state(agent, alloc, task).Events, function(event)
    return event.DisplayMessage
  end)
  return table.concat(messages, "\n")
end

--- The cgroups that are named after an allocation.
function confined.cgroups(alloc)
  local all = { tree.ROOT }
  for _, directory in ipairs(all) do
    tables.extend(all, tree.children(directory))
  end
  return tables.filter(all, function(path)
    return path:find(alloc.ID, 1, true)
  end)
end

--- The processes, mounts and cgroups of an allocation.
function confined.traces(alloc)
  local found = confined.cgroups(alloc)
  for _, mount in ipairs(require("client.disk").mounts()) do
    found[#found + 1] = mount.path:find(alloc.ID, 1, true) and mount.path or nil
  end
  for _, pid in ipairs(assert(fs.list("/proc"))) do
    local facts = tonumber(pid) and (files.read("/proc/" .. pid .. "/environ") or "") or ""
    found[#found + 1] = facts:find(alloc.ID, 1, true) and pid or nil
  end
  return found
end

function confined.wait_no_trace(alloc)
  test.wait_for("no trace of the allocation", function()
    local found = confined.traces(alloc)
    return assert(not found[1], table.concat(found, " "))
  end)
end

return confined
