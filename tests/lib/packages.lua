--- The .deb of the build under test.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local process = require("process")
local test = require("tests.lib.test")

local packages = { BUILD = files.directory_of(cluster.DROVER) }

function packages.need_plain_build()
  cluster.only_drover()
  cluster.agent("") -- never started: it skips the case where there are no namespaces
  test.need("root")
  if (files.read(packages.BUILD .. "/CMakeCache.txt") or ""):find("DROVER_SANITIZE:BOOL=OFF") == nil then
    test.skip("only a plain build is packaged")
  end
end

--- Writes the package in a directory, and returns its path. Installing writes in the build, so tests take turns.
function packages.build(directory)
  local config = packages.BUILD .. "/CPackConfig.cmake"
  local result =
    assert(process.run({ "flock", packages.BUILD, "cpack", "--config", config, "-B", directory }))
  assert(result.code == 0, result.stdout .. result.stderr)
  return assert(result.stdout:match("package: ([^\n]+%.deb) generated"), result.stdout)
end

return packages
