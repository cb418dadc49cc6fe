--- CSI between drover's agents and Nomad's, each way.
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local csi = require("tests.lib.csi")
local test = require("tests.lib.test")

for _, pair in ipairs({ { "drover", "nomad" }, { "nomad", "drover" } }) do
  test.case(
    ("a server of %s's and clients of %s's take a volume through its life"):format(pair[1], pair[2]),
    function()
      cluster.only_drover("it chooses its own agents")
      local provider, options = csi.provider(), { program = pair[2], config = confined.SMALL_ROOT }
      local server = cluster.server({ program = pair[1] })
      provider:round_trip(server, cluster.client(server, options), cluster.client(server, options))
    end,
    180
  )
end

return test.run()
