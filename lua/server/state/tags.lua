--- Names for versions of a job. A tagged version, and so its job, is never collected.
local codec = require("core.codec")
local keys = require("server.state.keys")
local state = require("server.state")

---@class state.tags
local tags = {}

---@param db server.Db
---@param head table
---@return table<integer, string> names by the version's JobModifyIndex
function tags.of(db, head)
  local names, found, values = {}, db:scan(keys.version_tags(head.Namespace, head.ID))
  for position, key in ipairs(found) do
    names[tonumber(keys.last_part(key), 16)] = values[position]
  end
  return names
end

---@param db server.Db
---@param head table
---@param name string
---@return integer? job_index
function tags.find(db, head, name)
  for job_index, each in pairs(tags.of(db, head)) do
    if each == name then
      return job_index
    end
  end
end

---@param db server.Db
---@param head table
---@param job_index integer
---@param tag table? a JobVersionTag; nil takes the tag away
function tags.set(db, head, job_index, tag)
  local key = keys.version_tags(head.Namespace, head.ID, keys.number(job_index))
  if tag then
    db:put(key, tag.Name)
  else
    db:delete(key)
  end
  state.jobs.amend(db, head, job_index, { VersionTag = tag or codec.null })
end

return tags
