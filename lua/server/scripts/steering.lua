--- What scripts have to say in one evaluation: which nodes, how good each is, and what to do at all.
local codec = require("core.codec")
local keys = require("server.state.keys")
local relink = require("scripting.relink")
local results = require("scripting.results")
local schema = require("schema")
local scripts = require("server.scripts")
local state = require("server.state")
local tables = require("util.tables")
require("schema.script")

--- Each reason is a list of nodes for the placer, and a line in `job status`.
local MOST_REASONS = 16

--- The placer takes scores as whole numbers.
local MILLION = 1000000

local SITUATION = assert(tables.find(require("scripting.classes"), "name", "drover.Situation")).fields

---@class server.Steering
---@field package server server.Access
---@field package case server.Case
---@field package by_hook table<string, table[]>
---@field package ratings table<string, table> by version and group
local Steering = {}
Steering.__index = Steering

--- This thread's view of the nodes, and the stored ModifyIndex of each.
local known, stamps = { count = 0, by_id = {} }, {}

---@param db server.Db
---@return scripting.Nodes
local function read_nodes(db)
  local index = db.store:table_index(keys.nodes():byte())
  if index ~= known.edition then
    local fresh, restored =
      { edition = index, count = 0, by_id = {} }, db:restored_at() > (known.edition or 0)
    local before, names, rows = restored and {} or stamps, db:scan(keys.nodes())
    stamps = {}
    for position, packed in ipairs(rows) do
      local id = keys.last_part(names[position])
      stamps[id] = codec.field(packed, "ModifyIndex")
      local node = before[id] == stamps[id] and known.by_id[id]
        or schema.type("ScriptCandidate"):unpack(packed)
      node.Attributes, node.Meta = node.Attributes or {}, node.Meta or {}
      fresh.by_id[id], fresh.count = node, position
    end
    known = fresh
  end
  return known
end

---@param server server.Access
---@param case server.Case
---@param by_hook table<string, table[]>
---@return server.Steering
function Steering.new(server, case, by_hook)
  return setmetatable({ server = server, case = case, by_hook = by_hook, ratings = {} }, Steering)
end

--- Runs a hook of each script over the nodes, and gives `take` what counts.
---@param hook "filter_node"|"score_node"
---@param job table with one group
---@param nodes scripting.Nodes
---@param without table<string, true> nodes to pass over
---@param take fun(script: table, by_node: table<string, any>)
function Steering:canvass(hook, job, nodes, without, take)
  for _, script in ipairs(self.by_hook[hook] or {}) do
    local round = { pool = job.NodePool, without = without }
    local by_node =
      scripts.call_here(self.server, script, hook, round, { job = job }, { nodes = nodes }).value
    local id, example = next(by_node or {})
    if id and script.WarnOnly then
      local verb, group = hook == "filter_node" and "reject" or "score", job.TaskGroups[1].Name
      local format, count = "%s %d nodes for group %q of job %q, such as %s: %s", #tables.keys(by_node)
      scripts.would(self.server, script, hook, format, verb, count, group, job.ID, id, example)
    elseif id then
      take(script, by_node)
    end
  end
end

---@param job table with one group
---@param nodes scripting.Nodes
---@return table<string, true> rejected, table[] screens
function Steering:filter(job, nodes)
  local rejected, screens, by_reason = {}, {}, {}
  self:canvass("filter_node", job, nodes, rejected, function(script, reasons)
    for id, reason in pairs(reasons) do
      reason = ("script %s: %s"):format(script.Name, reason)
      if not by_reason[reason] and #screens >= MOST_REASONS then
        reason = ("script %s: other reasons"):format(script.Name)
      end
      if not by_reason[reason] then
        by_reason[reason] = {}
        screens[#screens + 1] = { reason = reason, nodes = by_reason[reason], others = true }
      end
      rejected[id], by_reason[reason][id] = true, 0
    end
  end)
  return rejected, screens
end

--- Takes the nodes that are rejected, and have no copy yet, out of those that suit a system job.
function Steering:narrow_suited()
  local case, job = self.case, assert(self.case.job)
  for _, group in ipairs(case.suited and self.by_hook.filter_node and job.TaskGroups or {}) do
    local suited = case.suited[group.Name]
    local rejected = self:filter(tables.merge(job, { TaskGroups = { group } }), self.server:look(read_nodes))
    for _, alloc in ipairs(case.allocations) do
      if alloc.TaskGroup == group.Name and state.allocs.is_live(alloc) then
        rejected[alloc.NodeID] = nil
      end
    end
    for id in pairs(rejected) do
      suited[id] = nil
    end
  end
end

--- The filters and scores for placing a group.
---@param job table with one group
---@return table? PlanRating
function Steering:rate(job)
  local key = job.JobModifyIndex .. " " .. job.TaskGroups[1].Name
  if self.case.suited or self.ratings[key] or not (self.by_hook.filter_node or self.by_hook.score_node) then
    return self.ratings[key]
  end
  local nodes, bonus = self.server:look(read_nodes), {}
  local rejected, screens = self:filter(job, nodes)
  self:canvass("score_node", job, nodes, rejected, function(_, scores)
    for id, score in pairs(scores) do
      bonus[id] = (bonus[id] or 0) + math.floor(score * MILLION + 0.5)
    end
  end)
  local rating = { Screens = screens, Bonus = next(bonus) and bonus, NodesIndex = nodes.edition }
  if tables.find(self.by_hook.filter_node, "WarnOnly", false) then
    rating.Seen = {}
    for id in pairs(nodes.by_id) do
      rating.Seen[#rating.Seen + 1] = id
    end
  end
  self.ratings[key] = codec.raw(schema.type("PlanRating"):pack(rating))
  return self.ratings[key]
end

---@param outcome drover.Outcome
---@return string
local function summary(outcome)
  return ("place %d, update %d and stop %d"):format(#outcome.place, #outcome.update, #outcome.stop)
end

--- Lets each script in turn replace the outcome.
---@param outcome drover.Outcome of the built-in rule
---@param effect fun(alloc: table): string
---@return drover.Outcome
function Steering:reconcile(outcome, effect)
  local situation = {}
  for _, field in ipairs(SITUATION) do
    situation[field[1]] = self.case[field[1]]
  end
  for _, script in ipairs(self.by_hook.reconcile or {}) do
    local proposal = relink(outcome, function(alloc)
      return alloc.ID
    end)
    local fields, world = { proposal = proposal }, { effect = effect }
    local own = scripts.call_here(self.server, script, "reconcile", situation, fields, world).value
    if own and not script.WarnOnly then
      if own.waiting and own.waiting ~= outcome.waiting then
        own.waiting = ('held by script "%s": %s'):format(script.Name, results.line(own.waiting))
      end
      outcome = own
    elseif own and summary(own) ~= summary(outcome) then
      local format, id = "%s of job %q, and not %s", situation.job.ID
      scripts.would(self.server, script, "reconcile", format, summary(own), id, summary(outcome))
    end
  end
  return outcome
end

return Steering
