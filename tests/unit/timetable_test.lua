local process = require("process")
local test = require("tests.lib.test")
local timestamp = require("hcl.timestamp")
local timetable = require("jobspec.timetable")
local zones = require("util.zone")

local SECOND = 1000000000

local function launches(crons, zone, from, count)
  local at, found = assert(timestamp.parse(from)).seconds * SECOND, {}
  for position = 1, count do
    at = at and timetable.next({ Specs = crons, TimeZone = zone }, at)
    found[position] = at
      and timestamp.format({ seconds = at // SECOND, offset = zones.load(zone):offset(at // SECOND) })
  end
  return found
end

test.case("each form of field", function()
  for expression, want in pairs({
    ["@weekly"] = "2024-02-04T00:00 2024-02-11T00:00",
    ["*/20 9-10 * * *"] = "2024-01-31T10:20 2024-01-31T10:40 2024-02-01T09:00",
    ["0 0 29 2 *"] = "2024-02-29T00:00 2028-02-29T00:00",
    ["0 0 L * *"] = "2024-02-29T00:00 2024-03-31T00:00",
    ["0 0 LW * *"] = "2024-02-29T00:00 2024-03-29T00:00",
    ["0 0 1W 6,9 *"] = "2024-06-03T00:00 2024-09-02T00:00",
    ["0 0 * * 5L"] = "2024-02-23T00:00 2024-03-29T00:00",
    ["0 0 * * mon#2"] = "2024-02-12T00:00 2024-03-11T00:00",
    ["0 0 * * 7"] = "2024-02-04T00:00",
    ["0 0 3 * fri"] = "2024-02-02T00:00 2024-02-03T00:00 2024-02-09T00:00",
    ["0 0 1 1 * 2031"] = "2031-01-01T00:00",
  }) do
    local got = table.concat(
      launches({ expression }, "UTC", "2024-01-31T10:00:00Z", select(2, want:gsub("T", ""))),
      " "
    )
    test.equal(got:gsub(":00Z", ""), want, expression)
  end
end)

test.case("the soonest of several, and none at all", function()
  test.equal(
    launches({ "0 5 * * *", "30 */2 * * * * *" }, "UTC", "2024-01-01T04:59:00Z", 2),
    { "2024-01-01T05:00:00Z", "2024-01-01T05:00:30Z" }
  )
  for _, never in ipairs({ "0 0 30 2 *", "0 0 1 1 * 2020" }) do
    test.equal(launches({ never }, "Europe/Berlin", "2024-01-01T00:00:00Z", 1), {}, never)
  end
  test.equal(timetable.next({ Specs = { "@daily" }, Enabled = false }, 0), nil)
  test.fails("unknown time zone", timetable.next({ Specs = { "@daily" }, TimeZone = "../zoneinfo/UTC" }, 0))
end)

test.case("a skipped hour has no launch, and a repeated one has two", function()
  for year, days in pairs({ [2019] = { "03-09", "03-11", "11-03" }, [2058] = { "03-09", "03-11", "11-03" } }) do
    local function at(day, time)
      return ("%d-%sT%s"):format(year, days[day], time)
    end
    test.equal(
      launches({ "30 2 * * *" }, "America/New_York", at(1, "12:00:00Z"), 1),
      { at(2, "02:30:00-04:00") }
    )
    test.equal(
      launches({ "30 1 3 11 * " .. year }, "America/New_York", at(1, "12:00:00Z"), 3),
      { at(3, "01:30:00-04:00"), at(3, "01:30:00-05:00") }
    )
  end
end)

test.case("offsets agree with the C library's, on both sides of each change", function()
  for name in
    ("Europe/Dublin America/Nuuk Australia/Lord_Howe Asia/Kathmandu Africa/Casablanca America/Santiago"):gmatch(
      "%S+"
    )
  do
    local zone, time, asked, got = assert(zones.load(name)), 1500000000, {}, {}
    while time < 4000000000 do
      for _, moment in ipairs({ time - 1, time }) do
        table.insert(asked, ("@%d\n"):format(moment))
        table.insert(got, timestamp.zone({ offset = zone:offset(moment) }, "") .. "\n")
      end
      time = math.min(select(2, zone:offset(time)), time + 100 * 86400)
    end
    local result =
      assert(process.run({ "date", "-f", "-", "+%z" }, { env = { TZ = name }, stdin = table.concat(asked) }))
    assert(table.concat(got) == result.stdout:gsub("%-0000", "+0000"), name)
  end
end)

return test.run()
