--- Nodes, as operators see them.
local api = require("api")
local demands = require("acl.demands")
local state = require("server.state")
local tables = require("util.tables")
require("schema.allocation")
require("schema.node")

local NODE_ID = { "NodeID", "string" }
local UPDATED = { { "NodeModifyIndex", "uint" }, { "EvalIDs", "[]string" }, { "EvalCreateIndex", "uint" } }

api.method("Node.List", {
  doc = "Lists nodes.",
  route = "GET /v1/nodes",
  request = { { "Fields", "?NodeStubFields" } },
  query = { os = "Fields.OS", resources = "Fields.Resources" },
  reply = { { "Nodes", "[]NodeListStub" } },
  result = "Nodes",
  allow = { node = "read" },
  filters = true,
  read = function(db, request)
    return state.stubs.nodes(db, request)
  end,
})

api.method("Node.GetNode", {
  doc = "Reads a node.",
  route = "GET /v1/node/{NodeID}",
  request = { NODE_ID },
  reply = { { "Node", "?Node" } },
  result = "Node",
  missing = "node not found",
  allow = { node = "read", or_node = demands.related_node },
  read = function(db, request)
    local node = state.nodes.get(db, request.NodeID)
    return { Node = node, Index = node and node.ModifyIndex }
  end,
})

api.method("Node.GetAllocs", {
  doc = "Lists a node's allocations, each with its job.",
  route = "GET /v1/node/{NodeID}/allocations",
  request = { NODE_ID },
  reply = { { "Allocs", "[]Allocation" } },
  result = "Allocs",
  allow = { node = "read", lists = "namespace", shows = "read-job" },
  read = function(db, request)
    local allocs = tables.filter(state.allocs.of_node(db, request.NodeID), function(alloc)
      return not request.visible or request.visible(alloc.Namespace)
    end)
    for position, alloc in ipairs(allocs) do
      allocs[position] = state.allocs.whole(db, alloc)
    end
    return { Allocs = allocs }
  end,
})

--- Declares a method that changes a node. `act` returns the evaluations that it made.
---@param name string
---@param path string
---@param doc string
---@param fields table[]
---@param act fun(db: server.Db, node: table, request: table): string[]?, string?
local function action(name, path, doc, fields, act)
  api.method("Node." .. name, {
    doc = doc,
    route = "PUT /v1/node/{NodeID}/" .. path,
    request = { NODE_ID, table.unpack(fields) },
    reply = UPDATED,
    allow = { node = "write" },
    write = function(db, request)
      local node = state.nodes.get(db, request.NodeID)
      if not node then
        return nil, "node not found", 404
      end
      local ids, problem = act(db, node, request)
      return ids and {
        NodeModifyIndex = node.ModifyIndex,
        EvalIDs = ids,
        EvalCreateIndex = ids[1] and db.index,
      },
        problem,
        400
    end,
  })
end

action("Evaluate", "evaluate", "Has the scheduler look again at the jobs on a node.", {}, function(db, node)
  local ids = tables.extend(state.nodes.evaluate(db, node.ID), state.nodes.evaluate_system_jobs(db, node))
  return tables.keys(tables.set(ids))
end)

action("Deregister", "purge", "Forgets a node. Its allocations are lost.", {}, function(db, node)
  return state.nodes.remove(db, node)
end)

local ELIGIBILITY = { { "Eligibility", "string" } }

action(
  "UpdateEligibility",
  "eligibility",
  "Says whether a node gets new allocations.",
  ELIGIBILITY,
  function(db, node, request)
    local wanted = request.Eligibility
    if wanted ~= "eligible" and wanted ~= "ineligible" then
      return nil, ("invalid scheduling eligibility %q"):format(wanted)
    elseif wanted == "eligible" and node.Drain then
      return nil, "can not set node's scheduling eligibility to eligible while it is draining"
    elseif wanted ~= node.SchedulingEligibility then
      node.SchedulingEligibility = wanted
      state.nodes.note(db, node, ("Node marked as %s for scheduling"):format(wanted))
      return state.nodes.save(db, node)
    end
    return {}
  end
)

local DRAIN_OPTIONS =
  { NODE_ID, { "MarkEligible", "bool", doc = "When ending a drain." }, { "Meta", "map[string]" } }

api.method("Node.UpdateDrain", {
  doc = "Starts or changes the emptying of a node; with no DrainSpec, ends it.",
  route = "PUT /v1/node/{NodeID}/drain",
  request = { { "DrainStrategy", "?DrainStrategy" }, table.unpack(DRAIN_OPTIONS) },
  body = { { "DrainSpec", "?DrainSpec" }, table.unpack(DRAIN_OPTIONS) },
  from_http = function(request)
    request.DrainStrategy = request.DrainSpec
    return request
  end,
  reply = UPDATED,
  allow = { node = "write", or_node = demands.itself },
  write = function(db, request)
    local node = state.nodes.get(db, request.NodeID)
    if not node then
      return nil, "node not found", 404
    elseif request.DrainStrategy and request.DrainStrategy.Overlap and request.DrainStrategy.Deadline < 0 then
      return nil, "a drain that stops everything at once cannot overlap", 400
    end
    local ids = state.drains.set(db, node, request.DrainStrategy, request.MarkEligible, request.Meta)
    return { NodeModifyIndex = db.index, EvalIDs = ids, EvalCreateIndex = ids[1] and db.index }
  end,
})
