--- The program itself, stripped.
local fs = require("core.fs")
local process = require("process")

return {
  figures = { { key = "mib", label = "The binary, stripped", unit = "MiB", at_most = 5 } },
  run = function(subject)
    local stripped = subject.program .. ".stripped"
    assert(process.run({ "strip", "-o", stripped, subject.program }).code == 0, "cannot strip it")
    assert(process.run({ stripped, "version" }).code == 0, "it does not run once it is stripped")
    local size = assert(fs.stat(stripped)).size
    assert(os.remove(stripped))
    return { mib = size / (1 << 20) }
  end,
}
