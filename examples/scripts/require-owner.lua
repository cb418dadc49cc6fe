-- drover script apply require-owner.lua
return {
  name = "require-owner",
  api = 1,
  summary = "Refuses jobs that do not name an owning team.",
  config = {
    key = { type = "string", default = "owner", doc = "The meta key that names the team." },
  },
  hooks = {
    validate_job = function(job, ctx)
      if ((job.Meta or {})[ctx.config.key] or "") == "" then
        ctx:reject("meta.%s is missing; set it to your team's name", ctx.config.key)
      end
    end,
  },
}
