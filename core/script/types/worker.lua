---@meta core.worker

--- A failure is `nil, message, errno_name`. `client.staging` builds on this.
local worker = {}

--- See core/exec/confine.h.
---@param home string
---@param uid integer
---@param gid integer
---@param allowed table<string, string>? the modes of each path; without it, paths are not limited
---@return true?, string?, string?
function worker.confine(home, uid, gid, allowed) end

--- See core/exec/unpack.h.
---@param source string
---@param into string
---@param options { single: string?, most_bytes: integer?, most_files: integer? }
---@return string? owners
---@return string?
function worker.unpack(source, into, options) end

--- Kills a process that leads a group, and has not been reaped, with all of that group.
---@param leader integer
---@param signal integer? in place of SIGKILL
function worker.kill_group(leader, signal) end

return worker
