--- Declares the records of a job. A job has two forms, and one declaration gives both:
---
--- * the stored form (`Job`), which is also what nodes get and what `GET /v1/job/ID` returns;
--- * the submitted form (`JobSpec`), in which null means "not set". `schema.job.spec` derives it.
---
--- Beside the attributes of the codec and of the HCL decoder, a field may have:
---
---   default       the value of a field that is null, or that is zero and cannot be null
---   defaults      the same, for `service` (and system) jobs and for `batch` (and sysbatch) jobs
---   nullable      null when not set in the submitted form; on a record, the rule for all its fields
---   only          the field exists only when "stored", when "submitted", or in a job "file"
---   submitted     attributes that differ in the submitted form
---   own           drover's own field, which Nomad lacks: the JSON of both forms leaves it out while it is unset
---   keep_empty    an empty list or map is stored as it is, and not as null
---   update        what a change does to running allocations: "destructive" replaces them, "in-place" keeps
---                 them, and "none" is bookkeeping that is no change at all. It holds for everything inside
---                 the field that does not say otherwise.
---   unordered     putting a list in another order is never destructive
---   diff          the name under which a plan shows the field, where that is not its own; false hides it
---   diff_as       where Nomad's plans show it in an unusual way: a map as "leaves", a list "joined" by commas,
---                 or only its "edits", and not as context or as part of a new block
---
--- A record's `key` names the field by which a plan pairs the elements of an old and a new list. If it is
--- `renamable`, those that are left over are paired by position.
local schema = require("schema")

local declare = {}

--- The declarations as they were written, by record name.
---@type table<string, table>
declare.records = {}

---@param name string
---@param declaration table
function declare.record(name, declaration)
  declare.records[name] = declaration
  local stored = { doc = declaration.doc, key = declaration.key, renamable = declaration.renamable }
  for _, field in ipairs(declaration) do
    field.omitempty = field.own or field.omitempty
    if field.only == nil or field.only == "stored" then
      stored[#stored + 1] = field
    end
  end
  schema.record(name, stored)
end

return declare
