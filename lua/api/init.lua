--- The method table. A method is declared once, beside its handler, and its HTTP routes, its RPC
--- form and its SDK call are all derived from that.
---
---     api.method("Job.GetJob", {
---       doc = "Reads a job.",
---       route = "GET /v1/job/{JobID}",
---       request = { { "JobID", "string" } },
---       reply = { { "Job", "?Job" } },
---       result = "Job",
---       missing = "job not found",
---       allow = { namespace = "read-job" },
---       read = function(db, request) ... end,
---     })
---
--- A handler returns its reply, or `nil, message, http_status`.
local rule = require("acl.rule")
local schema = require("schema")
require("api.options")

--- The usual value of `heavy`: a job of this size takes some milliseconds to admit.
local api = { LARGE = 32 * 1024 }

--- The modules in `api.methods` that declare each service. They are loaded on first use.
local SERVICES = {
  ACL = {
    "acl_token",
    "acl_policy",
    "acl_role",
    "acl_entry",
    "acl_login",
    "acl_methods",
    "acl_rights",
    "node_identity",
  },
  Agent = { "agent", "membership", "metrics", "monitor", "host", "profile" },
  Alloc = { "workload", "alloc", "service" },
  Allocations = { "client_tasks", "client_exec", "client_snapshot" },
  Browse = { "browse" },
  CSIPlugin = { "csi_plugin" },
  CSIVolume = { "csi_volume", "csi_claim" },
  ClientAllocations = { "client_tasks" },
  ClientCSI = { "client_csi" },
  ClientHostVolume = { "client_volumes" },
  ClientStats = { "client_tasks" },
  Deployment = { "deployment" },
  Eval = { "eval" },
  Event = { "event" },
  FileSystem = { "client_files" },
  HostVolume = { "host_volume" },
  Job = {
    "job",
    "job_write",
    "jobspec",
    "job_launch",
    "job_tag",
    "job_statuses",
    "job_why",
    "queue",
    "service",
  },
  Keyring = { "keyring" },
  Leader = { "leader" },
  Move = { "move" },
  Namespace = { "namespace" },
  Node = { "node", "node_protocol" },
  NodeIdentity = { "node_identity" },
  NodeMeta = { "node_meta" },
  NodePool = { "node_pool" },
  Operator = { "autopilot", "raft", "scheduler", "snapshot", "upgrade_check", "utilization" },
  Periodic = { "job_launch" },
  Queue = { "queue" },
  Quota = { "quota" },
  Recommendation = { "recommendation" },
  Region = { "status", "region" },
  RestartTurn = { "restart_turn" },
  Scaling = { "scaling" },
  Script = { "script" },
  Search = { "search" },
  ServiceRegistration = { "service" },
  Sink = { "sink" },
  Status = { "status" },
  System = { "system" },
  TaskGroupHostVolumeClaim = { "host_volume" },
  Totals = { "totals" },
  Variables = { "variables" },
}

--- Where a handler runs. A method has exactly one of these.
local KINDS = { "read", "write", "leader", "server", "agent", "node" }

--- Who may call: anyone; a registered node, by its secret or identity; another server; only the leader's own
--- code; a management token; any ACL token; that, a workload or nobody in particular; whoever a token
--- stands for; or a caller with certain rights, such as `{ namespace = "read-job" }`.
---@alias api.Rule "anyone"|"client"|"server"|"internal"|"management"|"token"|"user"|"valid"|acl.Rule

--- A route is "VERB /path/{Field}", where PUT and POST each stand for both; the SDK sends the one that is
--- written. A last "?flag" or "?name=value" is a query parameter that picks it over the plain route. In the
--- table form, `set` gives fields that the route implies.
---@alias api.Route string|{ [1]: string, set: table? }

---@alias api.Handler fun(request: any, ctx: api.Context): any, string?, integer?

