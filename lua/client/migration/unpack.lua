--- Unpacks another node's snapshot in the staging directory. It runs in a worker, and raises its failures.
local fs = require("core.fs")
local native = require("core.worker")

local snapshot = {}

---@param order table
---@param confine fun()
function snapshot.run(order, confine)
  local size = assert(fs.stat(order.stage .. "/snapshot")).size
  confine()
  assert(fs.mkdir("tree"))
  local owners = assert(native.unpack("snapshot", "tree", { most_bytes = math.max(size, 1) }))
  -- This is how a Nomad client reports a failure in the middle of its snapshot.
  assert(
    not fs.stat(("tree/NOMAD-%s-ERROR.log"):format(order.previous), true),
    "the other node could not read it"
  )
  assert(fs.write("owners", owners))
end

return snapshot
