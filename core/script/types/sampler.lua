---@meta core.sampler
---@class core.sampler
---@field PERIOD integer the nanoseconds of processor time that one sample stands for
local sampler = {}

--- It samples every thread until it is closed.
---@class core.Profile
local Profile = {}

--- The samples since the last call, as lines of "THREAD;OUTER;...;INNER COUNT". A function is
--- "NAME (FILE:LINE)" or "NAME (C)". After an innermost Lua function comes the "FILE:LINE" that it ran.
---@return string
function Profile:take() end

---@return core.Profile? profile nil if one is already being taken
function sampler.start() end

return sampler
