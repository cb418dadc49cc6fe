--- Pages of jobs and of nodes, as lists show them.
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")

---@class state.stubs
local stubs = {}

---@param db server.Db
---@param request table
---@param wanted (fun(packed: string): boolean)?
---@return table? reply, string? problem, integer? status
function stubs.jobs(db, request, wanted)
  local keys, everywhere = state.keys, request.Namespace == "*"
  local meta = not (request.Fields and request.Fields.Meta) and codec.null or nil
  local summaries = keys.summaries()
  return state.listing.page(db, request, "Jobs", {
    prefix = everywhere and keys.jobs() or keys.jobs(request.Namespace) .. request.Prefix,
    record = "Job",
    item = function(value, key)
      local named = not everywhere or keys.last_part(key):sub(1, #request.Prefix) == request.Prefix
      if named and (not wanted or wanted(value)) then
        return codec.raw(
          value,
          { Meta = meta, JobSummary = codec.raw(assert(db:get(summaries .. key:sub(2)))) }
        )
      end
    end,
    subject = function(value)
      return state.jobs.raw(db, (schema.type("JobListStub"):unpack(value)))
    end,
    resume = function(token)
      return keys.jobs(token:match("^([^.]*)%.?(.*)$"))
    end,
  })
end

---@param db server.Db
---@param request table
---@param wanted (fun(packed: string): boolean)?
---@return table? reply, string? problem, integer? status
function stubs.nodes(db, request, wanted)
  local fields = request.Fields or {}
  local resources = not fields.Resources and codec.null or nil
  return state.listing.page(db, request, "Nodes", {
    prefix = state.keys.nodes() .. request.Prefix,
    record = "Node",
    item = function(value)
      if wanted and not wanted(value) then
        return nil
      end
      local attributes = fields.OS and codec.field(value, "Attributes")
      local os = attributes and codec.field(attributes, "os.name")
      return codec.raw(value, {
        Attributes = os and { ["os.name"] = codec.raw(os) } or codec.null,
        NodeResources = resources,
        ReservedResources = resources,
      })
    end,
    subject = function(value)
      return codec.raw(value, { SecretID = "" })
    end,
  })
end

return stubs
