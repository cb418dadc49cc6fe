--- Writes numbered keys until it is killed, printing each number once it is acknowledged.
--- Arguments: the directory, the boot ID.
local async = require("async")
local replica = require("tests.lib.replica")

local store = assert(replica.open({ dir = arg[1], boot_id = arg[2], snapshot_bytes = 8192 }))
local function count()
  while true do
    local outcome, number = store:write([[
      local number = tostring((txn:get("\2count") or 0) + 1 | 0)
      txn:put("\2count", number)
      txn:put("\1" .. number, number:rep(20))
      return true, number]])
    assert(outcome == "ok", number)
    io.stdout:write(number, "\n"):flush()
  end
end
async.all({ count, count, count, count })
