--- What the machine itself takes for the things that the other figures cannot go below.
local measure = require("tests.bench.measure")
local process = require("process")
local sys = require("core.sys")

local SYNCS, MIB = 500, 256

local function ms_of(command)
  local began = sys.steady()
  assert(process.run(command).code == 0, "cannot run " .. command[1])
  return measure.ms_since(began)
end

return {
  alone = true,
  figures = {
    { key = "sync", label = "The machine: a synced write of 4 KiB", unit = "ms" },
    { key = "disk", label = "The machine: writing and syncing a large file", unit = "MiB/s" },
    { key = "exec", label = "The machine: from starting sh until it ends", unit = "ms" },
  },
  run = function(subject)
    local path = subject.program .. ".floor"
    local function dd(...)
      return ms_of({ "dd", "if=/dev/zero", "of=" .. path, ... })
    end
    local large = dd("bs=1M", "count=" .. MIB, "conv=fsync")
    local small = dd("bs=4K", "count=" .. SYNCS, "conv=notrunc", "oflag=dsync")
    assert(os.remove(path))
    local exec = measure.median(101, function()
      return ms_of({ "/bin/sh", "-c", ":" })
    end)
    return { sync = small / SYNCS, disk = MIB / large * 1000, exec = exec }
  end,
}