---@class api.Declaration
---@field doc string
---@field allow api.Rule
---@field request table? its fields, beside the options that every request has
---@field reply (table|string)? its fields beside the index and such; or the type of a bare reply
---@field read (fun(db: server.Db, request: any): any, string?, integer?)? on a snapshot; it can be a blocking query
---@field finish (fun(reply: any, server: server.Server): string?)? of a read: completes the reply that is to be sent, and may wait
---@field write (fun(db: server.Db, request: any): any, string?, integer?)? in a transaction on the writer
---@field vet (fun(request: any, server: server.Access): string?, integer?)? of a write: runs first on the leader, may wait, and may refuse it
---@field leader api.Handler? on the leader; it may wait
---@field server api.Handler? on any server of the region
---@field agent api.Handler? on the agent that is asked, over HTTP only
---@field node api.Handler? on the node that has the request's `AllocID`, or else its `NodeID`
---@field any_agent boolean? of a `node` handler: it runs on the agent that is asked, unless `node_id` or `server_id` names another
---@field streams boolean? the handler gives its reply in pieces to `ctx.send`
---@field content_type (fun(request: any): string)? of a stream; JSON if absent
---@field lines boolean? of a stream: each piece is lines without their last newline, which RPC carries as Nomad does events
---@field first_header string? of a stream: its first piece is the value of this HTTP header
---@field uploads boolean? of a stream: the HTTP body, of any size, is read through `ctx.receive`
---@field stale boolean? of a `leader` handler: any server runs it for a stale request
---@field server_name string? another name for it in RPC, by which nodes ask servers to pass it on
---@field node_name string? of a `node` handler: its name in RPC to the node, where a server's method has that name
---@field route (api.Route|api.Route[])?
---@field query table<string, string>? the field, or dotted path, that each query parameter sets
---@field body table? the fields of its HTTP body, where they are not the request's; read sparsely
---@field secrets_header string? an HTTP header whose `key=value,...` pairs are the field `Secrets`
---@field raw_body string? the field that is given the HTTP body as it is
---@field from_http (fun(request: any, query: table<string, string>): any, string?, integer?)? checks and completes what HTTP gave
---@field result string? the field of the reply that is the HTTP body; else the whole reply is
---@field result_type string? with `to_http`: the type of the HTTP body
---@field to_http (fun(reply: table): any, integer?)? makes the HTTP body, and a status other than 200, from the reply
---@field needs_acl boolean? it is refused while access control is off
---@field authoritative (boolean|fun(db: server.Db, request: any): any)? it goes to the authoritative region
---@field introduces (fun(request: any): string?)? the secret of the node that it adds, whose connection this is
---@field missing string? the text of the 404 for a null result
---@field headers (fun(reply: any): table<string, string>)? further HTTP headers
---@field filters boolean? it honours `Filter`
---@field heavy integer? past this many bytes, a request is handled on a thread of its own, where `ctx.server` is only a `server.Access`
---@field portable boolean? any API loop may run it, with a `server.Deputy` as the server; set for a read with no `finish`
---@field converses string? with `streams`: the record of what `ctx.receive` gives while it runs. Over HTTP it is a WebSocket.
---@field dry boolean? a write that is always undone, and only gives its reply
---@field reveal boolean? its reply keeps secret fields

---@class api.Method: api.Declaration
---@field name string
---@field kind string one of KINDS
---@field guarded boolean its rule depends on ACLs
---@field handler function
---@field metric string the name of its timing
---@field only_reads boolean its first route is a GET
---@field request_record string
---@field body_record string
---@field reply_type string
---@field result_type string
---@field routes { verb: string, path: string, flag: string?, set: table? }[]

--- What a handler is given beside the request.
---@class api.Context
---@field agent api.Agent
---@field server server.Server? absent on an agent that is only a client
---@field client any absent on an agent that is only a server
---@field size integer of the request as it came, in bytes
---@field stream net.Stream? that the request came on
---@field session rpc.Session?
---@field turn api.Turn? absent for what goes first: the calls of nodes and servers
---@field node_id string? the caller, under the rule "client"
---@field send (fun(bytes: string): true?, string?)? for a method that streams
---@field receive (fun(): any, string?)? the next piece of an upload; nil at its end

--- The halves that an agent has. The client's `has_allocation(id)`, `node_id` and `session()` say
--- which calls it answers itself, and where the others go.
---@class api.Agent
---@field config table?
---@field on_failure fun(problem: string)? stops an agent that cannot go on
---@field server server.Server?
---@field client any

