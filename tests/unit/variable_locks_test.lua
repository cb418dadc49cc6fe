--- The times of a lock, on a clock that the test moves.
local Db = require("server.db")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

local SECOND = require("util.duration").SECOND

--- Returns a function that moves to a second, fires the timers that are due, and gives a transaction.
local function clock()
  local rows, store = { [state.keys.namespaces("default")] = "" }, {}
  function store.get(_, key)
    return rows[key]
  end
  function store.put(_, key, value)
    rows[key] = value
  end
  store.delete = store.put
  function store.scan(_, prefix)
    return tables.filter(tables.keys(rows), function(key)
      return key:sub(1, #prefix) == prefix
    end)
  end
  function store.index()
    return 1
  end
  store.size = store.index
  return function(second)
    local db = Db.writing(store, {}, second * SECOND)
    state.timers.fire(db)
    return db
  end
end

local function acquire(db, id)
  local lock = { ID = id, TTL = 10 * SECOND, LockDelay = 5 * SECOND }
  return state.variables.apply(db, "lock-acquire", { Namespace = "default", Path = "a/b", Lock = lock }, true).Written
end

test.case("a lock lasts while it is renewed, is nobody's for its delay, and is then free", function()
  local at = clock()
  assert(acquire(at(0), "first"))
  for second = 15, 60, 15 do
    assert(state.variables.renew(at(second), "default", "a/b", "first"))
  end
  assert(not acquire(at(79), "second"), "it was taken from its holder")
  test.fails("locked variable", state.variables.renew(at(81), "default", "a/b", "first"))
  assert(not acquire(at(84), "first") and not acquire(at(84), "second"), "it was taken within its delay")
  assert(acquire(at(85), "second"))
  test.equal(state.variables.get(at(110), "default", "a/b").Lock, nil)
  test.equal(state.timers.next(at(110)), nil)
end)

return test.run()
