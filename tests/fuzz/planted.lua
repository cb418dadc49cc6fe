--- Targets with a fault each, which show that the fuzzer can fail.
local check = require("tests.fuzz.check")

--- The fault lies where no seed goes.
local function planted(fault)
  return {
    rounds = 2000,
    most_seconds = 1,
    seeds = function()
      return { "size=1" }
    end,
    run = function(input)
      return input:find("size=%-1") and fault() or true
    end,
  }
end

return {
  planted_error = planted(function()
    return #nil
  end),
  planted_leak = planted(function()
    return check.result(nil, select(2, pcall(check.parts)))
  end),
  planted_task = planted(function()
    require("async").spawn(error, "broken")
    require("async").pause()
  end),
  planted_loop = planted(function()
    repeat
    until false
  end),
  planted_memory = planted(function()
    return ("x"):rep(300 << 20)
  end),
  planted_crash = planted(function()
    require("fuzz.native").overrun()
  end),
}
