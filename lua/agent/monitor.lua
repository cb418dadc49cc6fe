--- Sends the agent's log: as it is written, from its file, or from the journal. Each returns a problem, if any.
local async = require("async")
local duration = require("util.duration")
local file = require("core.file")
local log = require("core.log")
local process = require("process")
local schema = require("schema")
require("schema.client_files")

local monitor = {}

local HEARTBEAT, PIECE, USUAL_AGE = duration.SECOND, 48 * 1024, "72h"
local LEVELS = require("util.tables").set({ "trace", "debug", "info", "warn", "error" })

--- Passes on what `read` gives until it ends or the caller goes.
---@param read fun(): string?
---@param request table
---@param send fun(bytes: string): true?, string?
local function relay(read, request, send)
  local Frame = schema.type("StreamFrame")
  local sent = send("")
  while sent do
    local in_time, data = async.timeout(HEARTBEAT, read)
    if in_time and not data then
      return
    end
    local frame = in_time and { Data = data, FileEvent = "log" } or {}
    sent = send(request.PlainText and (frame.Data or "") or Frame:to_json(frame))
  end
end

---@param request table
---@param send fun(bytes: string): true?, string?
---@return string? problem, integer? status
function monitor.follow(request, send)
  local level = request.LogLevel == "" and "info" or request.LogLevel:lower()
  if not LEVELS[level] then
    return ("Unknown log level: %s"):format(request.LogLevel), 400
  elseif request.LogIncludeLocation then
    return "drover's log has no file and line to include", 400
  end
  local pipe <close>, writer = file.pipe()
  if not pipe then
    return tostring(writer), 500
  end
  ---@cast writer core.File
  local _ <close> = async.defer(function()
    log.untap(writer:fd())
    writer:close()
  end)
  if not log.tap(level, request.LogJSON, writer:fd()) then
    return "too many are following this agent's log", 429
  end
  local reader = process.reader(pipe)
  relay(function()
    return reader:read()
  end, request, send)
end

---@param request table
---@param send fun(bytes: string): true?, string?
---@param config table
---@return string? problem, integer? status
local function from_file(request, send, config)
  if request.ServiceName ~= "" or request.Follow then
    return "on_disk goes with neither service_name nor follow", 400
  end
  local path = require("agent.logging").file_of(config)
  if not path or (require("core.fs").stat(path) or {}).kind ~= "file" then
    return "this agent has no log_file that is a regular file", 400
  end
  local source <close>, problem = file.open(path)
  if not source then
    return problem, 500
  end
  local left = assert(source:stat()).size
  relay(function()
    async.pause()
    local data = left > 0 and source:read(math.min(left, PIECE)) or ""
    left = left - #data
    return data ~= "" and data or nil
  end, request, send)
end

--- The right to read an agent's log is no right to read other units'.
---@param name string
---@return boolean
local function is_own_unit(name)
  return #name <= 255
      and name:find("^[%w_][%w_:.@-]*$")
      and (name:find("nomad") or name:find("drover"))
      and true
    or false
end

---@param request table
---@param send fun(bytes: string): true?, string?
---@return string? problem, integer? status
local function from_journal(request, send)
  local age = duration.parse(request.LogsSince ~= "" and request.LogsSince or USUAL_AGE)
  if not age or age < 0 then
    return ("logs_since: %q is not a duration"):format(request.LogsSince), 400
  elseif not is_own_unit(request.ServiceName) then
    return 'give on_disk, or as service_name a systemd unit with "drover" or "nomad" in its name', 400
  end
  local since = ("--since=@%d"):format(math.max(os.time() - age // duration.SECOND, 0))
  local command = { "journalctl", "--no-pager", "--unit=" .. request.ServiceName, since }
  command[#command + 1] = request.Follow and "--follow" or nil
  local child <close>, problem = process.spawn(command, { stdout = "pipe", stderr = "stdout" })
  if not child then
    return problem, 500
  end
  relay(function()
    return child.stdout:read()
  end, request, send)
end

---@param request table
---@param send fun(bytes: string): true?, string?
---@param config table an AgentConfig
---@return string? problem, integer? status
function monitor.export(request, send, config)
  return (request.OnDisk and from_file or from_journal)(request, send, config)
end

return monitor
