local format = require("cmd.lib.format")
local reading = require("cmd.alloc.reading")
local tables = require("util.tables")
local target = require("cmd.alloc.target")

---@param cli cmd.Session
---@param infos table[]
local function print_files(cli, infos)
  local rows = { { "Mode", "Size", "Modified Time", "Name" } }
  for _, info in ipairs(infos) do
    local size = cli.options.H and info.Size or format.bytes(info.Size)
    rows[#rows + 1] =
      { info.FileMode, size, format.time(info.ModTime), info.Name .. (info.IsDir and "/" or "") }
  end
  if cli.options.stat then
    table.insert(rows[1], 4, "Content Type")
    table.insert(rows[2], 4, infos[1].ContentType)
  end
  cli:say(format.columns(rows))
end

---@type cmd.Command
return {
  summary = "List or print an allocation's files",
  usage = "[<allocation>] [<path>]",
  help = [[Lists a directory of an allocation, or prints a file. The path starts at the allocation's own directory,
which is the default. Files in a task's secrets and private directories cannot be read.]],
  flags = {
    "verbose",
    { "H", "bool", "Give sizes in bytes." },
    { "stat", "bool", "Describe the path, and do not list or print it." },
    target.JOB,
    target.GROUP,
    reading.FOLLOW,
    reading.TAIL,
    reading.LINES,
    reading.BYTES,
  },
  run = function(options, args, cli)
    reading.check_flags(cli)
    local stub, files = target.stub(cli, args[1]), cli.client.FileSystem
    local request = { AllocID = stub.ID, Path = args[2] or "/" }
    local info, problem = files.Stat(request)
    if not info then
      cli:fail("%s", problem)
    elseif options.stat then
      return print_files(cli, { info })
    elseif info.IsDir then
      return print_files(cli, cli:must("Error listing alloc dir", files.List(request)) or {})
    end
    -- Frames, because on the plain routes Nomad's agents pass off an error as the file's content.
    reading.copy(cli, function(origin, offset, follow)
      local range = { Origin = origin, Offset = offset, Follow = follow }
      return reading.framed(cli, (cli:must("Error reading file", files.Stream(tables.merge(request, range)))))
    end, function(bytes)
      cli:write(bytes)
    end)
  end,
}
