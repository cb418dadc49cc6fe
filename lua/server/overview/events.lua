--- The latest changes, read backwards from the end of the journal.
local journal = require("server.events.journal")
local problems = require("server.overview.problems")
local schema = require("schema")
local state = require("server.state")
local topics = require("server.events.topics")

--- Bounds on the work: the writes that are looked at, the rows of one table in each, and the rows in all.
local MOST_WRITES, MOST_OF_A_TABLE, MOST_ROWS = 500, 5, 2000

schema.record("ChangedRow", {
  { "ID", "string" },
  { "Namespace", "string" },
  { "Name", "string" },
  { "JobID", "string" },
  { "Version", "any" },
  { "Stop", "bool" },
  { "Status", "string" },
  { "StatusDescription", "string" },
  { "ClientStatus", "string" },
  { "NodeName", "string" },
  { "TaskStates", "map[TaskState]" },
  { "Events", "[]NodeEvent" },
})

--- By topic: the name, the status and the message of a row.
---@type table<string, fun(row: table): string, string, string?>
local DESCRIBE = {
  Job = function(row)
    return row.ID, row.Stop and "stopped" or row.Status, ("Version %d"):format(row.Version or 0)
  end,
  Deployment = function(row)
    return row.JobID, row.Status, row.StatusDescription
  end,
  Allocation = function(row)
    return row.Name, row.ClientStatus, problems.cause(row.TaskStates) or ("On " .. row.NodeName)
  end,
  Node = function(row)
    return row.Name, row.Status, row.Events and row.Events[#row.Events].Message
  end,
}

---@param db server.Db
---@param head events.Head
---@param type string
---@param key string
---@param removed boolean
---@return table? EventOutline
local function outline(db, head, type, key, removed)
  local packed = journal.row_at(db, key, removed and head.index - 1 or head.index)
  if not packed then
    return nil
  end
  local row, topic = assert(schema.type("ChangedRow"):unpack(packed)), topics.by_table[key:byte()].name
  local name, status, message = DESCRIBE[topic](row)
  return {
    Index = head.index,
    Time = head.time,
    Topic = topic,
    Type = type,
    Key = row.ID,
    Namespace = row.Namespace,
    Name = name,
    Status = removed and "removed" or status,
    Message = not removed and message or nil,
  }
end

--- Each object is given once, with its last change, and the newest comes first.
---@param db server.Db
---@param most integer
---@param shown fun(event: table): boolean
---@return table[] EventOutline
return function(db, most, shown)
  local found, seen, rows, dropped = {}, {}, 0, journal.dropped(db)
  local keys, entries = db:scan(state.keys.events(), nil, MOST_WRITES, true)
  for place, entry in ipairs(entries) do
    local index, position, taken = journal.index_of(keys[place]), journal.FIRST_CHANGE, {}
    if index <= dropped or #found == most or rows >= MOST_ROWS then
      break
    end
    local head = assert(journal.head(db, index - 1))
    while position <= #entry and #found < most do
      local type, key, removed
      type, key, removed, position = journal.change_at(entry, position)
      local topic = type ~= "" and topics.by_table[key:byte()]
      if topic and DESCRIBE[topic.name] and not seen[key] and taken[topic] ~= MOST_OF_A_TABLE then
        seen[key], taken[topic], rows = true, (taken[topic] or 0) + 1, rows + 1
        local event = outline(db, head, type, key, removed)
        found[#found + 1] = event and shown(event) and event or nil
      end
    end
  end
  return found
end
