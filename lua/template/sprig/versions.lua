--- Sprig's semantic versions, and its rules for them.
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = {}

local PARTS = { "Major", "Minor", "Patch" }
local Version = { __name = "semver.Version" }

--- Missing numbers count as zero. In a rule they may be written "x" or "*".
---@param text string
---@param wild boolean?
---@return table? version
---@return integer given how many of its numbers were there
local function parse(text, wild)
  local rest, metadata = text:match("^v?([^+]+)%f[+%z]%+?([%w.-]*)$")
  local numbers, prerelease = (rest or ""):match("^([^-]+)%f[-%z]%-?([%w.-]*)$")
  local version =
    { Major = 0, Minor = 0, Patch = 0, Prerelease = prerelease, Metadata = metadata, Original = text }
  local given, position = 0, 0
  for part in ((numbers or "") .. "."):gmatch("([^.]*)%.") do
    local number = math.tointeger(tonumber(part:match("^%d+$") or ""))
    position = position + 1
    if position > #PARTS or not (number or wild and part:find("^[xX*]$")) then
      return nil, 0
    elseif number and given == position - 1 then
      version[PARTS[position]], given = number, position
    end
  end
  return setmetatable(version, Version), given
end

---@param a any
---@param b any
---@return integer
local function order(a, b)
  return a == b and 0 or a < b and -1 or 1
end

--- A release comes after its prereleases, in which numbers come before words.
---@param a string
---@param b string
---@return integer
local function order_prereleases(a, b)
  if a == "" or b == "" then
    return order(b, a)
  end
  local theirs = b:gmatch("[^.]+")
  for own in a:gmatch("[^.]+") do
    local other = theirs()
    if own ~= other then
      local x, y = tonumber(own:match("^%d+$") or ""), tonumber((other or ""):match("^%d+$") or "")
      return not other and 1 or x and y and order(x, y) or x and -1 or y and 1 or order(own, other)
    end
  end
  return theirs() and -1 or 0
end

---@param a table
---@param b table
---@param depth integer? only this many of the numbers count
---@return integer
local function compare(a, b, depth)
  for position = 1, depth or #PARTS do
    if a[PARTS[position]] ~= b[PARTS[position]] then
      return order(a[PARTS[position]], b[PARTS[position]])
    end
  end
  return depth and 0 or order_prereleases(a.Prerelease, b.Prerelease)
end

function Version:__tostring()
  local prerelease, metadata = self.Prerelease:gsub("^.", "-%0"), self.Metadata:gsub("^.", "+%0")
  return ("%d.%d.%d%s%s"):format(self.Major, self.Minor, self.Patch, prerelease, metadata)
end

local TESTS = { LessThan = -1, Equal = 0, GreaterThan = 1 }

function Version:__index(name)
  if name == "String" then
    return tostring(self)
  elseif name == "Compare" or TESTS[name] then
    return function(other)
      local found =
        compare(self, values.must(getmetatable(other) == Version and other or nil, "it needs a version"))
      return name == "Compare" and found or found == TESTS[name]
    end
  end
end

function sprig.semver(text)
  return values.must(parse(values.text(text)), ("%q is not a semantic version"):format(text))
end

--- For each operator, the outcomes of a comparison that satisfy it.
-- stylua: ignore
local OPERATORS = {
  [""] = "=", ["="] = "=", ["!="] = "<>", [">"] = ">", ["<"] = "<", [">="] = "=>", ["=>"] = "=>", ["<="] = "<=",
  ["=<"] = "<=", ["~"] = "=>", ["~>"] = "=>", ["^"] = "=>",
}

---@param version table
---@param operator string
---@param text string
---@return boolean
local function satisfies(version, operator, text)
  local bound, given = parse(text, true)
  if not bound or not OPERATORS[operator] then
    error(("%q is not a rule for versions"):format(operator .. text), 0)
  elseif
    version.Prerelease ~= ""
    and bound.Prerelease == ""
    and not (operator == "!=" and given == #PARTS)
  then
    return false
  end
  -- How many numbers must be the bound's own: for "^", up to the first that is not zero.
  local fixed = operator:find("~") and 2
    or operator == "^" and (bound.Major > 0 and 1 or bound.Minor > 0 and 2 or 3)
  local outcome = compare(version, bound, given < #PARTS and given or nil) + 2
  return OPERATORS[operator]:find(("<=>"):sub(outcome, outcome), 1, true) ~= nil
    and compare(version, bound, math.min(fixed or 0, given)) == 0
end

function sprig.semverCompare(rule, text)
  local version, any = sprig.semver(text), false
  for alternative in (values.text(rule) .. "||"):gmatch("(.-)||") do
    local all = values.must(alternative:find("[^%s,]"), ("%q is not a rule for versions"):format(rule)) ~= nil
    local spelt = (" " .. alternative):gsub("%s(%S+)%s+%-%s+(%S+)", " >=%1 <=%2"):gsub("([=<>~^])%s+", "%1")
    for term in spelt:gmatch("[^%s,]+") do
      all = satisfies(version, term:match("^([!=<>~^]*)(.*)$")) and all
    end
    any = any or all
  end
  return any
end

return sprig
