local HOUR = 3600 * 1000000000

--- 2 January 1970 was a Friday.
local function errors_at(t, hour, operation)
  return t:run("validate_job", t:job("web.nomad.hcl"), { now = (24 + hour) * HOUR, operation = operation }).errors
end

return {
  ["lasts from Friday afternoon until Monday"] = function(t)
    t:equal({ #errors_at(t, 14), #errors_at(t, 15), #errors_at(t, 71), #errors_at(t, 72) }, { 0, 1, 1, 0 })
  end,
  ["lets a revert through"] = function(t)
    t:equal(errors_at(t, 16, "revert"), {})
  end,
}