---@type table<string, api.Method>
local methods = {}
local NONE = {}
local SERVER_ID = { "ServerID", "string", doc = 'The name or ID of a server, or "leader".' }

---@param name string
---@param embed string
---@param fields table?
---@return string name
local function declare_record(name, embed, fields)
  return schema.record(name, { { embed = embed }, table.unpack(fields or {}) })
end

---@param declared (api.Route|api.Route[])?
---@return table[]
local function parse_routes(declared)
  local routes = {}
  for position, route in ipairs(type(declared) == "table" and declared or { declared }) do
    local verb, path, flag = tostring(route[1] or route):match("^(%u+) (/[^%s?]+)%??(%S*)$")
    routes[position] = { verb = assert(verb, "a route is VERB /path"), path = path, set = route.set }
    routes[position].flag = flag ~= "" and flag or nil
  end
  return routes
end

--- Nomad's names for timings, where they do not follow from the method's.
local METRIC_NAMES = {
  Node = "client",
  CSIVolume = "volume",
  CSIPlugin = "plugin",
  ["Job.Summary"] = "job_summary.get_job_summary",
  ["Namespace.ListNamespaces"] = "namespace.list_namespace",
}

---@param name string
---@return string
local function metric_of(name)
  local own = METRIC_NAMES[name] or name:gsub("^%w+", METRIC_NAMES):gsub("(%l)(%u)", "%1_%2"):lower()
  return "nomad.nomad." .. own
end

---@param name string
---@param declaration api.Declaration
function api.method(name, declaration)
  local method = declaration --[[@as api.Method]]
  for _, kind in ipairs(KINDS) do
    if method[kind] then
      assert(not method.kind, name .. " has two handlers")
      method.kind, method.handler = kind, method[kind]
    end
  end
  assert(method.kind, name .. " has no handler")
  assert(method.doc, name .. " does not say what it does")
  assert(rule.is_valid(method.allow), name .. " does not say who may call it")
  assert(not methods[name], name .. " is declared twice")

  method.name, method.routes, method.guarded =
    name, parse_routes(method.route), rule.needs_caller(method.allow)
  if method.any_agent then
    method.request = { { "NodeID", "string" }, SERVER_ID, table.unpack(method.request or NONE) }
    method.query = require("util.tables").merge(method.query, { node_id = "NodeID", server_id = "ServerID" })
  end
  method.metric, method.only_reads = metric_of(name), (method.routes[1] or NONE).verb == "GET"
  method.portable = method.portable
    or method.kind == "read" and not method.finish and method.allow ~= "client"
  method.request_record = declare_record(name .. "Request", "RequestOptions", method.request)
  method.body_record = method.body and declare_record(name .. "Body", "RequestOptions", method.body)
    or method.request_record
  local reply = method.reply
  if type(reply) == "string" then
    method.reply_type, method.result_type = reply, reply
  else
    method.reply_type = declare_record(name .. "Reply", "ReplyMeta", reply)
    method.result_type = method.result_type or method.reply_type
    for _, field in ipairs(reply or {}) do
      method.result_type = field[1] == method.result and field[2] or method.result_type
    end
  end
  methods[name], methods[method.server_name or name] = method, method
end

---@param name string
---@return api.Method?
function api.find(name)
  for _, module in ipairs(not methods[name] and SERVICES[name:match("^[^.]*")] or NONE) do
    require("api.methods." .. module)
    if methods[name] then
      break
    end
  end
  return methods[name]
end

--- The method that a node runs when a server calls it by a name.
---@param name string
---@return api.Method?
function api.find_on_node(name)
  local method = api.find("Client" .. name)
  return method and method.node_name == name and method or api.find(name)
end

---@param name string
---@return boolean
function api.has_service(name)
  return SERVICES[name] ~= nil
end

--- Every method, by name. It loads them all.
---@return table<string, api.Method>
function api.all()
  local all = {}
  for service in pairs(SERVICES) do
    api.find(service)
  end
  for _, method in pairs(methods) do
    all[method.name] = method
  end
  return all
end

return api
