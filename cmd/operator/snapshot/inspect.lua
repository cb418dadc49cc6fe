local async = require("async")
local dump = require("cmd.lib.dump")
local duration = require("util.duration")
local format = require("cmd.lib.format")
local json = require("json")

local FAILURE = "Error inspecting snapshot"

--- A row for each table of the store that has any keys, the largest first.
---@param summary core.SnapshotSummary
---@return { Name: string, Count: integer, Sum: integer }[]
local function statistics(summary)
  local rows = json.array()
  for id, counted in pairs(summary.tables) do
    rows[#rows + 1] = { Name = dump.table_name(id), Count = counted.keys, Sum = counted.bytes }
  end
  table.sort(rows, function(a, b)
    return a.Sum > b.Sum or a.Sum == b.Sum and a.Name < b.Name
  end)
  return rows
end

---@type cmd.Command
return {
  summary = "Check and describe a saved snapshot",
  usage = "<file>",
  help = [[
Checks every checksum of a snapshot, and shows when it was taken and what it holds. The state is
unpacked under TMPDIR meanwhile.]],
  offline = true,
  flags = { "json" },
  run = function(_, args, cli)
    local stats, meta, created
    dump.with_snapshot(cli, FAILURE, args[1], function(state, ...)
      local summary, problem = async.await(function(wake)
        require("core.replica").inspect(state, wake)
      end)
      stats, meta, created = statistics(cli:must(FAILURE, summary, problem)), ...
    end)
    if cli:formatted(nil, { Meta = meta, Stats = stats }) then
      return
    end
    cli:say(format.pairs({
      { "Created", format.time(created * duration.SECOND) },
      { "ID", meta.ID },
      { "Size", format.bytes(meta.Size) },
      { "Index", meta.Index },
      { "Term", meta.Term },
      { "Version", meta.Version },
    }))
    local rows, count, size = { { "Type", "Count", "Size" } }, 0, 0
    for _, each in ipairs(stats) do
      rows[#rows + 1] = { each.Name, each.Count, format.bytes(each.Sum) }
      count, size = count + each.Count, size + each.Sum
    end
    rows[#rows + 1] = { " ", " ", " " }
    rows[#rows + 1] = { "Total", count, format.bytes(size) }
    cli:say("\n" .. format.columns(rows))
  end,
}
