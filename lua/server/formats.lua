--- The formats of the cluster's state that this program knows. The first is 1, and each migration leads to the next.
---
--- The leader raises the format once every server knows the new one. Until then handlers write the old form, which
--- they tell from `db.store:format()`. From then on they write the new one, and the migration converts the rows that
--- are there, a slice in each write. Code that reads must take both forms for as long as snapshots of the old may come.
local formats = {}

--- Converts one slice, from where the last one ended, and returns where the next begins; or nil, if it was the last.
---@alias server.Migration fun(db: server.Db, from: string?): string?

--- By the format that each leads to.
---@type table<integer, server.Migration>
formats.migrations = {}

formats.NEWEST = 1
while formats.migrations[formats.NEWEST + 1] do
  formats.NEWEST = formats.NEWEST + 1
end

--- A row for as long as a migration is under way: where it goes on.
formats.PROGRESS = require("server.state.keys").cluster("migration")

--- The newest format that a server says it knows.
---@param member gossip.Member?
---@return integer
function formats.of(member)
  return member and math.tointeger(tonumber(member.Tags.format)) or 1
end

--- Takes one step towards a format: raises the cluster's, or converts a slice.
---@param db server.Db
---@param target integer
function formats.advance(db, target)
  local format, from = db.store:format(), db:get(formats.PROGRESS)
  if from then
    from = formats.migrations[format](db, from ~= "" and from or nil)
    if from then
      db:put(formats.PROGRESS, from)
    else
      db:delete(formats.PROGRESS)
    end
  elseif format < target then
    db.store:raise_format(format + 1)
    db:put(formats.PROGRESS, "")
  end
end

return formats
