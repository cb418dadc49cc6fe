--- The jobs in tests/jobs, and every way of changing one field of them.
local fields = require("jobspec.fields")
local files = require("util.files")
local jobspec = require("jobspec")
local tables = require("util.tables")

local variants = {}

local SECOND = 1000000000
local SAMPLES = {
  bool = { true, false },
  int = { -1, 0, 7, 70000 },
  uint = { 0, 7, 120 },
  duration = { -SECOND, 0, 1000000, 7 * SECOND, 400000 * SECOND },
  string = { "", "other", "../../../a b" },
}

--- The JobSpec of one of the files.
function variants.load(name)
  return assert(jobspec.parse(assert(files.read(("tests/jobs/%s.nomad.hcl"):format(name)))))
end

--- Other values for a field, each as `{ description, value }`.
local function samples(field, held)
  local found = {}
  if field.container == "one" and field.scalar then
    for _, value in ipairs(SAMPLES[field.scalar] or {}) do
      found[#found + 1] = value ~= held and { tostring(value), value } or nil
    end
  elseif field.container == "one" then
    found[1] = { "{}", {} }
  elseif field.scalar == "string" or field.scalar == "any" then
    local more = field.container == "map" and { other = "x" } or { [#(held or {}) + 1] = "other" }
    found[1] = { "one more", tables.merge(held, more) }
  elseif field.container == "list" and held and held[1] then
    found[1] = { "the first twice", { tables.deep_copy(held[1]), table.unpack(held) } }
  end
  found[#found + 1] = held ~= nil and { "null" } or nil
  return found
end

local function walk(record, value, path, visit)
  for _, field in ipairs(fields[record]) do
    local name, declared, held = field.name, field.declared, value[field.name]
    if declared.only ~= "file" and declared.only ~= "stored" and declared.update ~= "none" then
      for _, sample in ipairs(samples(field, held)) do
        value[name] = sample[2]
        visit(("%s.%s = %s"):format(path, name, sample[1]), record .. "." .. name, declared.own)
      end
      value[name] = held
      for key, item in tables.sorted(field.record and (field.container == "one" and { held } or held)) do
        walk(
          field.record,
          item,
          path .. "." .. name .. (field.container == "one" and "" or "." .. key),
          visit
        )
      end
    end
  end
end

--- Changes `spec` in place, one field at a time, and calls `visit(description, "Record.Field", own)` for each.
--- `own` is true of a block that Nomad does not have.
function variants.each(spec, visit)
  walk("Job", spec, spec.ID, visit)
end

return variants
