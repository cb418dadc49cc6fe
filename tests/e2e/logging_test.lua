-- The agent's own log.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function older_files(directory)
  return tables.filter(fs.list(directory), function(name)
    return name:find("^nomad%-%d+%.log$")
  end)
end

for _, limit in ipairs({ "log_rotate_bytes = 1", 'log_rotate_duration = "1ns"' }) do
  test.case("the file is rotated, and old ones removed, with " .. limit, function()
    local directory = test.directory()
    local config = ('log_file = "%s/"\nlog_rotate_max_files = 2\n%s'):format(directory, limit)
    local agent = cluster.dev({ config = config })
    -- Nomad can exit in the middle of a rotation, so it is looked at while it runs.
    if cluster.subject == "drover" then
      agent:stop()
    end
    test.wait_for("two older files, and the log's last line", function()
      test.equal(#older_files(directory), 2)
      local last = files.read(directory .. "/nomad.log")
      test.contains(agent:log(), last)
      return true
    end)
  end)
end

test.case("the file is added to, and opened anew on SIGHUP", function()
  cluster.only_drover()
  local path = test.directory() .. "/agent"
  assert(fs.write(path, "earlier\n"))
  local agent = cluster.server({ config = ('log_file = "%s"'):format(path) })
  assert(os.rename(path, path .. ".1"))
  agent:signal("SIGHUP")
  test.wait_for("a new file", function()
    return fs.stat(path)
  end)
  agent:stop()
  test.equal(files.read(path .. ".1") .. files.read(path), "earlier\n" .. agent:log())
  test.contains(files.read(path), "shutting down")
end)

test.case("a log that cannot be written stops the start", function()
  cluster.only_drover()
  for config, message in pairs({
    ['log_file = "/absent/a.log"'] = "log_file: /absent/a.log: No such file",
    ['enable_syslog = true, syslog_facility = "far"'] = 'syslog_facility: "far"',
  }) do
    local agent = cluster.agent("", { args = { "-dev" }, config = config }):spawn()
    test.equal(agent.process:wait(), 1)
    test.contains(agent:log(), message)
  end
end)

test.case("syslog gets each line, with its facility and level", function()
  cluster.only_drover()
  -- The agent gets a /dev of its own, so that the machine's log is left alone.
  local agent = cluster.agent("", { config = 'enable_syslog = true, syslog_facility = "daemon"' })
  local script = [[
    mkdir dev && touch dev/null && mount --bind /dev/null dev/null && mount --rbind dev /dev || exit
    python3 -c '
import socket, subprocess, sys
log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
log.bind("/dev/log")
agent = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
while b"agent started" not in (line := log.recv(9999)): pass
log.close()
agent.terminate()
agent.wait()
print(line.decode())' "$0" agent -dev -config offline.hcl -config extra.hcl]]
  local result = assert(
    process.run({ "unshare", "--mount", "sh", "-c", script, cluster.DROVER }, { cwd = agent.directory })
  )
  assert(
    result.stdout:find("^<29>.* drover%[%d+%]: agent: drover agent started"),
    result.stdout .. result.stderr
  )
end)

return test.run()
