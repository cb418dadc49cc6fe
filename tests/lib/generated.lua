--- Checks that a generated file is current. With DROVER_REGENERATE=1, it rewrites the file instead.
local files = require("util.files")

return function(path, content)
  if os.getenv("DROVER_REGENERATE") then
    assert(require("core.fs").write(path, content))
  elseif files.read(path) ~= content then
    error(path .. " is out of date: run this test with DROVER_REGENERATE=1", 2)
  end
end
