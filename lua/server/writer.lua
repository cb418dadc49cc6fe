--- The writer thread: runs the handler of each write in its transaction. `server.writes` is the
--- other end.
local Db = require("server.db")
local api = require("api")
local async = require("async")
local errors = require("api.errors")
local journal = require("server.events.journal")
local schema = require("schema")
local sys = require("core.sys")
local logger = require("log").named("server.writer")

---@param method api.Method
---@param db server.Db
---@param packed string
---@return boolean keep, string reply that starts with "+", or with "-" and is a problem
local function run(method, db, packed)
  local request, unreadable = schema.type(method.request_record):unpack(packed)
  if not request then
    return false, "-" .. errors.encode("cannot read the request: " .. unreadable, 400)
  end
  db.changes = db.settings.events and not method.dry and journal.begin(method.name) or nil
  local reply, problem, status = method.handler(db, request)
  if not reply then
    return false, "-" .. errors.encode(problem, status)
  end
  db:finish()
  if db.changes then
    journal.record(db)
  end
  return not (method.dry or db.undone), "+" .. schema.type(method.reply_type):pack(reply)
end

---@param settings_text string
return function(settings_text)
  local settings, replica = require("json").decode(settings_text), require("core.replica").current()
  if not replica then
    return -- the agent has given up its start
  end
  replica:serve_writes(function(txn, message)
    local name, start = string.unpack("z", message)
    local ok, keep, reply =
      async.try(run, api.find(name), Db.writing(txn, settings, sys.now()), message:sub(start))
    if not ok then
      logger:error("request failed", "method", name, "error", keep)
      return false, "-internal error: " .. keep:match("[^\n]*")
    end
    return keep, reply
  end)
end
