local function ask(t, http)
  return t:run(
    "gate_promotion",
    { JobID = "a b" },
    { config = { url = "http://metrics/?job=JOB" }, http = http }
  )
end

return {
  ["goes by the rate"] = function(t)
    local result = ask(t, { status = 200, body = "0.001" })
    t:equal({ result.errors, result.requests[1].url }, { {}, "http://metrics/?job=a%20b" })
    t:contains(ask(t, { status = 200, body = "0.2" }).errors, "the error rate is 0.2")
  end,
  ["holds when there is no answer"] = function(t)
    local result = ask(t, function()
      return nil, "connection refused"
    end)
    t:contains(result.errors, "unknown: connection refused")
  end,
}
