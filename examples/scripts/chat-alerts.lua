-- drover script apply -set webhook=@webhook.txt -grant https://hooks.slack.com chat-alerts.lua
local json = require("drover.json")

local function news_of(event)
  local deployment, node = event.Payload.Deployment, event.Payload.Node
  if deployment and deployment.Status == "failed" then
    return ("The deployment of %s failed: %s"):format(deployment.JobID, deployment.StatusDescription)
  elseif node and node.Status == "down" then
    return ("The node %s is down"):format(node.Name)
  end
end

--- What has been said of each object. It is only a cache: the script may be loaded afresh at any time.
local told = {}

return {
  name = "chat-alerts",
  api = 1,
  summary = "Tells a chat channel of failed deployments, and of nodes that are down.",
  topics = { "Deployment", "Node" },
  needs = { "http" },
  config = {
    webhook = { type = "string", secret = true, doc = "The URL of an incoming webhook." },
  },
  hooks = {
    on_event = function(event, ctx)
      local text = news_of(event)
      if text and told[event.Key] ~= text then
        local response = assert(ctx:http({
          url = ctx.config.webhook,
          headers = { ["Content-Type"] = "application/json" },
          body = json.encode({ text = text }),
        }))
        assert(response.status < 300, "the webhook answered " .. response.status)
      end
      told[event.Key] = text
    end,
  },
}
