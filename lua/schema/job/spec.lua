--- Derives the submitted form of every job record, under the record's name followed by "Spec".
--- It is a module of its own because most commands only read stored jobs.
local schema = require("schema")
require("schema.job")
local records = require("schema.job.declare").records

local SCALARS = { bool = true, int = true, uint = true, float = true, string = true, duration = true }

---@param name string
---@return string?
local function submitted_name(name)
  return records[name] and name .. "Spec"
end

---@param field table
---@param record table
---@return table
local function derive(field, record)
  local derived = {}
  for attribute, value in pairs(field) do
    derived[attribute] = value
  end
  local expression = field[2]
  local nullable = field.nullable or (record.nullable and field.nullable == nil)
  if nullable and SCALARS[expression] then
    expression = "?" .. expression
  end
  derived.omitempty = field.own
  -- Most maps can only be written as blocks.
  derived.form = field.form or expression:find("^map") and "block" or nil
  for attribute, value in pairs(field.submitted or {}) do
    derived[attribute] = value
  end
  derived[2] = (field.submitted and field.submitted.type or expression):gsub("%w+", submitted_name)
  return derived
end

for name, record in pairs(records) do
  local submitted = { doc = record.doc, hcl_fields = {} }
  for _, field in ipairs(record) do
    if field.only ~= "stored" then
      table.insert(field.only == "file" and submitted.hcl_fields or submitted, derive(field, record))
    end
  end
  schema.record(name .. "Spec", submitted)
end

schema.record("JobFile", { { "Job", "?JobSpec", hcl = "job", required = true } })
