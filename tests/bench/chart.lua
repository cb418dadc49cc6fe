--- The headline ratios as an SVG: a bar for each, on a logarithmic scale, with a mark at its target.
local tables = require("util.tables")

--- A workload, the label of one of its figures, and what the chart calls that.
local HEADLINES = {
  { "place", "Place: placements", "Placements a second" },
  { "spread", "Spread: placements, jobs of 100", "The same, spread over racks" },
  { "write", "Write: one server", "Durable writes a second, one server" },
  { "write", "Write: three servers", "The same, three servers" },
  { "jobs", "New jobs: three servers", "New jobs a second, three servers" },
  { "read", "Read: one job", "Reads a second" },
  { "failover", "Fail over: until a write", "From a leader's death to a write" },
  { "place", "Place: kill -9 to a consistent read", "Restart with 10,000 allocations" },
  { "start", "Start: one task", "From submitting a job to its task" },
  { "cold_start", "Cold start: until a task has run", "From starting an agent to a task" },
  { "place", "Place: the server afterwards, anonymous", "A server's own memory" },
  { "cold_start", "Cold start: that agent, idle, PSS", "An idle agent's memory" },
  { "start", "Start: overhead of an idle task, PSS", "Memory for each task" },
}

local WIDTH, LEFT, DECADE, TOP, ROW = 860, 275, 118, 50, 26

local HEAD = [[
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%d" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>How many times better drover is than Nomad 1.11.3</title>
<style>
text { fill: #1f2328 } .faint { fill: #656d76 } .ground { fill: #fff } line { stroke: #d8dee4 } .bar { fill: #1a7f64 } .target { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .faint { fill: #8d96a0 } .ground { fill: #0d1117 } line { stroke: #30363d } .bar { fill: #2fa888 } .target { stroke: #e6edf3 }
}
</style>
<rect class="ground" width="100%%" height="100%%"/>
<text x="12" y="22"><tspan font-weight="600">Times better than Nomad 1.11.3</tspan><tspan class="faint" dx="8">on the same two cores; a tick marks the target</tspan></text>]]

local function x_of(ratio)
  return LEFT + DECADE * math.log(math.max(ratio, 1), 10)
end

local function number_in(cell)
  return tonumber(((cell:match("^[%d.,]+") or ""):gsub(",", "")))
end

local function bar(row, caption, y)
  local tip, target = x_of(number_in(row["Better by"])), x_of(number_in(row.Target) or 1)
  local unit = row.Unit == "1/s" and "" or " " .. row.Unit
  local values = ("%s against %s%s"):format(row.drover:match("^%S+"), row.Nomad:match("^%S+"), unit)
  return table.concat({
    ('<text x="%d" y="%d" text-anchor="end">%s</text>'):format(LEFT - 10, y + 13, caption),
    ('<rect class="bar" x="%d" y="%d" width="%.1f" height="17" rx="2"/>'):format(LEFT, y, tip - LEFT),
    ('<line class="target" x1="%.1f" x2="%.1f" y1="%d" y2="%d" stroke-width="1.5"/>'):format(
      target,
      target,
      y - 1,
      y + 18
    ),
    ('<text x="%.1f" y="%d"><tspan font-weight="600">%s</tspan>'):format(
      math.max(tip, target) + 8,
      y + 13,
      row["Better by"]
    ) .. ('<tspan class="faint" dx="8">%s</tspan></text>'):format(values),
  }, "\n")
end

return function(workloads)
  local bars = {}
  for _, headline in ipairs(HEADLINES) do
    local workload = tables.find(workloads, "name", ("`%s`"):format(headline[1]))
    local row = workload and assert(tables.find(workload, "Figure", headline[2]), "no figure " .. headline[2])
    bars[#bars + 1] = row and bar(row, headline[3], TOP + ROW * #bars)
  end
  local foot = TOP + ROW * #bars
  local parts = { HEAD:format(WIDTH, foot + 28, WIDTH) }
  for _, ratio in ipairs({ 1, 10, 100, 1000 }) do
    local x = x_of(ratio)
    parts[#parts + 1] = ('<line x1="%.1f" x2="%.1f" y1="%d" y2="%d"/>'):format(x, x, TOP - 8, foot)
    parts[#parts + 1] = ('<text class="faint" x="%.1f" y="%d" text-anchor="middle">%d×</text>'):format(
      x,
      foot + 16,
      ratio
    )
  end
  return table.concat(tables.extend(parts, bars), "\n") .. "\n</svg>\n"
end
