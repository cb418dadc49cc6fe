-- drover script apply -scope prod -set zone=Europe/Berlin change-freeze.lua
local time = require("drover.time")

local FRIDAY, SATURDAY, SUNDAY = 5, 6, 0

return {
  name = "change-freeze",
  api = 1,
  summary = "Refuses new versions of services from Friday afternoon until Monday. Reverts and scaling go on.",
  config = {
    zone = { type = "string", default = "UTC" },
    hour = { type = "integer", default = 15, doc = "When it starts on Friday." },
  },
  hooks = {
    validate_job = function(job, ctx)
      local date = time.date(ctx.now, ctx.config.zone)
      local frozen = date.weekday == SATURDAY
        or date.weekday == SUNDAY
        or date.weekday == FRIDAY and date.hour >= ctx.config.hour
      if not frozen or job.Type ~= "service" or (job.Meta or {}).emergency then
        return
      elseif ctx.operation == "register" then
        ctx:reject("changes are frozen until Monday; in an emergency, say why in meta.emergency")
      elseif ctx.operation == "plan" then
        ctx:warn("changes are frozen until Monday")
      end
    end,
  },
}
