--- What a release offered to programs is still there. tests/interfaces holds each release's routes, commands, flags,
--- settings and Lua API. Never change one: at a release, add the next with NEW_FORMAT=NAME.
local files = require("util.files")
local fs = require("core.fs")
local interface = require("tests.lib.interface")
local test = require("tests.lib.test")

local current = interface.current()

if os.getenv("NEW_FORMAT") then
  assert(fs.write(("tests/interfaces/%s.txt"):format(os.getenv("NEW_FORMAT")), interface.format(current)))
end

test.case("a route, a flag or a function that is gone is noticed", function()
  local listing = "route GET /v1/gone:\ncommand job run: detach gone\nlua drover.Context: log gone\n"
  local gone = { "route GET /v1/gone", "command job run: gone", "lua drover.Context: gone" }
  test.equal(interface.missing(listing, current), gone)
  test.equal(interface.missing(interface.format(current), current), {})
end)

for _, name in ipairs(fs.list("tests/interfaces") or {}) do
  test.case("nothing that " .. name .. " lists is gone", function()
    test.equal(interface.missing(assert(files.read("tests/interfaces/" .. name)), current), {})
  end)
end

return test.run()
