local schema = require("schema")
local store = require("client.store")

schema.record("SavedAllocation", { { "Alloc", "Allocation" }, { "State", "?ClientAllocState" } })
schema.record("SavedClient", { { "Allocations", "map[SavedAllocation]" } })

---@type cmd.Command
return {
  summary = "Print what a stopped client has saved",
  usage = "<data dir>",
  help = [[
Prints the allocations that a client knows, and how far their tasks have come, as JSON, their tokens included.
The directory is its data_dir or state_dir. It is for debugging, and any release may change its form.]],
  offline = true,
  run = function(_, args, cli)
    local stat = require("core.fs").stat
    local directory = stat(args[1] .. "/identity") and args[1] or args[1] .. "/client"
    if not stat(directory .. "/identity") then
      cli:fail("%s is not the directory of a drover client", args[1])
    end
    local opened, found = cli:must("Error opening the state", store.open(directory, true)), {}
    for _, saved in ipairs(cli:must("Error reading the state", opened:load())) do
      found[saved.alloc.ID] = { Alloc = saved.alloc, State = saved.state }
    end
    opened:close()
    cli:write(schema.type("SavedClient"):to_json({ Allocations = found }) .. "\n")
  end,
}
