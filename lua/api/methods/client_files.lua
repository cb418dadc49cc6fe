--- The files and logs of an allocation, answered by its node.
local api = require("api")
local with_allocation = require("client.handler")
require("schema.client_files")

local ALLOC_ID, PATH = { "AllocID", "string" }, { "Path", "string", doc = "From the allocation's directory." }
local OFFSET = { "Offset", "int", doc = "Bytes from the origin." }
local ORIGIN = { "Origin", "string", doc = "start, which is the default, or end." }
local FOLLOW = { "Follow", "bool", doc = "Wait for more at the end." }
local PLAIN = { "PlainText", "bool", doc = "Send the bytes, and not JSON frames." }

---@param request table
---@return string? problem
local function check_path(request)
  return request.Path == "" and "must provide a file name" or nil
end

---@param request table
---@return string? problem
local function check_range(request)
  if request.Origin ~= "" and request.Origin ~= "start" and request.Origin ~= "end" then
    return "origin must be start or end"
  end
  return request.Offset < 0 and "offset must not be negative" or nil
end

---@param request table
---@return string? problem
local function check_log(request)
  if request.Task == "" then
    return "must provide task name"
  end
  return request.LogType ~= "stdout"
      and request.LogType ~= "stderr"
      and "must provide log type (stdout/stderr)"
    or nil
end

---@param request table
---@return string
local function content_type(request)
  return request.PlainText and "text/plain; charset=utf-8" or "application/json"
end

api.method("FileSystem.List", {
  doc = "Lists a directory of an allocation.",
  route = "GET /v1/client/fs/ls/{AllocID}",
  query = { path = "Path" },
  request = { ALLOC_ID, PATH },
  reply = { { "Files", "[]AllocFileInfo" } },
  result = "Files",
  allow = { namespace = "read-fs", of = "alloc" },
  node = with_allocation({}, function(runner, request)
    local infos, problem, status = require("client.files").list(runner.directory, request.Path)
    return infos and { Files = infos }, problem, status
  end),
})

api.method("FileSystem.Stat", {
  doc = "Describes a file of an allocation.",
  route = "GET /v1/client/fs/stat/{AllocID}",
  query = { path = "Path" },
  request = { ALLOC_ID, PATH },
  reply = { { "Info", "?AllocFileInfo" } },
  result = "Info",
  allow = { namespace = "read-fs", of = "alloc" },
  node = with_allocation({ check_path }, function(runner, request)
    local info, problem, status = require("client.files").stat(runner.directory, request.Path)
    return info and { Info = info }, problem, status
  end),
})

api.method("FileSystem.Stream", {
  doc = "Reads a file of an allocation, or a part of it, and can follow it as it grows.",
  route = {
    "GET /v1/client/fs/stream/{AllocID}",
    { "GET /v1/client/fs/cat/{AllocID}", set = { PlainText = true } },
    { "GET /v1/client/fs/readat/{AllocID}", set = { PlainText = true } },
  },
  query = { path = "Path", offset = "Offset", origin = "Origin", limit = "Limit", follow = "Follow" },
  request = {
    ALLOC_ID,
    PATH,
    OFFSET,
    ORIGIN,
    FOLLOW,
    PLAIN,
    { "Limit", "int", doc = "At most this many bytes." },
  },
  from_http = function(request, query)
    request.Follow = not request.PlainText and (request.Follow or (query.follow or "") == "")
    return request
  end,
  streams = true,
  content_type = content_type,
  allow = { namespace = "read-fs", of = "alloc" },
  node = with_allocation({ check_path, check_range }, function(runner, request, ctx)
    return require("client.files.stream").file(runner.directory, request, ctx.send)
  end),
})

api.method("FileSystem.Logs", {
  doc = "Reads a task's output or errors, and can follow them.",
  route = "GET /v1/client/fs/logs/{AllocID}",
  query = {
    task = "Task",
    type = "LogType",
    offset = "Offset",
    origin = "Origin",
    follow = "Follow",
    plain = "PlainText",
  },
  request = {
    ALLOC_ID,
    { "Task", "string" },
    { "LogType", "string", doc = "stdout or stderr." },
    OFFSET,
    ORIGIN,
    FOLLOW,
    PLAIN,
  },
  streams = true,
  content_type = content_type,
  allow = { namespace = "read-logs read-fs", of = "alloc" },
  node = with_allocation({ check_log, check_range }, function(runner, request, ctx)
    local progress = runner.state.Tasks[request.Task]
    if not progress then
      return nil, ('unknown task name "%s"'):format(request.Task), 400
    elseif progress.State.StartedAt == 0 then
      return nil, ('task "%s" not started yet. No logs available'):format(request.Task), 404
    end
    return require("client.files.stream").logs(runner.directory, request, ctx.send)
  end),
})
