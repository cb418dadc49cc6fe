--- A CSI plugin as plugins are usually run: in a container, whose mounts must reach the host.
local engines = require("tests.lib.engines")

local cluster = require("tests.lib.cluster")
local csi = require("tests.lib.csi")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local test = require("tests.lib.test")

local block = cluster.block

test.case("a plugin in one container mounts a volume for a task in another", function()
  local docker, provider = engines.docker(), csi.provider()
  assert(os.execute("mount --make-rshared /")) -- as systemd does, but only in this file's namespace
  local agent =
    cluster.dev({ config = docker:config('allow_caps = ["all"]', block("volumes", "enabled = true")) })
  -- The image has only BusyBox, so Python comes from the host.
  local volumes = { provider.home .. ":" .. provider.home }
  for _, path in ipairs({ "/usr", "/lib", "/lib64", files.directory_of(csi.PLUGIN) }) do
    volumes[#volumes + 1] = fs.stat(path) and ("%s:%s:ro"):format(path, path) or nil
  end
  local function task(name, config, ...)
    local image = ('image = "%s"\nnetwork_mode = "none"'):format(engines.IMAGE)
    return block(('task "%s"'):format(name), 'driver = "docker"', block("config", image, config), ...)
  end
  local config = ('command = "%s"\nargs = %s\nvolumes = %s\ncap_add = ["sys_admin"]'):format(
    csi.PYTHON,
    json.encode({ "-B", csi.PLUGIN, provider.home }),
    json.encode(volumes)
  )
  agent:run(
    cluster.job(
      "plugin",
      cluster.group("g", task("plugin", config, block("csi_plugin", 'id = "store"', 'type = "monolith"')))
    )
  )
  csi.wait_plugin(agent, 1, 1)
  csi.create(agent, "v")
  local user = task(
    "t",
    'command = "sh"\nargs = ["-c", "echo one more >>/data/f; cat /data/f >/data/seen"]',
    block("volume_mount", 'volume = "data"', 'destination = "/data"')
  )
  local request = block('volume "data"', 'type = "csi"', 'source = "v"', csi.capability())
  for round = 1, 2 do
    agent:run(cluster.job("app" .. round, 'type = "batch"', cluster.group("g", request, user)))
    agent:wait_allocs("app" .. round, "complete", 1, 60)
    -- Nomad can miss the output of a container that ends at once, so the task leaves what it read in a file.
    test.equal(provider:read("data/vol-v/seen"), ("one more\n"):rep(round))
  end
  provider:wait_free(agent, "v")
  test.equal(provider:read("data/vol-v/f"), "one more\none more\n")
  local usage = cluster.subject == "nomad" and "/rw-file-system-single-node-writer" or ""
  test.equal(provider:calls()[3].staging_target_path, "/local/csi/staging/default/v" .. usage)
end, 180)

return test.run()
