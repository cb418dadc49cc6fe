--- Takes pictures of the web interface, on the cluster of tests/lib/showcase.lua.
---
---     build/drover lua tests/screenshots.lua                  the two in the README
---     build/drover lua tests/screenshots.lua DIR ADDRESS...   each page in light, in dark and on a phone
---
--- In an address, ALLOC, SHIPPER, NODE, EVAL and DEPLOYMENT stand for IDs, and each "#TEXT" is something to click first.
require("tests.lib.cluster")
local browser = require("tests.lib.browser")
local test = require("tests.lib.test")

local LOOKS = { light = {}, dark = { dark = true }, phone = { width = 390, height = 844 } }

local directory, addresses = arg[1], { table.unpack(arg, 2) }
table.move({}, 1, #arg, 1, arg) -- or they would be taken for the name of a case

test.case("takes the pictures", function()
  local server = require("tests.lib.showcase")()
  local page = browser.open(server)
  if not directory then
    page:visit("/ui/")
    page:screenshot("docs/images/overview.png")
    page:emulate(LOOKS.dark)
    page:visit("/ui/jobs/storefront@default")
    page:screenshot("docs/images/job.png")
    assert(
      os.execute("pngquant --force --nofs --ext .png docs/images/*.png"),
      "making them small needs pngquant"
    )
  end
  local alloc = server:allocs("storefront", "running")[1]
  local ids = { ALLOC = alloc.ID, NODE = alloc.NodeID, EVAL = alloc.EvalID }
  ids.SHIPPER = server:allocs("log-shipper")[1].ID
  ids.DEPLOYMENT = server:get("/v1/job/storefront/deployment").ID
  for _, address in ipairs(addresses) do
    page:emulate(LOOKS.light)
    page:visit((address:match("^[^#]*"):gsub("%u+", ids)))
    for text in address:gmatch("#([^#]+)") do
      page:click(text)
    end
    for name, look in pairs(LOOKS) do
      page:emulate(look)
      page:screenshot(("%s/%s-%s.png"):format(directory, address:sub(2):gsub("%W+", "-"), name))
    end
  end
end, 600)

return test.run()
