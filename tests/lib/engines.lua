--- A private Docker daemon, Podman service and registries, which all the cases of a file share.
--- Require it before `tests.lib.cluster`: it moves the file into `tests/lib/contained`.
---
---     local docker = engines.docker()
---     local agent = cluster.dev({ config = docker:config() })
---     -- jobs use engines.IMAGE, which is busybox
---     test.equal(docker:containers(), {})
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local contained = os.getenv("DROVER_TEST_CONTAINED")
if not contained and os.execute("tests/lib/contained true 2>/dev/null") then
  local words = tables.map({ fs.realpath("/proc/self/exe"), "lua", arg[0], table.unpack(arg) }, function(word)
    return "'" .. word:gsub("'", "'\\''") .. "'"
  end)
  os.exit(os.execute("exec tests/lib/contained " .. table.concat(words, " ")) and 0 or 1)
end

local cluster = require("tests.lib.cluster")
local http = require("net.http.client")
cluster.keep_strays = contained ~= nil

local engines = {
  IMAGE = "localhost/busybox:test",
  OPEN_REGISTRY = "127.0.0.1:5000",
  --- It has the same images, for the user "ann" with the password "sesame".
  PRIVATE_REGISTRY = "127.0.0.1:5001",
}

local HOME = "/run/engines"
local ENV = { DOCKER_CONFIG = HOME .. "/cli", DOCKER_HOST = false, CONTAINERS_CONF = HOME .. "/podman.conf" }

local BUILD_ROOT = [[
mkdir root && cd root && mkdir -p bin etc tmp && chmod 1777 tmp
cp "$(command -v busybox)" bin/busybox
for library in $(ldd bin/busybox | grep -o '/[^ ]*'); do cp -L --parents "$library" .; done
for name in $(bin/busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
printf 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >etc/passwd
tar -cf ../root.tar .
]]

local PODMAN_CONF = [[
[containers]
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
]]

local function run(args)
  local result = assert(process.run(args, { cwd = HOME, env = ENV }))
  assert(result.code == 0, table.concat(args, " ") .. ": " .. result.stdout .. result.stderr)
  return (result.stdout:gsub("\n$", ""))
end

local function prepare(program)
  local give_up = os.getenv("CI") and error or test.skip
  if not contained then
    give_up("needs root and cgroup v1")
  elseif process.run({ "sh", "-c", 'command -v "$0" && command -v docker-registry', program }).code ~= 0 then
    give_up(("needs %s and docker-registry: run tests/install engines"):format(program))
  elseif fs.mkdir(HOME) then
    assert(fs.write(ENV.CONTAINERS_CONF, PODMAN_CONF))
    assert(fs.mkdir(ENV.DOCKER_CONFIG) and fs.write(ENV.DOCKER_CONFIG .. "/config.json", "{}"))
    run({ "sh", "-ec", BUILD_ROOT })
  end
end

local function serve(name, args, address, path)
  local log = ("%s/%s.log"):format(HOME, name)
  local child =
    assert(process.spawn(args, { cwd = HOME, env = ENV, stdout = { file = log }, stderr = "stdout" }))
  local link <close> = http.new(address)
  test.wait_for(name .. " to listen", function()
    return not child:alive() or link:request("GET", path)
  end, 60)
  assert(child:alive(), files.read(log))
  return child
end

local Engine = {}
Engine.__index = Engine

--- Runs the engine's own command, and returns what it prints.
function Engine:cli(...)
  return run(tables.extend({ table.unpack(self.command) }, { ... }))
end

function Engine:start()
  self.process = serve(self.name, self.daemon, "unix:" .. self.socket, "/_ping")
end

--- Containers run on.
function Engine:stop()
  self.process:signal("SIGTERM")
  self.process:wait()
end

--- The names of all its containers, running or not.
function Engine:containers()
  local names = {}
  for name in self:cli("ps", "--all", "--format", "{{.Names}}"):gmatch("%S+") do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

function Engine:inspect(name)
  return require("json").decode(self:cli("inspect", name))[1]
end

--- Makes an image of busybox. Each change is a line of a Dockerfile.
function Engine:import(name, ...)
  local args = { "import", "--change", 'CMD ["/bin/sleep", "86400"]' }
  for _, change in ipairs({ ... }) do
    tables.extend(args, { "--change", change })
  end
  self:cli(table.unpack(tables.extend(args, { "root.tar", name })))
end

--- An agent's configuration for this engine alone. The lines go into the plugin's `config`.
function Engine:config(...)
  local block = cluster.block
  return block("client", ('options = { "driver.denylist" = "%s,java,qemu" }'):format(self.other))
    .. block(('plugin "%s"'):format(self.plugin), block("config", self.settings, ...))
end

local started = {}

local function shared(fields)
  prepare(fields.daemon[1])
  local self = started[fields.name] or setmetatable(fields, Engine)
  if not self.process or not self.process:alive() then
    self:start()
  end
  if not started[self.name] then
    started[self.name] = self
    self:import(engines.IMAGE)
  end
  test.cleanup(function()
    local left = self.process:alive() and self:containers() or {}
    if left[1] then
      pcall(self.cli, self, "kill", table.unpack(left))
      pcall(self.cli, self, "rm", "--force", table.unpack(left))
    end
  end)
  return self
end

--- Call it in each case, before making agents. The case's containers are removed when it ends.
function engines.docker()
  local socket = HOME .. "/docker.sock"
  return shared({
    name = "docker",
    other = "podman",
    plugin = "docker",
    socket = socket,
    settings = ('endpoint = "unix://%s"\ninfra_image = "%s"'):format(socket, engines.IMAGE),
    command = { "/usr/bin/docker", "--host", "unix://" .. socket },
    daemon = { "dockerd", "--host", "unix://" .. socket, "--live-restore" },
  })
end

function engines.podman()
  local socket = HOME .. "/podman.sock"
  return shared({
    name = "podman",
    other = "docker",
    plugin = "nomad-driver-podman",
    socket = socket,
    settings = ('socket_path = "unix://%s"'):format(socket),
    command = { "podman", "--url", "unix://" .. socket },
    daemon = { "podman", "system", "service", "--time", "0", "unix://" .. socket },
  })
end

local REGISTRY = "version: 0.1\nstorage: {filesystem: {rootdirectory: %s/registry}}\nhttp: {addr: '%s'}\n"

--- Puts an image in both registries as `name`, and leaves no copy in the engine.
function Engine:publish(name)
  if not started.registries then
    started.registries = true
    assert(fs.write(HOME .. "/users", "ann:" .. assert(require("core.crypto").bcrypt("sesame", 4)) .. "\n"))
    local guard = { [engines.PRIVATE_REGISTRY] = "auth: {htpasswd: {realm: test, path: users}}\n" }
    for _, address in ipairs({ engines.OPEN_REGISTRY, engines.PRIVATE_REGISTRY }) do
      local path = ("%s/%s.yml"):format(HOME, address)
      assert(fs.write(path, REGISTRY:format(HOME, address) .. (guard[address] or "")))
      serve("registry", { "docker-registry", "serve", path }, address, "/v2/")
    end
  end
  local full = engines.OPEN_REGISTRY .. "/" .. name
  self:import(full, "LABEL name=" .. name)
  self:cli("push", full, self.name == "podman" and "--tls-verify=false" or nil)
  self:cli("rmi", full)
end

return engines
