local MINUTE = 60 * 1000000000

--- The count that it asks for, when the group was last set to 4 at time 0.
local function count_for(t, depth, minutes)
  local result = t:run("on_timer", minutes * MINUTE, {
    config = { job = "worker", group = "main", url = "http://queue/depth" },
    http = { status = 200, body = tostring(depth) },
    calls = {
      ["Job.ScaleStatus"] = { TaskGroups = { main = { Desired = 4, Events = { { Time = 0 } } } } },
      ["Job.Scale"] = {},
    },
  })
  return result.calls[2] and result.calls[2].request.Count
end

return {
  ["grows at once, up to the most"] = function(t)
    t:equal({ count_for(t, 550, 1), count_for(t, 99999, 1) }, { 6, 10 })
  end,
  ["shrinks only after the cooldown"] = function(t)
    t:equal(count_for(t, 0, 1), nil)
    t:equal(count_for(t, 0, 6), 1)
  end,
}
