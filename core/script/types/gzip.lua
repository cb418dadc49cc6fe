---@meta core.gzip
local gzip = {}

---@class core.Gzip
local Gzip = {}

--- It favours speed over size.
---@return core.Gzip
function gzip.compressor() end

---@return core.Gzip
function gzip.decompressor() end

--- Takes some of the input, and gives at most 256 KiB. Call it until all the input is used.
---@param bytes string? nil when the input has ended: call until `ended`, or until nothing comes
---@param used integer? how much of it has been taken already
---@return string? output
---@return any used or what is wrong with the input
---@return boolean? ended
function Gzip:next(bytes, used) end

return gzip
