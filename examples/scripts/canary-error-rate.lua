-- drover script apply -set 'url=http://metrics.example.com/errors?job=JOB' \
--   -grant http://metrics.example.com canary-error-rate.lua
local function escape(character)
  return ("%%%02X"):format(character:byte())
end

return {
  name = "canary-error-rate",
  api = 1,
  summary = "Promotes canaries only while their error rate is low.",
  needs = { "http" },
  config = {
    url = { type = "string", doc = "Answers with a number. JOB in it stands for the job's ID." },
    most = { type = "number", default = 0.01 },
  },
  hooks = {
    gate_promotion = function(deployment, ctx)
      local url = ctx.config.url:gsub("JOB", { JOB = deployment.JobID:gsub("[^%w.-]", escape) })
      local response, problem = ctx:http({ url = url })
      local rate = response and response.status == 200 and tonumber(response.body)
      -- An error would let the promotion through, so not knowing is a reason to reject.
      if not rate then
        ctx:reject("the error rate is unknown: %s", problem or "the answer is not a number")
      elseif rate > ctx.config.most then
        ctx:reject("the error rate is %g, above %g", rate, ctx.config.most)
      end
    end,
  },
}
