--- The package under a real systemd, from installing it to purging it.
local Reader = require("tests.lib.reader")
local fs = require("core.fs")
local manual = require("tests.lib.manual")
local packages = require("tests.lib.packages")
local process = require("process")
local test = require("tests.lib.test")

local JOB = [[
job "sleeper" {
  task "t" {
    driver = "exec"
    config {
      command = "/bin/sleep"
      args    = ["86399"]
    }
    resources { memory = 48 }
  }
}
]]

local SCRIPT = [[
set -euo pipefail
trap '(($? == 0)) || journalctl --no-pager -n 40' EXIT
export NOMAD_CLI_SHOW_HINTS=0
sudo() { "$@"; }
soon() { timeout 60 bash -c "until $1; do sleep 0.05; done" >/dev/null 2>&1 || { echo "never: $1" && false; }; }
agent() { systemctl show -P MainPID drover; }
task() { pgrep -fx '/bin/sleep 86399'; }

# The agent is another process, and has taken over the task with its limit.
outlived() {
  soon "drover alloc exec -i=false -job sleeper /bin/true"
  [ "$(agent)" != "$was" ]
  [ "$(task)" = "$sleeper" ]
  [ "$(cat "/proc/$sleeper/cgroup")" = "$cgroups" ]
  was=$(agent)
  echo "= the task outlived $1"
}

rm -f /var/lib/man-db/auto-update # indexing every man page takes seconds
echo 'APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/99offline
dpkg --purge drover && rm -rf /etc/drover.d /var/lib/drover /usr/local/{bin/drover,lib/systemd} # the machine may have its own
. ./install.sh
echo "= installed: $(systemctl is-enabled drover), $(systemctl is-active drover)"
cp offline.hcl /etc/drover.d
printf 'client {\n  network_interface = "lo"\n}\n' >/etc/drover.d/loopback.hcl
. ./start.sh
echo "= started: $(systemctl is-enabled drover), $(systemctl is-active drover)"
drover job run -detach sleeper.hcl
soon "drover job allocs sleeper | grep -q running"
sleeper=$(task) was=$(agent) cgroups=$(cat "/proc/$(task)/cgroup")

echo 'log_level = "debug"' >/etc/drover.d/debug.hcl
systemctl reload drover
soon "drover operator api /v1/agent/self | grep -qi 'LogLevel.:.debug'"
[ "$(agent)" = "$was" ] && echo "= reloaded"

systemctl daemon-reload && systemctl restart drover
outlived "a restart"
kill -KILL "$was"
outlived "a crash"
dpkg -i build/drover_*.deb
outlived "an upgrade"
systemctl stop drover
echo "= stopped: $(systemctl show -P Result drover), $(systemctl is-active drover)"

echo 'nonsense = 1' >/etc/drover.d/debug.hcl
systemctl start drover || echo "= a bad configuration fails the start"
soon "journalctl -u drover | grep -q 'debug.hcl.*nonsense'"
rm /etc/drover.d/debug.hcl
systemctl restart drover
outlived "a stop"

dpkg --purge drover
echo "= purged: $(systemctl is-active drover), $(ls /etc/drover.d | xargs), $(ls /var/lib/drover | grep -c server)"
]]

test.case("the service starts, reloads and restarts, its tasks run on, and purging keeps the data", function()
  packages.need_plain_build()
  require("tests.lib.confined").need_cgroups()
  local page = Reader.open("docs/install.md", "Installing")
  local work, checkout = page.directory, assert(fs.realpath("."))
  test.contains(
    page:run("cmake", { ["-S ."] = ("-S '%s'"):format(checkout), build = "configured" }),
    "written"
  )
  packages.build(work .. "/build")
  for name, text in pairs({
    script = SCRIPT,
    ["install.sh"] = page:take("apt install"),
    ["start.sh"] = manual.script("docs/install.md", "Starting it"),
    ["sleeper.hcl"] = JOB,
    ["offline.hcl"] = require("tests.lib.agent").OFFLINE,
  }) do
    assert(fs.write(work .. "/" .. name, text))
  end
  local result = assert(process.run({ "tests/lib/booted", work }))
  assert(result.code == 0, result.stdout .. result.stderr)
  local said = {}
  for line in result.stdout:gmatch("\n= ([^\n]*)") do
    said[#said + 1] = line
  end
  test.equal(said, {
    "installed: disabled, inactive",
    "started: enabled, active",
    "reloaded",
    "the task outlived a restart",
    "the task outlived a crash",
    "the task outlived an upgrade",
    "stopped: success, inactive",
    "a bad configuration fails the start",
    "the task outlived a stop",
    "purged: inactive, loopback.hcl offline.hcl, 1",
  })
end, 400)

return test.run()
