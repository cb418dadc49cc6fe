--- The .deb and `cmake --install`, each used with the checkout out of sight.
local files = require("util.files")
local fs = require("core.fs")
local packages = require("tests.lib.packages")
local process = require("process")
local test = require("tests.lib.test")

local function run(command, options)
  local result = assert(process.run(command, options))
  assert(result.code == 0, table.concat(command, " ") .. ": " .. result.stdout .. result.stderr)
  return result.stdout .. result.stderr
end

--- Runs in a mount namespace where the package's /etc and /usr lie over the machine's, and the checkout is empty.
--- The agent is started by the unit's own command.
local USE = [[
set -eu
cd /
mount -t tmpfs tmpfs "$CHECKOUT"
mount -t tmpfs tmpfs /var/lib
for top in etc usr; do mount -t overlay overlay -o "lowerdir=$ROOT/$top:/$top" /$top; done
unit=/usr/lib/systemd/system/drover.service
systemd-analyze verify --man=no --recursive-errors=no $unit
groff -man -ww -Tutf8 -P-cbou /usr/share/man/man1/drover.1 >"$ROOT/man.txt"
printf 'client {\n  network_interface = "lo"\n}\n' >"$ROOT/loopback.hcl"
$(sed -n 's/^ExecStart=//p' $unit) -config "$ROOT/loopback.hcl" -config "$OFFLINE" >"$ROOT/agent.log" 2>&1 &
trap 'kill $!; wait' EXIT
until drover node status 2>/dev/null | grep -q ready; do kill -0 $!; sleep 0.05; done
drover job run - >/dev/null <<'JOB'
job "hello" {
  type = "batch"
  task "t" {
    driver = "exec"
    config {
      command = "/bin/echo"
      args    = ["installed"]
    }
  }
}
JOB
until drover job allocs hello | grep -qE 'complete|failed'; do sleep 0.05; done
drover alloc logs -job hello
bash -c '. /usr/share/bash-completion/completions/drover; COMP_LINE="drover job status he" COMP_POINT=20; _drover; echo $COMPREPLY'
]]

test.case("the package installs, and its service runs a job with the checkout gone", function()
  packages.need_plain_build()
  local work, root = test.directory(), test.directory()
  local deb = packages.build(work)
  test.contains(
    run({ "apt-get", "--simulate", "--reinstall", "--no-install-recommends", "install", deb }),
    "Inst drover"
  )
  local dpkg = {
    "dpkg",
    "--root",
    root,
    "--log",
    work .. "/log",
    "--force-depends",
    "--force-script-chrootless",
    "-i",
    deb,
  }
  run(dpkg)
  local settings = root .. "/etc/drover.d/drover.hcl"
  local edited = assert(files.read(settings)) .. "# mine\n"
  assert(fs.write(settings, edited))
  run(dpkg)
  test.equal(files.read(settings), edited)

  assert(fs.write(work .. "/offline.hcl", require("tests.lib.agent").OFFLINE))
  local env = {
    ROOT = root,
    CHECKOUT = fs.realpath("."),
    OFFLINE = work .. "/offline.hcl",
    NOMAD_CLI_SHOW_HINTS = "0",
    PATH = "/usr/bin:/usr/sbin",
  }
  test.cleanup(function(failed)
    return failed and print("# " .. (files.read(root .. "/agent.log") or ""):gsub("\n", "\n# "))
  end)
  test.equal(run({ "unshare", "--mount", "bash", "-c", USE }, { env = env }), "installed\nhello\n")
  test.contains(files.read(root .. "/man.txt"), "drover job run <path>")
end)

test.case("cmake --install names its prefix in the unit, and keeps a configuration that is there", function()
  packages.need_plain_build()
  local prefix = test.directory()
  local install = { "flock", packages.BUILD, "cmake", "--install", packages.BUILD, "--prefix", prefix }
  run(install)
  local start = ("ExecStart=%s/bin/drover agent -config %s/etc/drover.d\n"):format(prefix, prefix)
  test.contains(files.read(prefix .. "/lib/systemd/system/drover.service"), start)
  run({ prefix .. "/bin/drover", "config", "validate", prefix .. "/etc/drover.d" })
  assert(fs.write(prefix .. "/etc/drover.d/drover.hcl", "# mine\n"))
  run(install)
  test.equal(files.read(prefix .. "/etc/drover.d/drover.hcl"), "# mine\n")
end)

return test.run()
