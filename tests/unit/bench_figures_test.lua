local figures = require("tests.bench.figures")
local files = require("util.files")
local publish = require("tests.bench.publish")
local test = require("tests.lib.test")

local RATE = { key = "rate", label = "Rate", unit = "1/s", higher = true, target = 25 }
local RUNS = { drover = { { rate = 9000 }, { rate = 4000 }, { rate = 5000 } }, nomad = { { rate = 250 } } }

test.case("a figure is the median of its runs, with their spread, against its target", function()
  test.equal(figures.row(RATE, RUNS), { "Rate", "1/s", "5000 (4000 to 9000)", "250", "20x", "25x", "missed" })
  local limited = { key = "rate", label = "Rate", unit = "1/s", at_least = 5000 }
  test.equal(
    { table.unpack(figures.row(limited, { drover = RUNS.drover }), 4) },
    { "-", "-", "at least 5000", "met" }
  )
  test.equal(figures.row(limited, {})[7], "-")
end)

test.case("publishing replaces one workload's rows, and keeps the rest of the page", function()
  local function result(name, runs)
    return { name = name, scale = 1, runs = 3, compared = true, rows = { figures.row(RATE, runs) } }
  end
  local page = "Before\n<!-- figures: beside -->\n<!-- end -->\nAfter\n"
  page = publish.update(page, { result("a", { drover = RUNS.nomad, nomad = RUNS.nomad }), result("b", RUNS) })
  page = publish.update(page, { result("a", RUNS) })
  local row = "| 3 | Rate | 1/s | 5,000 (4,000 to 9,000) | 250 | 20× | 25×, **missed** |\n"
  test.contains(page, "|---|\n| `a` " .. row .. "| `b` " .. row .. "\n<!-- end -->\nAfter\n")
end)

test.case("the chart shows the figures of the page", function()
  local drawn =
    require("tests.bench.chart")(publish.read(assert(files.read("docs/performance.md")), "beside"))
  assert(files.read("docs/performance.svg") == drawn, "tests/bench/run --publish draws it again")
end)

return test.run()
