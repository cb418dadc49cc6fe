--- The server's own writer, on the clock and the IDs of `tests.lib.world`.
local core = require("core.replica")
local sys = require("core.sys")

return function(settings)
  local replica, made = assert(core.current()), 0
  function sys.uuid()
    made = made + 1
    return ("%08x-0000-0000-0000-000000000000"):format(made)
  end
  local Db, rows = require("server.db"), { read = 0, scanned = 0 }
  local get = Db.get
  function Db.get(db, key)
    rows.read = rows.read + 1
    return get(db, key)
  end
  local scan = Db.scan
  function Db.scan(...)
    local found, values = scan(...)
    rows.scanned = rows.scanned + #found
    return found, values
  end
  function core.current()
    return {
      serve_writes = function(_, handler)
        replica:serve_writes(function(txn, message)
          if rows[message] then
            return false, tostring(rows[message])
          end
          local now, start = string.unpack("i8", message)
          function sys.now()
            return now
          end
          return handler(txn, message:sub(start))
        end)
      end,
    }
  end
  return require("server.writer")(settings)
end
