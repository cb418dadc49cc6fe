--- Posts each batch of events to a URL, signed so that the receiver knows where it comes from.
local hmac = require("drover.hmac")
local json = require("drover.json")
local time = require("drover.time")

local MOST_QUOTED = 200

return {
  name = "webhook-sink",
  api = 1,
  summary = "Posts events to a URL, with a signature.",
  needs = { "http" },
  config = {
    url = { type = "string", doc = "Where to post." },
    secret = { type = "string", secret = true, doc = "The key of the signatures." },
  },
  hooks = {
    deliver_events = function(_, ctx)
      local head = ('{"Sink":%s,"Gap":%s'):format(json.encode(ctx.sink), json.encode(ctx.gap or json.null))
      local body = head .. ',"Events":[' .. table.concat(ctx.lines, ",") .. "]}"
      -- The time is signed too, so that a receiver can refuse a request that was recorded earlier.
      local seconds = tostring(ctx.now // time.SECOND)
      local response, problem = ctx:http({
        url = ctx.config.url,
        body = body,
        headers = {
          ["Content-Type"] = "application/json",
          ["X-Drover-Timestamp"] = seconds,
          ["X-Drover-Signature"] = "sha256=" .. hmac.sha256(ctx.config.secret, seconds .. "." .. body),
        },
      })
      if not response then
        ctx:reject("%s", problem)
      elseif response.status // 100 ~= 2 then
        ctx:reject("the endpoint answered %d: %s", response.status, response.body:sub(1, MOST_QUOTED))
      end
    end,
  },
}
