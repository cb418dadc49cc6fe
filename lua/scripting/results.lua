--- Checks what comes out of a sandbox, and bounds its size.
local schema = require("schema")

local results = {}

local MOST_LINE, MOST_LINES = 1024, 100

--- A message as valid UTF-8 of a bounded length.
---@param text any
---@return string
function results.line(text)
  text = tostring(text)
  text = #text > MOST_LINE and text:sub(1, MOST_LINE) .. "..." or text
  while true do
    local valid, bad = utf8.len(text)
    if valid then
      return text
    end
    text = text:sub(1, bad - 1) .. "?" .. text:sub(bad + 1)
  end
end

---@param lines string[]
---@param text any
function results.add_line(lines, text)
  if #lines <= MOST_LINES then
    lines[#lines + 1] = #lines < MOST_LINES and results.line(text) or "(and more, which are left out)"
  end
end

---@param texts any[]
---@return string[]
function results.lines(texts)
  if not texts[1] then
    return texts
  end
  local lines = {}
  for position = 1, math.min(#texts, MOST_LINES + 1) do
    results.add_line(lines, texts[position])
  end
  return lines
end

--- Takes JSON's nulls out of decoded data, since a script would find them true.
---@generic T
---@param value T
---@return T
function results.without_nulls(value)
  for key, inner in pairs(value) do
    if type(inner) == "table" then
      results.without_nulls(inner)
    elseif type(inner) == "userdata" and type(key) == "string" then
      value[key] = nil
    end
  end
  return value
end

--- Encoders pass over a field that is not declared, but here it is a script's mistake.
---@param expression schema.Expression
---@param value any
---@return string? path
local function stray_field(expression, value)
  expression = expression.kind == "optional" and expression.element or expression
  local fields = expression.name and schema.get(expression.name).by_name
  if type(value) ~= "table" or not (fields or expression.element) then
    return nil
  end
  local count = 0
  for key, inner in pairs(value) do
    ---@type any
    local known = not fields and expression.element
      or fields and fields[key] and schema.parse(fields[key].type)
    local path = not known and "" or type(inner) == "table" and stray_field(known, inner)
    if path then
      return (type(key) == "string" and "." .. key or "[" .. key .. "]") .. path
    end
    count = count + 1
  end
  return expression.kind == "list" and count ~= #value and ("[%d]"):format(#value + 1) or nil
end

--- A copy of a value, if it is of a type.
---@param type_name string
---@param value any
---@param name string what a problem calls the value
---@return any copy with no zeros filled in
---@return string? problem
function results.conform(type_name, value, name)
  local type = schema.type(type_name)
  local ok, packed = pcall(type.pack, type, value, true)
  if not ok then
    return nil, ("%s: %s"):format(name, (packed:gsub("^cannot encode: ", "")))
  end
  local stray = stray_field(schema.parse(type_name), value)
  if stray then
    return nil, ("%s%s is not a field, or is out of place in a list"):format(name, stray)
  end
  return type:unpack(packed, "sparse")
end

local members = setmetatable({}, { __mode = "k" })

---@param situation drover.Situation
---@param id any
---@return table? alloc
function results.member(situation, id)
  if not members[situation] then
    members[situation] = {}
    for _, alloc in ipairs(situation.allocations) do
      members[situation][alloc.ID] = alloc
    end
  end
  return members[situation][id]
end

---@type table<string, fun(value: any, subject: any, world: scripting.World): any, string?>
local ACCEPT = {}

--- What the job is known by, and what the servers keep about it.
local FIXED = [[ID Namespace Region ParentID Dispatched DispatchIdempotencyToken NomadTokenID Status
  StatusDescription Stable Version VersionTag SubmitTime CreateIndex ModifyIndex JobModifyIndex]]

local MOST_GROWTH = 1024 * 1024

--- Gives the job with the defaults of what has been added, or nil if it is unchanged.
function ACCEPT.admit_job(changed, before)
  local Job, tables = schema.type("Job"), require("util.tables")
  local job, problem = results.conform("Job", changed, "job")
  if not job then
    return nil, problem
  end
  local packed, was = Job:pack(job), Job:pack(before)
  if packed == was then
    return nil
  elseif #packed > #was + MOST_GROWTH then
    return nil, "it adds more than 1 MiB to the job"
  end
  local stored, update = Job:unpack(packed), job.Update
  for name in FIXED:gmatch("%S+") do
    if not tables.deep_equal(stored[name], before[name]) then
      return nil, ("job.%s cannot be changed"):format(name)
    end
  end
  job.Update = nil -- a stored job keeps only part of it, which a new group must not inherit
  local completed = require("jobspec.canonical")(job)
  completed.Update = schema.type("UpdateStrategy"):copy(update or {})
  for name in FIXED:gmatch("%S+") do
    completed[name] = before[name]
  end
  return completed
end

function ACCEPT.filter_node(reasons)
  for id, reason in pairs(reasons) do
    reasons[id] = results.line(reason)
  end
  return reasons
end

function ACCEPT.score_node(scores)
  for id, score in pairs(scores) do
    if type(score) ~= "number" or not (score >= -1 and score <= 1) then
      local got = type(score) == "number" and score or "a " .. type(score)
      return nil, ("the score of node %s is %s, not a number from -1 to 1"):format(id, got)
    end
  end
  return scores
end

function ACCEPT.reconcile(outcome, situation, world)
  if outcome ~= nil then
    return require("scripting.outcome")(outcome, situation, world.effect)
  end
end

---@param hook string
---@param value any
---@param subject any
---@param world scripting.World
---@return any value, string? problem
function results.accept(hook, value, subject, world)
  if ACCEPT[hook] then
    return ACCEPT[hook](value, subject, world)
  end
end

return results
