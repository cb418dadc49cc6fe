--- Notices when the files of a key pair or an authority change. It asks for their times, which unlike inotify
--- also works across a swapped link and on a network's file system.
local async = require("async")
local duration = require("util.duration")
local fs = require("core.fs")
local logger = require("log").named("tls")

local watch = {}

local PERIOD = 2 * duration.SECOND

local wanted, task

---@param settings tls.Settings
---@return string
function watch.stamp(settings)
  local parts = {}
  for _, name in ipairs({ "ca_file", "ca_path", "cert_file", "key_file" }) do
    local info = settings[name] and fs.stat(settings[name])
    parts[#parts + 1] = info and info.modified .. " " .. info.size or "-"
  end
  return table.concat(parts, " ")
end

--- Files are read once they have stood still for a period, so that a pair is not caught half written.
---@param material tls.Material
local function check(material)
  local stamp, earlier = watch.stamp(material.settings), material.last_seen
  material.last_seen = stamp
  if stamp ~= material.stamp and stamp == earlier then
    local file = material.settings.cert_file or material.settings.ca_file or material.settings.ca_path
    local _, problem = require("tls.registry").refresh(material)
    material.stamp = stamp
    if problem then
      logger:error("a changed certificate is not used", "error", problem)
    else
      logger:info("using changed certificates", "file", file)
    end
  end
end

--- For the agent's main thread. Nothing runs until there is a file to watch.
---@param on boolean
function watch.enable(on)
  wanted = on
  if task and not on then
    task = task:cancel()
  end
end

--- There is a file to watch.
function watch.start()
  task = task
    or wanted
      and async.spawn(function()
        while true do
          async.sleep(PERIOD)
          for _, material in ipairs(require("tls.registry").all()) do
            check(material)
          end
        end
      end)
end

return watch
