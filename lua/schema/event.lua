--- Events, and subscriptions to them.
local schema = require("schema")

schema.record("EventHeading", {
  doc = "An event, apart from its Payload, whose record depends on the topic.",
  { "Topic", "string" },
  { "Type", "string" },
  { "Key", "string", doc = "The ID or name of what changed." },
  { "Namespace", "string" },
  { "FilterKeys", "[]string", doc = "Further keys that a subscription can name." },
  { "Index", "uint", doc = "Of the write. All its events share it." },
})

local event = {}

--- Reads subscriptions such as "Job" and "Allocation:web". None at all stands for everything.
---@param texts string[]?
---@return table<string, string[]>? keys by topic
---@return string? problem
function event.parse_topics(texts)
  local wanted = {}
  for _, text in ipairs(texts and texts[1] and texts or { "*" }) do
    local topic, colon, key = text:match("^([^:]*)(:?)(.*)")
    if key:find(":") then
      return nil, ("Invalid topic query: %q is not TOPIC or TOPIC:KEY"):format(text)
    end
    wanted[topic] = wanted[topic] or {}
    table.insert(wanted[topic], colon == "" and "*" or key)
  end
  return wanted
end

return event
