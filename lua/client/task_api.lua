--- The step that serves the agent's HTTP API on a Unix socket in a task's secrets/. A socket that
--- nobody uses costs a descriptor: all else is made for its first connection.
local errors = require("api.errors")
local file = require("core.file")
local net = require("net")
local paths = require("client.paths")
local logger = require("log").named("client.task_api")

local PRIVATE, OPEN = tonumber("600", 8), tonumber("666", 8)

--- The kinds of caller that get in, with ACLs or without.
local ADMITTED = { token = true, workload = true }

---@type table<client.TaskRunner, net.Listener>
local listeners = {}

---@param client client.Client
---@return fun(connection: net.Connection)
local function serving(client)
  local config, handle = assert(client.agent.config), require("api.http")(client.agent)
  local requests = require("api.http_request")
  return require("net.http.server").serving(function(exchange)
    if require("core.audit").edition() then
      require("audit.trail")(client.agent, exchange)
    end
    local token = requests.token(exchange.headers) or ""
    if token == "" then
      return exchange:fail(401, "Unauthorized")
    end
    local caller, problem, status = client.callers:resolve(token)
    if not (caller and ADMITTED[caller.kind]) then
      return exchange:fail(status or 403, problem or errors.DENIED)
    end
    handle(exchange)
  end, {
    headers = config.HTTPAPIResponseHeaders,
    most_per_client = config.Limits.HTTPMaxConnsPerClient,
    is_upload = requests.is_upload,
  })
end

---@param task client.TaskRunner
---@return net.Listener?, string?
local function listen(task)
  local root <close>, problem = file.open(task.owner.directory, "directory")
  if not root then
    return nil, problem
  end
  local secrets <close>, failure = root:beneath(task.name .. "/secrets")
  if not secrets then
    return nil, failure
  end
  local owner, serve = paths.sole_reader(task), nil
  local listening, refusal =
    require("core.listener").within(secrets:fd(), "api.sock", owner and PRIVATE or OPEN, owner)
  if not listening then
    return nil, refusal
  end
  return net.accept_on(listening, function(connection)
    serve = serve or serving(task.owner.client)
    serve(connection)
  end)
end

---@param task client.TaskRunner
local function release(task)
  local _ <close> = listeners[task]
  listeners[task] = nil
end

--- Most tasks never use it, so none fails for the lack of it.
---@param task client.TaskRunner
local function open(task)
  release(task)
  local problem
  listeners[task], problem = listen(task)
  if problem then
    logger:warn("cannot make api.sock", "alloc_id", task.owner.id, "task", task.name, "error", problem)
  end
end

---@type client.TaskStep
return {
  prepare = open,
  attend = function(task)
    if not listeners[task] then
      open(task)
    end
  end,
  release = release,
}
