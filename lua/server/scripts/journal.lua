--- Sends scripts' logs and failures to the store, a few times a second, so that every server can show them.
local async = require("async")
local duration = require("util.duration")
local metrics = require("util.metrics")
local sys = require("core.sys")
local logger = require("log").named("server.scripts")

local journal = {}

local PAUSE, MOST_WAITING = 200 * duration.MILLISECOND, 128

--- The requests of Script.Report that are yet to be sent, by script.
local waiting, sending, writing, sent = {}, false, false, async.signal()

---@param server server.Access
local function send(server)
  while next(waiting) do
    local reports = waiting
    waiting, writing = {}, true
    for name, report in pairs(reports) do
      local failure, times = report.LastFailure, report.Failures
      if failure then
        logger:warn(
          "a script failed",
          "script",
          name,
          "hook",
          failure.Hook,
          "times",
          times,
          "error",
          failure.Text
        )
      end
      -- Without a leader, or in a server that is stopping, the line above is all that is kept.
      async.try(server.write, server, "Script.Report", report)
    end
    writing = false
    sent:notify()
    async.sleep(PAUSE)
  end
  sending = false
end

---@param server server.Access
---@param script table
---@param hook string
---@param text string
---@param kind string? of a failure
function journal.add(server, script, hook, text, kind)
  local report = waiting[script.Name] or { Name = script.Name, Lines = {}, Failures = 0 }
  local line = { Time = sys.now(), Version = script.Version, Hook = hook, Text = text, Failure = kind }
  waiting[script.Name] = report
  if kind then
    report.Failures, report.LastFailure = report.Failures + 1, line
    metrics.count("drover.script.failures", 1, { script = script.Name, hook = hook, kind = kind })
  end
  if #report.Lines < MOST_WAITING then
    table.insert(report.Lines, line)
  elseif #report.Lines == MOST_WAITING then
    local notice = "(lines came too fast, and some are left out)"
    table.insert(report.Lines, { Time = line.Time, Version = line.Version, Hook = hook, Text = notice })
  end
  if not sending then
    sending = true
    async.spawn(send, server)
  end
end

--- For a thread that is about to end.
function journal.settle()
  while writing or next(waiting) do
    sent:wait()
  end
end

return journal
