--- Tells systemd how the agent is, under `Type=notify` or `Type=notify-reload`.
local notify = require("core.notify")
local sys = require("core.sys")
local logger = require("log").named("agent")

local supervisor = {}

local address = notify.take_address()

---@param message string
local function send(message)
  local problem = address and address ~= "" and select(2, notify.send(address, message))
  if problem then
    logger:warn("cannot notify the service manager", "error", problem)
  end
end

--- Also after a reload, whatever came of it.
---@param status string what `systemctl status` shows
function supervisor.ready(status)
  send("READY=1\nSTATUS=" .. status:match("[^\n]*"))
end

function supervisor.reloading()
  send(("RELOADING=1\nMONOTONIC_USEC=%d"):format(sys.steady() // 1000))
end

---@param patience integer? nanoseconds that it may take, if that is more than a moment
function supervisor.stopping(patience)
  send("STOPPING=1" .. (patience and ("\nEXTEND_TIMEOUT_USEC=%d"):format(patience // 1000) or ""))
end

return supervisor
