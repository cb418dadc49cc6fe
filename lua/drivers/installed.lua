--- What a program of this machine says when it is asked for its version.
---
--- Asking takes longer than the agent's whole start, so it is done beside it. The answer is kept in the
--- state directory, so that a node does not lose attributes for a moment each time its agent restarts.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local program = require("drivers.program")

local installed = {}

local PATIENCE = 30 * duration.SECOND

---@class drivers.Installed
---@field path string? with no links in it; absent if the program is not in the agent's PATH
---@field answer string? absent until it has answered
---@field package option string
---@field package memo string
---@field package stamp string?
---@field package current boolean?
local Installed = {}
Installed.__index = Installed

---@param settings client.Settings
---@param name string
---@param option string
---@return drivers.Installed
function installed.find(settings, name, option)
  local found = program.find(name)
  local self =
    { path = found and fs.realpath(found), option = option, memo = settings.state_dir .. "/version." .. name }
  local info = self.path and fs.stat(self.path)
  if info then
    self.stamp = ("drover-version 1\n%s %d %d\n"):format(self.path, info.size, info.modified)
    local stamp, answer = (files.read(self.memo) or ""):match("^(drover%-version 1\n[^\n]*\n)(.+)")
    self.answer, self.current = answer, stamp == self.stamp
  end
  return setmetatable(self, Installed)
end

--- Asks, unless this very program has answered before.
---@return boolean asked
function Installed:ask()
  if not self.stamp or self.current then
    return false
  end
  local result
  async.timeout(PATIENCE, function()
    result = require("process").run({ self.path, self.option })
  end)
  self.answer = result and result.code == 0 and result.stdout .. result.stderr or nil
  if self.answer then
    files.replace(self.memo, self.stamp .. self.answer)
  end
  return true
end

return installed
