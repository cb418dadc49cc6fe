--- The checker of linearizability, against the definition itself.
local history = require("tests.lib.history")
local tables = require("util.tables")
local test = require("tests.lib.test")

--- Tries every order that respects time.
local function by_search(operations, value)
  local horizon = math.huge
  for _, each in ipairs(operations) do
    horizon = each.outcome == "unknown" and horizon or math.min(horizon, each.ended)
  end
  for position, each in ipairs(operations) do
    local takes_effect = each.outcome == "ok" or each.outcome == "unknown"
    local fits = each.outcome == "failed"
      or each.read == value
      or takes_effect and each.from == value
      or each.outcome == "conflict" and each.from ~= value
    if fits and each.began <= horizon then
      local rest = tables.extend({}, operations)
      table.remove(rest, position)
      if by_search(rest, takes_effect and each.to or value) then
        return true
      end
    end
  end
  return horizon == math.huge
end

local OUTCOMES = { "ok", "ok", "conflict", "failed", "unknown" }

local function random_history()
  local operations, values = {}, { "v0" }
  local function recent()
    return values[math.max(1, #values - math.random(0, 1) * math.random(0, 2))]
  end
  for number = 1, math.random(6) do
    local operation, known = { began = number * 10, ended = number * 10 + math.random(0, 2) * 10 + 5 }, "v0"
    for _, earlier in ipairs(operations) do
      known = earlier.ended < operation.began and earlier.read or known
    end
    if math.random(2) == 1 then
      operation.read = recent()
    else
      operation.from, operation.to, operation.outcome = known, "v" .. number, OUTCOMES[math.random(#OUTCOMES)]
      values[#values + 1] = operation.to
    end
    operations[number] = operation
  end
  return tables.extend(operations, { { began = 100, ended = 101, read = recent() } })
end

test.case("it agrees with a search of every order", function()
  math.randomseed(1)
  local verdicts = { [true] = 0, [false] = 0 }
  for _ = 1, 20000 do
    local operations = random_history()
    local verdict = history.check(operations, "v0") or false
    if verdict ~= by_search(operations, "v0") then
      error(("it says %s of %s"):format(verdict, require("json").encode(operations)))
    end
    verdicts[verdict] = verdicts[verdict] + 1
  end
  assert(verdicts[true] > 2000 and verdicts[false] > 2000, "the histories are one-sided")
end)

test.case("it names a lost write, a fork, a failed write that shows, and a false conflict", function()
  local function check(...)
    local operations = { ... }
    for position, operation in ipairs(operations) do
      operation.began, operation.ended = position * 2, position * 2 + 1
    end
    return history.check(operations, "a")
  end
  local function write(to, outcome)
    return { from = "a", to = to, outcome = outcome }
  end
  test.fails("no moment at which b", check(write("b", "ok"), { read = "a" }))
  test.fails("both replaced a", check(write("b", "ok"), write("c", "ok"), { read = "c" }))
  test.fails("b was seen", check(write("b", "failed"), { read = "b" }))
  test.fails("nothing replaced that", check(write("b", "conflict"), { read = "a" }))
end)

return test.run()
