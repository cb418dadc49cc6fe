local OPTIONS = { config = { webhook = "https://chat.example.com/hook" }, http = { status = 200, body = "" } }

local function requests_for(t, status)
  local event = { Topic = "Node", Key = "1", Payload = { Node = { Name = "n1", Status = status } } }
  return t:run("on_event", event, OPTIONS).requests
end

return {
  ["tells of a node that is down, and not of one that is up"] = function(t)
    t:equal(requests_for(t, "down")[1].body, '{"text":"The node n1 is down"}')
    t:equal(requests_for(t, "ready"), {})
  end,
}
