--- Jobs and their allocations in total, from the summaries that are stored.
local census = require("server.overview.census")
local problems = require("server.overview.problems")
local schema = require("schema")
local state = require("server.state")

local jobs = {}

local JOBS, SUMMARIES = state.keys.jobs(), state.keys.summaries()

schema.record("CountedJob", {
  { "ID", "string" },
  { "Namespace", "string" },
  { "Type", "string" },
  { "Status", "string" },
  { "Stop", "bool" },
  { "JobModifyIndex", "uint" },
})
schema.record("CountedSummary", { { "Summary", "map[TaskGroupSummary]" }, { "ModifyIndex", "uint" } })

--- The totals of some jobs, with those among them that may have a problem.
---@class overview.Tally
---@field [string] any the fields of JobTotals
---@field suspects overview.Suspect[]

---@return overview.Tally
local function new_tally()
  return { Total = 0, Blocked = 0, ByStatus = {}, ByType = {}, Allocations = {}, suspects = {} }
end

---@param tally overview.Tally
---@param job table a CountedJob
---@param summary table a CountedSummary
local function count(tally, job, summary)
  census.add(tally, "Total")
  census.add(tally.ByStatus, job.Status)
  census.add(tally.ByType, job.Type)
  local queued, failed, starting = 0, 0, 0
  for _, group in pairs(summary.Summary or {}) do
    for name, number in pairs(group) do
      census.add(tally.Allocations, name, number)
    end
    queued, failed, starting = queued + group.Queued, failed + group.Failed, starting + group.Starting
  end
  if not job.Stop and queued + failed + starting > 0 then
    -- A job that is merely starting is the last to be looked into.
    job.queued, job.rank = queued, summary.ModifyIndex + (queued + failed > 0 and 1 << 62 or 0)
    tally.suspects[#tally.suspects + 1] = job
    census.add(tally, "Blocked", math.min(queued, 1))
  end
end

local by_namespace = census.remembered({ JOBS, SUMMARIES }, function(db)
  local tallies, Job, Summary = {}, schema.type("CountedJob"), schema.type("CountedSummary")
  census.each(db, JOBS, function(packed, key)
    local job, summary = assert(Job:unpack(packed)), assert(db.store:get(SUMMARIES .. key:sub(2)))
    tallies[job.Namespace] = tallies[job.Namespace] or new_tally()
    count(tallies[job.Namespace], job, assert(Summary:unpack(summary)))
  end)
  for _, tally in pairs(tallies) do
    tally.suspects = census.latest(tally.suspects, "rank", problems.MOST_SUSPECTS)
  end
  return tallies
end)

---@param db server.Db
---@param shown fun(namespace: string): boolean
---@return table JobTotals
function jobs.totals(db, shown)
  local sum = new_tally()
  for namespace, tally in pairs(by_namespace(db)) do
    if shown(namespace) then
      sum.Total, sum.Blocked = sum.Total + tally.Total, sum.Blocked + tally.Blocked
      for _, field in ipairs({ "ByStatus", "ByType", "Allocations" }) do
        for name, number in pairs(tally[field]) do
          census.add(sum[field], name, number)
        end
      end
      table.move(tally.suspects, 1, #tally.suspects, #sum.suspects + 1, sum.suspects)
    end
  end
  sum.Problems = problems.find(db, census.latest(sum.suspects, "rank", problems.MOST_SUSPECTS), shown)
  return sum
end

return jobs
