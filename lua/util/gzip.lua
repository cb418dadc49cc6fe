--- Writing gzip.
local gzip = {}

--- Returns a function that compresses bytes for `write`, and with nil ends the stream.
---@param write fun(compressed: string)
---@return fun(bytes: string?)
function gzip.writer(write)
  local compressor = require("core.gzip").compressor()
  return function(bytes)
    local used = 0
    repeat
      local output, ended
      output, used, ended = compressor:next(bytes, used)
      write(assert(output, used))
    until ended or bytes and used == #bytes
  end
end

return gzip
