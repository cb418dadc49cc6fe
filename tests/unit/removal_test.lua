-- Removing trees, as the client does off its loop.
local async = require("async")
local disk = require("client.disk")
local files = require("util.files")
local fs = require("core.fs")
local test = require("tests.lib.test")

test.case("two removals of one tree both succeed, and leave nothing", function()
  local parent = test.directory()
  for round = 1, 100 do
    local root = parent .. "/" .. round
    for number = 1, 20 do
      assert(files.make_directories(("%s/%d/inner"):format(root, number)))
    end
    local other = async.spawn(disk.remove, root)
    assert(disk.remove(root))
    assert(other:join())
  end
  test.equal(fs.list(parent), {})
end)

return test.run()
