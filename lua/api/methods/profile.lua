--- Where any agent's processor time goes.
local api = require("api")
local async = require("async")
local duration = require("util.duration")
local sys = require("core.sys")

local USUAL_SECONDS, MOST_SECONDS, BETWEEN_PIECES = 10, 3600, duration.SECOND // 4

api.method("Agent.Profile", {
  doc = "Samples an agent's Lua, scripts included, and sends the stacks as they come: a line for each, folded.",
  route = "GET /v1/agent/profile",
  query = { seconds = "Seconds" },
  request = { { "Seconds", "int", doc = "10 by default, and at most 3600." } },
  any_agent = true,
  streams = true,
  content_type = function()
    return "text/plain; charset=utf-8"
  end,
  allow = { agent = "write" },
  node = function(request, ctx)
    if request.Seconds < 0 or request.Seconds > MOST_SECONDS then
      return nil, ("seconds must be from 1 to %d"):format(MOST_SECONDS), 400
    end
    local profile <close> = require("core.sampler").start()
    if not profile then
      return nil, "this agent is already being profiled", 409
    end
    local seconds = request.Seconds == 0 and USUAL_SECONDS or request.Seconds
    local ends, sent = sys.steady() + seconds * duration.SECOND, ctx.send("")
    while sent and sys.steady() < ends do
      async.sleep(BETWEEN_PIECES)
      sent = ctx.send(profile:take())
    end
  end,
})
