--- Batch queues. The line is a table in the order of starting, and it moves only in a write that changes its queue,
--- so jobs that wait cost nothing.
local keys = require("server.state.keys")
local policy = require("policies.order.queue")
local schema = require("schema")
local state = require("server.state")
require("schema.queue")

---@class state.queues
local queues = {}

local Queue = schema.type("Queue")

local MOST_AT_ONCE = 100

--- By the State of a hold: what its key in the line starts with, and the queue's count of such jobs.
local SECTIONS = { released = "r", queued = "w" }
local COUNTERS = { released = "Running", queued = "Waiting" }

---@param db server.Db
---@param namespace string
---@param name string
---@return table? Queue
function queues.get(db, namespace, name)
  return db:get_as(keys.queues(namespace, name), "Queue")
end

--- Starts the jobs that there is room for, and stores the queue.
---@param db server.Db
---@param queue table
local function save(db, queue)
  local key, room = keys.queues(queue.Namespace, queue.Name), math.min(policy.room(queue), queue.Waiting)
  if room > 0 then
    db.edits[key] = queue -- which starting a job changes
    local waiting = keys.queue_lines(queue.Namespace, queue.Name) .. SECTIONS.queued
    for _, id in ipairs(select(2, db:scan(waiting, nil, math.min(room, MOST_AT_ONCE)))) do
      require("server.state.holds").release(db, queue.Namespace, id)
    end
    db.edits[key] = nil
  end
  if room > MOST_AT_ONCE then
    state.timers.set(db, db.now, "queues", queue.Namespace .. "/" .. queue.Name)
  end
  if Queue:pack(queue) ~= db:get(key) then
    queue.ModifyIndex = db.index
    db:put(key, Queue:pack(queue))
  end
end

---@param db server.Db
---@param namespace string
---@param name string
---@param fresh table? what to start from if there is none
---@return table?
local function edit(db, namespace, name, fresh)
  return db:edit(keys.queues(namespace, name), function()
    return queues.get(db, namespace, name) or fresh
  end, save)
end

--- Creates or changes a queue. The launches of a job that outlived an earlier queue of the name are in line already.
---@param db server.Db
---@param namespace string
---@param name string
---@param settings table QueueSettings
function queues.apply(db, namespace, name, settings)
  local fresh = Queue:copy({ Namespace = namespace, Name = name, CreateIndex = db.index })
  local queue = assert(edit(db, namespace, name, fresh))
  for _, field in ipairs(schema.get("QueueSettings").fields) do
    queue[field.name] = settings[field.name]
  end
  for standing, counter in pairs(queue == fresh and COUNTERS or {}) do
    queue[counter] = db:count(keys.queue_lines(namespace, name) .. SECTIONS[standing])
  end
end

---@param hold table
---@param place string
---@return string
local function key_of(hold, place)
  return keys.queue_lines(hold.Namespace, hold.Queue, SECTIONS[hold.State] .. place)
end

---@param db server.Db
---@param hold table
---@param change integer
local function tally(db, hold, change)
  local queue, counter = edit(db, hold.Namespace, hold.Queue), COUNTERS[hold.State]
  if queue then
    queue[counter] = queue[counter] + change
  end
end

--- Puts a job among those that wait or run, as its hold says.
---@param db server.Db
---@param hold table
---@param place string
function queues.join(db, hold, place)
  db:put(key_of(hold, place), hold.JobID)
  tally(db, hold, 1)
end

---@param db server.Db
---@param hold table
---@param place string
function queues.leave(db, hold, place)
  db:delete(key_of(hold, place))
  tally(db, hold, -1)
end

--- From 1, for a job that is queued.
---@param db server.Db
---@param hold table
---@param place string
---@return integer
function queues.position(db, hold, place)
  return db:count(keys.queue_lines(hold.Namespace, hold.Queue) .. SECTIONS.queued, key_of(hold, place))
end

---@param db server.Db
---@param name string
function queues.on_timer(db, name)
  edit(db, name:match("^([^/]*)/(.*)$"))
end

return queues
