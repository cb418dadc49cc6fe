--- Lists for dashboards. Each gives a page, even if none is asked for, and can be searched at little cost.
local api = require("api")
local state = require("server.state")
require("schema.deployment")
require("schema.evaluation")
require("schema.overview")

local USUAL_PAGE, LARGEST_PAGE = 50, 1000
local READ = { namespace = "read-job", lists = "namespace" }

--- The field of the request that each query parameter sets.
local PARAMETERS = {
  class = "NodeClass",
  datacenter = "Datacenter",
  deployment = "DeploymentID",
  group = "TaskGroup",
  job = "JobID",
  node = "NodeID",
  parent = "ParentID",
  pool = "NodePool",
  search = "Search",
  status = "Status",
  triggered_by = "TriggeredBy",
  type = "Type",
}

---@class api.BrowseList
---@field doc string
---@field allow api.Rule
---@field record string of an item
---@field field string of the reply
---@field by string the query parameters that narrow it
---@field flag { [1]: string, [2]: string, doc: string }? one more field of the request
---@field page fun(db: server.Db, request: table): table?, string?, integer?

---@param name string
---@param list api.BrowseList
local function browse(name, list)
  local fields = { list.flag } ---@type table[]
  local query = list.flag and { [list.flag[1]:lower()] = list.flag[1] } or {}
  for parameter in list.by:gmatch("%S+") do
    query[parameter], fields[#fields + 1] = PARAMETERS[parameter], { PARAMETERS[parameter], "string" }
  end
  api.method("Browse." .. name, {
    doc = list.doc,
    route = "GET /v1/browse/" .. name:lower(),
    request = fields,
    query = query,
    reply = { { list.field, "[]" .. list.record } },
    result = list.field,
    allow = list.allow,
    read = function(db, request)
      if request.PerPage > LARGEST_PAGE then
        return nil, ("per_page may be at most %d"):format(LARGEST_PAGE), 400
      end
      request.PerPage = request.PerPage > 0 and request.PerPage or USUAL_PAGE
      return list.page(db, request)
    end,
  })
end

browse("Nodes", {
  doc = "Lists a page of nodes by name, each with its capacity and use.",
  allow = { node = "read", lists = "namespace", shows = "read-job" },
  record = "NodeOutline",
  field = "Nodes",
  by = "search status datacenter pool class",
  flag = { "Allocs", "bool", doc = "With the allocations that hold their resources." },
  page = function(db, request)
    return require("server.overview.nodes").page(db, request)
  end,
})

browse("Jobs", {
  doc = "Lists a page of jobs.",
  allow = { namespace = "list-jobs", lists = "namespace" },
  record = "JobListStub",
  field = "Jobs",
  by = "search status type pool parent",
  flag = { "Children", "bool", doc = "Also those that other jobs launched." },
  page = function(db, request)
    return require("server.overview.pages").jobs(db, request)
  end,
})

browse("Allocations", {
  doc = "Lists a page of allocations, the newest first.",
  allow = READ,
  record = "AllocListStub",
  field = "Items",
  by = "search status job node group deployment",
  page = function(db, request)
    local equal =
      { ClientStatus = request.Status, TaskGroup = request.TaskGroup, DeploymentID = request.DeploymentID }
    local names = { "ID", "Name", "NodeName" }
    return require("server.overview.pages").rows(db, request, state.allocs.rows, equal, names)
  end,
})

browse("Evaluations", {
  doc = "Lists a page of evaluations, the newest first.",
  allow = READ,
  record = "Evaluation",
  field = "Items",
  by = "search status job triggered_by",
  page = function(db, request)
    local equal = { Status = request.Status, TriggeredBy = request.TriggeredBy }
    return require("server.overview.pages").rows(db, request, state.evals.rows, equal, { "ID", "JobID" })
  end,
})

browse("Deployments", {
  doc = "Lists a page of deployments, the newest first.",
  allow = READ,
  record = "Deployment",
  field = "Items",
  by = "search status job",
  page = function(db, request)
    local equal = { Status = request.Status }
    return require("server.overview.pages").rows(
      db,
      request,
      state.deployments.rows,
      equal,
      { "ID", "JobID" }
    )
  end,
})

browse("Events", {
  doc = "Lists the jobs, deployments, allocations and nodes that changed last.",
  allow = READ,
  record = "EventOutline",
  field = "Events",
  by = "",
  page = function(db, request)
    local in_scope = require("server.overview.census").scope(request)
    local function shown(event)
      return event.Topic == "Node" and request.caller:may("node", "read")
        or event.Topic ~= "Node" and in_scope(event.Namespace)
    end
    return { Events = require("server.overview.events")(db, request.PerPage, shown) }
  end,
})
