--- Rules for constraints, affinities and spreads.
local check = require("policies.validate.check")
local regexp = require("drover.regexp")

local NODE_PROPERTIES =
  { ["unique.id"] = true, ["unique.name"] = true, datacenter = true, class = true, pool = true }
local OPEN_NAMESPACES = { attr = true, meta = true, device = true }
local COMPARISONS =
  { [""] = true, ["="] = true, ["!="] = true, ["<"] = true, ["<="] = true, [">"] = true, [">="] = true }

---@param text string
---@return boolean
local function is_dotted(text)
  return not ("." .. text .. "."):find("..", 1, true)
end

---@param term string such as ">= 1.2.0-beta+7"
---@param strict boolean by the rules of SemVer
---@return boolean
local function is_version_term(term, strict)
  local comparison, numbers, rest =
    term:match("^([=!<>~]*)%s*v?(%d[%d.]*)%f[^%d.](%S*)%s*$", (term:find("%S")))
  if not comparison or not (COMPARISONS[comparison] or comparison == "~>" and not strict) then
    return false
  end
  local release, build = rest:match("^([%w.~-]*)+([%w.~-]+)$")
  release = release or rest:match("^[%w.~-]*$")
  return release ~= nil
    and is_dotted(numbers)
    and (release == "" or is_dotted(release) and (not strict or release:find("^%-.") ~= nil))
    and (not build or is_dotted(build))
end

---@param rule table
---@param at drover.Location
local function version_range(rule, at)
  for term in (rule.RTarget .. ","):gmatch("([^,]*),") do
    if not is_version_term(term, rule.Operand == "semver") then
      at:reject("%q is not a valid %s range", rule.RTarget, rule.Operand)
      return
    end
  end
end

---@param rule table
---@param at drover.Location
local function needs_value(rule, at)
  if rule.RTarget == "" then
    at:reject("operator %q needs a value", rule.Operand)
  end
end

---@param rule table
---@param at drover.Location
local function takes_no_value(rule, at)
  if rule.RTarget ~= "" then
    at:reject("operator %q takes no value", rule.Operand)
  end
end

--- How to check the value, by operator.
---@type table<string, fun(rule: table, at: drover.Location)>
local SHARED_OPERATORS = {
  version = version_range,
  semver = version_range,
  regexp = function(rule, at)
    local valid, problem = regexp.check(rule.RTarget)
    if not valid then
      at:reject("invalid regular expression %q: %s", rule.RTarget, problem)
    end
  end,
}
for operator in ("= == is != not < <= > >= set_contains set_contains_all set_contains_any"):gmatch("%S+") do
  SHARED_OPERATORS[operator] = needs_value
end

local CONSTRAINT_OPERATORS = {
  is_set = takes_no_value,
  is_not_set = takes_no_value,
  distinct_property = function(rule, at)
    if rule.RTarget ~= "" and not rule.RTarget:find("^0*[1-9]%d*$") then
      at:reject("the value of distinct_property must be a count of 1 or more, not %q", rule.RTarget)
    end
  end,
}

---@param text string
---@param at drover.Location
local function attribute(text, at)
  if not check.given(at, "attribute", text) or text:sub(1, 2) ~= "${" then
    return
  elseif text:sub(-1) ~= "}" then
    at:reject("attribute %q has no closing brace", text)
    return
  end
  local namespace, name = text:match("^%${(%a+)%.(.*)}$")
  if not (OPEN_NAMESPACES[namespace] or namespace == "node" and NODE_PROPERTIES[name]) then
    at:reject("unsupported attribute %q", text)
  end
end

---@param rule table
---@param at drover.Location
---@param in_task boolean?
local function constraint(rule, at, in_task)
  local operator = rule.Operand
  if in_task and (operator == "distinct_hosts" or operator == "distinct_property") then
    at:reject("%s belongs in the job or in a group", operator)
  elseif operator ~= "distinct_hosts" then
    local check_value = SHARED_OPERATORS[operator] or CONSTRAINT_OPERATORS[operator]
    if check_value then
      check_value(rule, at)
    else
      at:reject("unknown operator %q", operator)
    end
    attribute(rule.LTarget, at)
  end
end

---@param rule table
---@param at drover.Location
local function affinity(rule, at)
  if SHARED_OPERATORS[rule.Operand] then
    SHARED_OPERATORS[rule.Operand](rule, at)
  else
    at:reject("unknown operator %q", rule.Operand)
  end
  check.given(at, "attribute", rule.LTarget)
  check.between(at, "weight", rule.Weight, -100, 100)
  if rule.Weight == 0 then
    at:reject("weight must not be 0")
  end
end

---@param rule table
---@param at drover.Location
local function spread(rule, at)
  check.given(at, "attribute", rule.Attribute)
  check.between(at, "weight", rule.Weight, 1, 100)
  local seen, total = {}, 0
  for _, target in ipairs(rule.SpreadTarget or check.NONE) do
    if seen[target.Value] then
      at:reject("duplicate target %q", target.Value)
    end
    check.between(at:inside("target", target.Value), "percent", target.Percent, 0, 100)
    seen[target.Value], total = true, total + target.Percent
  end
  if total > 100 then
    at:reject("the targets add up to %d%%, which is more than 100%%", total)
  end
end

---@param owner table a job, a group, a task or a device
---@param at drover.Location
---@param job table
---@param in_task boolean?
return function(owner, at, job, in_task)
  check.each(at, "constraint", owner.Constraints, constraint, in_task)
  if job.Type == "system" and (owner.Affinities or owner.Spreads) then
    at:reject("a system job runs on every node, so it cannot have an affinity or spread block")
  else
    check.each(at, "affinity", owner.Affinities, affinity)
    check.each(at, "spread", owner.Spreads, spread)
  end
end
