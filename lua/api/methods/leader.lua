--- The writes that the leader's own parts make.
local api = require("api")
local state = require("server.state")
require("schema.plan")

api.method("Leader.Establish", {
  doc = "Adds what every cluster has.",
  allow = "internal",
  write = function(db)
    state.namespaces.add_built_in(db)
    state.autopilot.establish(db)
    state.scheduling.establish(db)
    state.keyring.establish(db)
    require("server.events.journal").establish(db)
    return {}
  end,
})

api.method("Leader.Migrate", {
  doc = "Takes the state one step towards a newer format.",
  request = { { "Format", "uint" } },
  allow = "internal",
  write = function(db, request)
    require("server.formats").advance(db, request.Format)
    return {}
  end,
})

api.method("Leader.FireTimers", {
  doc = "Does what has become due.",
  allow = "internal",
  write = function(db)
    state.timers.fire(db)
    return {}
  end,
})

for name, dry in pairs({ ApplyPlan = false, TryPlan = true }) do
  api.method("Leader." .. name, {
    doc = dry and "Finds what a plan could not place." or "Carries out a slice of a plan.",
    request = { { embed = "Plan" } },
    reply = { { embed = "PlanOutcome" } },
    allow = "internal",
    dry = dry,
    write = function(db, plan)
      return state.plans.apply(db, plan, dry)
    end,
  })
end

api.method("Leader.FindSuited", {
  doc = "Finds the nodes that meet the constraints of each group of a system job.",
  request = { { "Asks", "map[PlanAsk]" } },
  reply = { { "Suited", "map[[]string]" }, { "Nodes", "[]NodeBrief" } },
  allow = "internal",
  dry = true,
  write = function(db, request)
    return state.nodes.suited(db, request.Asks)
  end,
})

api.method("Leader.FailEval", {
  doc = "Gives up on an evaluation.",
  request = { { "EvalID", "string" }, { "Reason", "string" } },
  allow = "internal",
  write = function(db, request)
    local eval = state.evals.get(db, request.EvalID)
    if eval and state.evals.is_open(eval) then
      state.evals.close(db, eval, "failed", request.Reason)
    end
    return {}
  end,
})

api.method("Leader.Collect", {
  doc = "Removes a slice of what has ended, and says where the next begins.",
  request = { { "Phase", "string" }, { "From", "string" }, { "Force", "bool" } },
  reply = { { "Next", "string" } },
  allow = "internal",
  write = function(db, request)
    return {
      Next = state.garbage[request.Phase](db, request.From ~= "" and request.From or nil, request.Force),
    }
  end,
})
