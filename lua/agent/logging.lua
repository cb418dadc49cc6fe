--- Where the agent's log goes: to standard output, and also to a file and to syslog if it is told so.
local duration = require("util.duration")
local fs = require("core.fs")
local log = require("core.log")
local strings = require("util.strings")

local STDOUT = 1
local DEFAULT_NAME, DEFAULT_AGE = "nomad.log", 24 * duration.HOUR

-- stylua: ignore
local FACILITIES = {
  KERN = 0, USER = 1, MAIL = 2, DAEMON = 3, AUTH = 4, SYSLOG = 5, LPR = 6, NEWS = 7, UUCP = 8, CRON = 9,
  AUTHPRIV = 10, FTP = 11, LOCAL0 = 16, LOCAL1 = 17, LOCAL2 = 18, LOCAL3 = 19, LOCAL4 = 20, LOCAL5 = 21,
  LOCAL6 = 22, LOCAL7 = 23,
}

local logging = {}

---@param config table an AgentConfig
---@return string? path
function logging.file_of(config)
  local path = config.LogFile
  if path:find("/$") or (fs.stat(path) or {}).kind == "directory" then
    return strings.trim_end(path, "/") .. "/" .. DEFAULT_NAME
  end
  return path ~= "" and path or nil
end

--- Calling it again opens the file anew, as logrotate expects.
---@param config table an AgentConfig
---@return true?, string?
function logging.apply(config)
  local facility = FACILITIES[config.SyslogFacility:upper()]
  if config.EnableSyslog and not facility then
    return nil,
      ("syslog_facility: %q is not a facility, such as DAEMON or LOCAL0"):format(config.SyslogFacility)
  end
  local age = duration.parse(config.LogRotateDuration) or 0
  local ok, problem = log.to_file(
    logging.file_of(config),
    config.LogRotateBytes,
    age > 0 and age or DEFAULT_AGE,
    config.LogRotateMaxFiles
  )
  if not ok then
    return nil, "log_file: " .. problem
  end
  if config.EnableSyslog then
    log.to_syslog(facility)
  end
  log.configure(config.LogLevel:lower(), config.LogJson, STDOUT)
  return true
end

return logging
