--- Runs the cases of limits_test.lua in a virtual machine that has only cgroup version 2.
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local CACHE = os.getenv("XDG_CACHE_HOME") or (os.getenv("HOME") or "") .. "/.cache"
local KERNEL = CACHE .. "/drover-tools/guest-kernel"

--- The tests start in a cgroup that has processes, as they would in a login session.
local INIT = [[
#!/bin/busybox sh
/bin/busybox --install -s /usr/bin
export PATH=/bin:/usr/bin DROVER_TEST_ISOLATED=1
if [ -z "$1" ]; then # pivot_root refuses to leave the initial file system
  mount --bind / /mnt && cd /mnt && mount --move . / && exec chroot . /init again
fi
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
echo +memory +cpu +cpuset >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/session && echo 0 >/sys/fs/cgroup/session/cgroup.procs
cd /project && drover lua tests/e2e/limits_test.lua "limits:"
echo "status $?, left:" $(cd /sys/fs/cgroup && find . -mindepth 1 -type d)
poweroff -f
]]

local function shell(script, directory)
  local result = assert(process.run({ "sh", "-ec", script }, { cwd = directory }))
  assert(result.code == 0, result.stderr)
  return result.stdout
end

local function build_image(libraries)
  local directory = test.directory()
  local root, executable = directory .. "/root", tonumber("755", 8)
  for _, name in ipairs({ "bin", "dev", "etc", "mnt", "proc", "project", "sys", "tmp", "usr/bin" }) do
    assert(files.make_directories(root .. "/" .. name))
  end
  local busybox = confined.files_of("/bin/busybox")
  local needed = tables.keys(tables.set(tables.extend({ table.unpack(libraries, 2) }, busybox)))
  shell(
    ("for f in %s /etc/passwd /etc/group; do cp -L --parents $f '%s'; done"):format(
      table.concat(needed, " "),
      root
    )
  )
  shell(("cp -r --parents tests/lib tests/e2e/limits_test.lua '%s/project'"):format(root))
  shell(("strip -o '%s/bin/drover' '%s'; ln -s busybox '%s/bin/sh'"):format(root, cluster.DROVER, root))
  assert(
    fs.write(
      root .. "/bin/ldd",
      ("#!/bin/sh\necho ' %s ('\n"):format(table.concat(busybox, " ( ")),
      executable
    )
  )
  assert(fs.write(root .. "/init", INIT, executable))
  shell("find . | busybox cpio -o -H newc >../initrd", root)
  return directory .. "/initrd"
end

test.case("limits hold on cgroup version 2", function()
  cluster.only_drover()
  local libraries = confined.files_of(cluster.DROVER)
  if test.sanitized() then
    test.skip("a sanitized program is too slow there")
  elseif not fs.stat(KERNEL) or require("core.sys").uname().machine ~= "x86_64" then
    test.skip("needs x86-64, QEMU and a kernel: run tests/install engines")
  end
  local output = shell(
    ([[
    exec qemu-system-x86_64 -accel tcg -smp 2 -m 768 -nodefaults -nic none -display none -serial stdio -no-reboot \
      -kernel '%s' -initrd '%s' -append 'console=ttyS0 quiet loglevel=1 panic=-1']]):format(
      KERNEL,
      build_image(libraries)
    )
  ):gsub("\r", "")
  assert(not output:find("SKIP"), output)
  assert(output:find("\n1..4\nstatus 0, left: ./session ./session/drover-agent\n", 1, true), output)
end, 400)

return test.run()
