--- The jobs that periodic and parameterized jobs launch.
local codec = require("core.codec")
local crypto = require("core.crypto")
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")

---@class state.children
local children = {}

--- A token is of any length, and a key is not.
---@param parent { Namespace: string, ID: string }
---@param token string
---@return string
local function token_key(parent, token)
  return keys.dispatch_tokens(parent.Namespace, parent.ID, crypto.hex(crypto.digest("sha256", token)))
end

--- Stores a copy of the parent, with changes, and the evaluation that places it.
---@param db server.Db
---@param parent table its head
---@param id string
---@param changes table
---@param trigger string
---@return string? eval_id none if the child is itself periodic
function children.launch(db, parent, id, changes, trigger)
  local packed = assert(state.jobs.version(db, parent.Namespace, parent.ID, parent.JobModifyIndex))
  changes.ID, changes.Name, changes.ParentID = id, id, parent.ID
  local head = state.jobs.store(db, schema.type("Job"):pack(codec.raw(packed, changes)))
  if (changes.DispatchIdempotencyToken or "") ~= "" then
    db:put(token_key(parent, changes.DispatchIdempotencyToken), id)
  end
  return not state.jobs.is_parent(head) and state.evals.create(db, head, trigger) or nil
end

--- The child that was dispatched with a token, for as long as it is kept.
---@param db server.Db
---@param parent table
---@param token string
---@return table? head
function children.with_token(db, parent, token)
  local id = token ~= "" and db:get(token_key(parent, token))
  return id and state.jobs.head(db, parent.Namespace, id) or nil
end

--- Whether a child whose ID starts so has not ended.
---@param db server.Db
---@param namespace string
---@param prefix string
---@return boolean
function children.any_open(db, namespace, prefix)
  return db:has_any(keys.open_children(namespace) .. prefix)
end

--- Notes a child's change of status.
---@param db server.Db
---@param head table
---@param from string? nil if it is new
---@param to string
function children.count(db, head, from, to)
  if from == to then
    return
  elseif to == "dead" then
    db:delete(keys.open_children(head.Namespace, head.ID))
  else
    db:put(keys.open_children(head.Namespace, head.ID), "")
  end
  state.summaries.count_child(db, head, from, to)
end

--- A child that is purged stays counted, as dead.
---@param db server.Db
---@param head table
function children.forget(db, head)
  children.count(db, head, head.Status, "dead")
  local token = state.jobs.field(db, head, "DispatchIdempotencyToken")
  if token then
    db:delete(token_key({ Namespace = head.Namespace, ID = head.ParentID }, token))
  end
end

--- The first child that is kept, from a key on.
---@param db server.Db
---@param parent table
---@param from string?
---@return table? head, string? key
function children.first(db, parent, from)
  local found, values = db:scan(keys.jobs(parent.Namespace) .. parent.ID .. "/", from, 1)
  local head = found[1] and assert(schema.type("JobHead"):unpack(values[1]))
  if head and head.ParentID ~= parent.ID then
    return children.first(db, parent, found[1] .. "\0")
  end
  return head, found[1]
end

--- The children that are kept, in the order of their IDs.
---@param db server.Db
---@param parent table
---@return table[] heads
function children.of(db, parent)
  local heads = {}
  for _, packed in ipairs(select(2, db:scan(keys.jobs(parent.Namespace) .. parent.ID .. "/"))) do
    local head = assert(schema.type("JobHead"):unpack(packed))
    heads[#heads + 1] = head.ParentID == parent.ID and head or nil
  end
  return heads
end

return children
