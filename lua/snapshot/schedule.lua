--- The leader's duty of taking snapshots on a schedule. When the last was taken is in the cluster's state, so a new
--- leader carries on where the old one stopped.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local keys = require("server.state.keys")
local metrics = require("util.metrics")
local retention = require("snapshot.retention")
local snapshot = require("snapshot")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("server.snapshot")
require("schema.backup")

local schedule = {}

local MOST_LISTED = 100
local AFTER_FAILURE, AFTER_LOST_WRITE = duration.MINUTE, duration.SECOND

--- The wall clock can jump, so no wait is longer than this.
local LONGEST_WAIT = duration.MINUTE

--- When the next snapshot is due. A last attempt far in the future, by a wrong clock, does not put it off.
---@param status table a SnapshotSchedule
---@param now integer
---@return integer
local function next_attempt(status, now)
  local pause = status.Failures > 0 and math.min(status.Interval, AFTER_FAILURE) or status.Interval
  return (status.LastAttempt == 0 or status.LastAttempt > now + pause) and now or status.LastAttempt + pause
end

--- Takes one, and notes how that went.
---@param server server.Server
---@param block table a SnapshotsConfig
---@param status table a SnapshotSchedule; is changed
local function attempt(server, block, status)
  local now, began, saved = sys.now(), sys.steady(), nil
  local name = retention.file_name(block.Prefix, now)
  local ok, problem = files.make_directories(status.Path, tonumber("700", 8))
  if ok then
    saved, problem = snapshot.save_to(server, status.Path .. "/" .. name)
  end
  status.LastAttempt, status.Failures, status.LastError =
    now, saved and 0 or status.Failures + 1, problem or ""
  if not saved then
    metrics.count("drover.snapshot.failed")
    return logger:error("a scheduled snapshot failed", "error", problem)
  end
  metrics.since("drover.snapshot.save", began)
  logger:info("saved a scheduled snapshot", "path", saved.Path, "index", saved.Index)
  problem = retention.prune(status.Path, block, name)
  if problem then
    logger:warn("cannot remove an old snapshot", "error", problem)
  end
  local listed = block.Retain > 0 and math.min(block.Retain, MOST_LISTED) or MOST_LISTED
  local first = tables.merge(saved, { Time = now, Server = status.Server })
  status.Snapshots = table.move(status.Snapshots or {}, 1, listed - 1, 2, { first })
end

---@param db server.Db
---@return table SnapshotSchedule
function schedule.status(db)
  return db:get_as(keys.snapshot_schedule("schedule"), "SnapshotSchedule")
    or require("schema").type("SnapshotSchedule"):copy({})
end

--- Runs until it is cancelled. `server.changed` tells it of a reload.
---@param server server.Server
function schedule.lead(server)
  local unrecorded
  while true do
    local block, stored = server.config.Server.Snapshots, server:look(schedule.status)
    local status = tables.merge(unrecorded or stored, {
      Enabled = block.Enabled or false,
      Interval = block.Interval,
      Retain = block.Retain,
      Server = server.gossip.me.Name,
      Path = block.Path ~= "" and block.Path or server.directory .. "/backups",
    })
    local now = sys.now()
    if status.Enabled and next_attempt(status, now) <= now then
      attempt(server, block, status)
    end
    status.NextAttempt = status.Enabled and next_attempt(status, sys.now()) or 0
    if not tables.deep_equal(status, stored) then
      unrecorded = not server:write("Operator.SnapshotRecord", { Schedule = status }) and status
      if unrecorded then
        async.sleep(AFTER_LOST_WRITE)
      end
    elseif block == server.config.Server.Snapshots then
      server.changed:wait(
        status.Enabled and math.max(1, math.min(status.NextAttempt - sys.now(), LONGEST_WAIT)) or nil
      )
    end
  end
end

return schedule
