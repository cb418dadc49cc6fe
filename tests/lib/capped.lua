--- Starts a server whose memory may grow by no more than `room` bytes.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local process = require("process")
local test = require("tests.lib.test")

local ROOM = 400 << 20

return function(config, room)
  cluster.only_drover("Nomad has no such limits")
  local server = cluster.server({ config = config })
  -- The sanitizer's own memory would count.
  if not test.sanitized() then
    local pid = server.process.pid
    local now = files.read(("/proc/%d/status"):format(pid)):match("VmData:%s*(%d+)") * 1024
    test.equal(process.run({ "prlimit", "--pid", tostring(pid), "--data=" .. now + (room or ROOM) }).code, 0)
  end
  return server
end
