--- A replica and its writer, for tests of the store.
local async = require("async")
local core = require("core.replica")
local tables = require("util.tables")
local thread = require("core.thread")

local Replica = {}
Replica.__index = Replica

--- `prepare(core)` runs before the writer starts.
local function open(options, prepare)
  local opened, problem = core.open(tables.merge({ id = "a", address = "here" }, options))
  if not opened then
    return nil, problem
  end
  if prepare then
    prepare(opened)
  end
  local writer = assert(thread.start("tests/lib/replica_writer.lua", ""))
  return setmetatable({ core = opened, writer = writer }, Replica)
end

--- Runs `source` as a handler, and returns the outcome, the reply and the index.
function Replica:write(source)
  return async.await(function(wake)
    self.core:submit(source, wake)
  end)
end

function Replica:put(key, value)
  return self:write(("txn:put(%q, %q) return true"):format(key, value))
end

function Replica:get(key)
  local view <close> = self.core:view()
  return view:get(key)
end

function Replica:close()
  if self.writer then
    self:write("return false") -- by now the writer has found the replica
    self.core:close()
    self.writer:join()
    self.writer = nil
  end
end
Replica.__close = Replica.close

return { open = open }
