--- Batch queues, and what jobs wait for. Each sees only its own namespace.
local api = require("api")
local codec = require("core.codec")
local state = require("server.state")
local tables = require("util.tables")
require("schema.queue")

local NAME = { "Name", "string" }
local MISSING = "queue not found"
local READ, WRITE = { namespace = "read-job" }, { namespace = "submit-job" }
local MOST_NAME, MOST_DESCRIPTION, MOST_DEPENDENTS = 64, 256, 100

api.method("Queue.List", {
  doc = "Lists batch queues.",
  route = "GET /v1/queues",
  reply = { { "Queues", "[]Queue" } },
  result = "Queues",
  allow = { namespace = "list-jobs read-job", lists = "namespace" },
  filters = true,
  read = function(db, request)
    local everywhere = request.Namespace == "*"
    return state.listing.page(db, request, "Queues", {
      prefix = everywhere and state.keys.queues() or state.keys.queues(request.Namespace) .. request.Prefix,
      record = "Queue",
      item = function(packed, key)
        return state.keys.last_part(key):sub(1, #request.Prefix) == request.Prefix and codec.raw(packed)
          or nil
      end,
      resume = function(token)
        return state.keys.queues(token:match("^([^.]*)%.?(.*)$"))
      end,
    })
  end,
})

api.method("Queue.Get", {
  doc = "Reads a batch queue.",
  route = "GET /v1/queue/{Name}",
  request = { NAME },
  reply = { { "Queue", "?Queue" } },
  result = "Queue",
  missing = MISSING,
  allow = { namespace = "list-jobs read-job" },
  read = function(db, request)
    return { Queue = db:get_as(state.keys.queues(request.Namespace, request.Name), "Queue") }
  end,
})

api.method("Queue.Jobs", {
  doc = "Lists the jobs of a queue: those that have started, and then the others in the order in which they will.",
  route = "GET /v1/queue/{Name}/jobs",
  request = { NAME },
  reply = { { "Jobs", "[]JobHold" } },
  result = "Jobs",
  allow = { namespace = "list-jobs read-job" },
  filters = true,
  read = function(db, request)
    local holds, namespace, position = require("server.state.holds"), request.Namespace, nil
    if not db:get(state.keys.queues(namespace, request.Name)) then
      return nil, MISSING, 404
    end
    return state.listing.page(db, request, "Jobs", {
      prefix = state.keys.queue_lines(namespace, request.Name),
      record = "JobHold",
      item = function(id)
        local hold = assert(holds.get(db, namespace, id))
        if hold.State == "queued" then
          position = position and position + (request.Reverse and -1 or 1) or holds.position(db, hold)
          hold.Position = position
        end
        return id:sub(1, #request.Prefix) == request.Prefix and hold or nil
      end,
      token = state.keys.last_part,
      resume = function(token)
        return state.keys.queue_lines(namespace, request.Name, token)
      end,
    })
  end,
})

api.method("Queue.Apply", {
  doc = "Creates or changes a batch queue. A setting that is left out stays as it is. A lower cap stops no job.",
  route = "PUT /v1/queue/{Name}",
  request = { NAME, { "Description", "?string" }, { "MaxRunning", "?int" }, { "Paused", "?bool" } },
  allow = WRITE,
  write = function(db, request)
    local queues, name = require("server.state.queues"), request.Name
    local settings = tables.merge(
      queues.get(db, request.Namespace, name) or { Description = "", MaxRunning = 0, Paused = false },
      { Description = request.Description, MaxRunning = request.MaxRunning, Paused = request.Paused }
    )
    if #name > MOST_NAME or not name:find("^[%w_-]+$") then
      return nil, ("a queue's name is 1 to %d letters, digits, dashes and underscores"):format(MOST_NAME), 400
    elseif not db:get(state.keys.namespaces(request.Namespace)) then
      return nil, ("nonexistent namespace %q"):format(request.Namespace), 400
    elseif settings.MaxRunning < 1 then
      return nil, ("queue %q needs a MaxRunning of at least 1"):format(name), 400
    elseif #settings.Description > MOST_DESCRIPTION then
      return nil, ("a queue's description is at most %d bytes"):format(MOST_DESCRIPTION), 400
    end
    queues.apply(db, request.Namespace, name, settings)
    return {}
  end,
})

api.method("Queue.Delete", {
  doc = "Removes a batch queue in which no job waits or runs.",
  route = "DELETE /v1/queue/{Name}",
  request = { NAME },
  allow = WRITE,
  write = function(db, request)
    local key = state.keys.queues(request.Namespace, request.Name)
    local queue = db:get_as(key, "Queue")
    if not queue then
      return nil, MISSING, 404
    elseif queue.Running + queue.Waiting > 0 then
      local problem = "queue %q still has jobs: %d running and %d waiting"
      return nil, problem:format(queue.Name, queue.Running, queue.Waiting), 400
    end
    db:delete(key)
    return {}
  end,
})

api.method("Job.Dependencies", {
  doc = "Says how a job's dependencies stand, where it is in its queue, and which jobs wait for it.",
  route = "GET /v1/job/{JobID}/dependencies",
  request = { { "JobID", "string" } },
  reply = {
    { "Hold", "?JobHold", doc = "Null if it has neither dependencies nor a queue, or has ended." },
    { "Dependencies", "[]DependencyStatus", doc = "As they stand now, also after it has started." },
    { "Dependents", "[]string", doc = "The first 100 jobs that wait, and depend on it." },
  },
  allow = READ,
  read = function(db, request)
    local holds, head = require("server.state.holds"), state.jobs.head(db, request.Namespace, request.JobID)
    if not head then
      return nil, "job not found", 404
    end
    local hold, list = holds.get(db, head.Namespace, head.ID), state.jobs.field(db, head, "Dependencies")
    return {
      Hold = hold and tables.merge(hold, { Position = holds.position(db, hold) }),
      Dependencies = (require("server.state.dependencies").examine(db, head.Namespace, list)),
      Dependents = select(2, db:scan(state.keys.dependents(head.Namespace, head.ID), nil, MOST_DEPENDENTS)),
    }
  end,
})
