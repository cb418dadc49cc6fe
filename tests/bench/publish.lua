--- Puts the figures of a run into the tables of docs/performance.md, and draws its chart again. The rows of other
--- workloads stay as they are.
local files = require("util.files")
local fs = require("core.fs")
local tables = require("util.tables")

local publish = {}

local TABLES = {
  beside = { "Workload", "Runs", "Figure", "Unit", "drover", "Nomad", "Better by", "Target" },
  alone = { "Workload", "Runs", "Figure", "Unit", "drover", "Target" },
}

local function marked(kind)
  return ("(<!%%-%%- figures: %s %%-%%->\n)(.-)(<!%%-%%- end %%-%%->)"):format(kind)
end

--- The rows of a table of the page, each a map from heading to cell, under the workloads in their order.
function publish.read(page, kind)
  local workloads, number = {}, 0
  for line in assert(select(2, page:match(marked(kind))), "the page has no table " .. kind):gmatch("|[^\n]+") do
    local row, column = {}, 0
    for cell in line:gmatch("([^|]+)|") do
      column = column + 1
      row[TABLES[kind][column]] = cell:match("^%s*(.-)%s*$")
    end
    number = number + 1
    if number > 2 then
      workloads[#workloads + 1] = row.Workload ~= "" and { name = row.Workload } or nil
      table.insert(workloads[#workloads], row)
    end
  end
  return workloads
end

local function render(workloads, kind)
  local headings = TABLES[kind]
  local lines = { "| " .. table.concat(headings, " | ") .. " |", ("|---"):rep(#headings) .. "|" }
  for _, workload in ipairs(workloads) do
    for _, row in ipairs(workload) do
      local cells = tables.map(headings, function(heading)
        return row[heading] == "" and " " or (" %s "):format(row[heading])
      end)
      lines[#lines + 1] = "|" .. table.concat(cells, "|") .. "|"
    end
  end
  return "\n" .. table.concat(lines, "\n") .. "\n\n"
end

local function typeset(cell)
  local grouped = cell:gsub("%f[%d.]%d%d%d%d+", function(digits)
    return (digits:reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse())
  end)
  return cell == "-" and "" or (grouped:gsub("(%d)x$", "%1×"))
end

local function rows_of(result)
  local workload =
    { name = ("`%s`"):format(result.name) .. (result.scale ~= 1 and (" ×%g"):format(result.scale) or "") }
  for number, cells in ipairs(result.rows) do
    local row = { Workload = number == 1 and workload.name or "", Runs = number == 1 and result.runs or "" }
    for column, heading in ipairs(require("tests.bench.figures").HEADINGS) do
      row[heading] = column > 2 and typeset(cells[column]) or cells[column]
    end
    row.Target = not result.compared and row.Target:find("×$") and "" or row.Target
    row.Target = row.Target .. (row.Verdict == "missed" and ", **missed**" or "")
    workload[number] = row
  end
  return workload
end

--- The page with these results, each `{ name, scale, runs, rows, compared }`.
function publish.update(page, results)
  for _, result in ipairs(results) do
    local kind, fresh = result.compared and "beside" or "alone", rows_of(result)
    local workloads = publish.read(page, kind)
    local place = #workloads + 1
    for number, workload in ipairs(workloads) do
      place = workload.name == fresh.name and number or place
    end
    workloads[place] = fresh
    page = page:gsub(marked(kind), function(head, _, foot)
      return head .. render(workloads, kind) .. foot
    end)
  end
  return page
end

function publish.write(results)
  local page = publish.update(assert(files.read("docs/performance.md")), results)
  assert(fs.write("docs/performance.md", page))
  assert(fs.write("docs/performance.svg", require("tests.bench.chart")(publish.read(page, "beside"))))
end

return publish
