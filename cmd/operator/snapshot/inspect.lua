local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local format = require("cmd.lib.format")
local json = require("json")
local keys = require("server.state.keys")

local FAILURE = "Error inspecting snapshot"

--- A row for each table of the store that has any keys, the largest first.
---@param summary core.SnapshotSummary
---@return { Name: string, Count: integer, Sum: integer }[]
local function statistics(summary)
  local names, rows = { [keys.PLACE] = "node_profiles", [keys.PLACE + 1] = "node_usage" }, json.array()
  for name, key in pairs(keys) do
    if type(key) == "function" and name ~= "number" and name ~= "last_part" then
      names[key():byte()] = name
    end
  end
  for id, counted in pairs(summary.tables) do
    local name = ("_" .. (names[id] or ("table" .. id))):gsub("_(%l)", string.upper)
    rows[#rows + 1] = { Name = name, Count = counted.keys, Sum = counted.bytes }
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
    local directory = cli:must(FAILURE, files.temporary_directory("drover-snapshot-"))
    local _ <close> = async.defer(function()
      files.remove_tree(directory)
    end)
    local state = directory .. "/state"
    local meta, created = cli:must(FAILURE, require("snapshot.archive").unpack(args[1], state))
    local stats = statistics(cli:must(
      FAILURE,
      async.await(function(wake)
        require("core.replica").inspect(state, wake)
      end)
    ))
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
