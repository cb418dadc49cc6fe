--- Who a task runs as, and whom a plugin's `denied_host_uids` and `denied_host_gids` forbid.
local exec = require("core.exec")
local ranges = require("util.ranges")
local sys = require("core.sys")

local users = {}

---@class drivers.Denied
---@field uids Ranges
---@field gids Ranges

---@param options table a plugin's
---@return drivers.Denied?, string?
function users.denied(options)
  local uids, bad_uids = ranges.parse(options.denied_host_uids or "")
  local gids, bad_gids = ranges.parse(options.denied_host_gids or "")
  if not uids or not gids then
    return nil, bad_uids and "denied_host_uids: " .. bad_uids or "denied_host_gids: " .. bad_gids
  end
  return { uids = uids, gids = gids }
end

--- Nothing if the task is to run as the agent does.
---@param name string a name or an ID; empty for the agent's own
---@param denied drivers.Denied
---@return core.User?, string?
function users.find(name, denied)
  if name == "" and #denied.uids + #denied.gids == 0 then
    return nil
  end
  local user, problem = exec.user(name == "" and sys.uid() or name)
  if not user then
    return nil, problem or ("unknown user %s"):format(name == "" and sys.uid() or name)
  elseif ranges.contain(denied.uids, user.uid) then
    return nil, ("running as uid %d is disallowed"):format(user.uid)
  end
  for _, group in ipairs(user.groups) do
    if ranges.contain(denied.gids, group) then
      return nil, ("running as gid %d is disallowed"):format(group)
    end
  end
  return user.uid ~= sys.uid() and user or nil
end

return users
