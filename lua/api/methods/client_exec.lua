--- Running a command inside a task.
local api = require("api")
local demands = require("acl.demands")
local schema = require("schema")
local with_allocation = require("client.handler")

schema.record(
  "ExecStream",
  { omitempty = true, { "Data", "bytes", json = "data" }, { "Close", "bool", json = "close" } }
)
schema.record("ExecSize", { { "Height", "int", json = "height" }, { "Width", "int", json = "width" } })
schema.record("ExecInput", {
  doc = "With neither field, it only keeps the connection alive.",
  omitempty = true,
  { "Stdin", "?ExecStream", json = "stdin" },
  { "TtySize", "?ExecSize", json = "tty_size" },
})
schema.record("ExecResult", { omitempty = true, { "exit_code", "int" } })
schema.record("ExecOutput", {
  omitempty = true,
  { "stdout", "?ExecStream" },
  { "stderr", "?ExecStream" },
  { "exited", "bool" },
  { "result", "?ExecResult" },
})

api.method("Allocations.Exec", {
  doc = "Runs a command, or one of the job's actions, inside a task. It is a WebSocket.",
  route = { "GET /v1/job/{JobID}/action", "GET /v1/client/allocation/{AllocID}/exec" },
  request = {
    { "AllocID", "string" },
    { "JobID", "string" },
    { "Task", "string" },
    { "Tty", "bool" },
    { "Cmd", "[]string" },
    { "Command", "string", doc = "Cmd, in JSON." },
    { "Action", "string" },
    { "Group", "string" },
  },
  query = {
    task = "Task",
    tty = "Tty",
    command = "Command",
    action = "Action",
    allocID = "AllocID",
    group = "Group",
  },
  from_http = function(request)
    if request.AllocID == "" then
      return nil, "an action needs allocID", 400
    elseif request.JobID ~= "" then
      return request.Action ~= "" and request or nil, "missing action", 400
    end
    local words, problem = schema.type("[]string"):from_json(request.Command)
    request.Cmd, request.Action = words, ""
    return type(words) == "table" and request or nil,
      "command must be a JSON list of strings: " .. tostring(problem),
      400
  end,
  streams = true,
  converses = "ExecInput",
  allow = { namespace = "alloc-exec", of = "alloc", when = demands.exec },
  node = with_allocation({}, function(runner, request, ctx)
    return require("client.exec")(runner, request, ctx)
  end),
})
