--- The step that takes an ended allocation out of Consul: first its services, and then the tokens that they need.
local consul = require("consul")
local duration = require("util.duration")

local PATIENCE = 2 * duration.SECOND

---@param runner client.AllocRunner
local function clean_up(runner)
  if runner.consul then
    runner.consul:withdraw()
  end
  for _, cluster in pairs(consul.opened()) do
    if cluster.registrar and runner.consul then
      cluster.registrar:await_removal(PATIENCE, "_nomad-task-" .. runner.id)
    elseif cluster.registrar then
      cluster.registrar:doubt() -- an earlier agent may have left some
    end
  end
  if runner.state.ConsulTokens then
    require("consul.tokens").release(runner)
  end
end

---@type client.AllocStep
return { clean_up = clean_up }
