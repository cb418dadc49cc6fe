--- Gathers the errors in one file, each with the blocks around it, so that they are all shown at once.
local diagnostic = require("hcl.diagnostic")
local limits = require("hcl.limits")

local report = {}

---@class hcl.Report
---@field problems hcl.Diagnostic[]
---@field blocks { name: string, labels: string[]? }[]  those that are open, outermost first
local Report = {}
Report.__index = Report

---@return hcl.Report
function report.new()
  return setmetatable({ problems = {}, blocks = {} }, Report)
end

---@param block { name: string, labels: string[]? }
---@return string heading  such as `task "web"`
function report.heading(block)
  local words = { block.name }
  for i = 1, math.min(#(block.labels or {}), 3) do
    words[i + 1] = diagnostic.quote(block.labels[i])
  end
  return table.concat(words, " ")
end

---@return boolean stopped  nothing more is worth trying
function Report:stopped()
  local last = self.problems[#self.problems]
  return last ~= nil and (last.fatal or #self.problems > limits.errors)
end

--- Calls `action`, and keeps the diagnostic if it raises one.
---@param block? { name: string, labels: string[]? }  counts as open meanwhile
---@param action function
---@param ... any
---@return any result  nil after an error
function Report:try(block, action, ...)
  if self:stopped() then
    return nil
  end
  local depth = #self.blocks
  self.blocks[depth + 1] = block
  local ok, result = diagnostic.catch(action, ...)
  if not ok then
    local headings = {}
    for i, open in ipairs(self.blocks) do
      headings[i] = report.heading(open)
    end
    result.path = result.path or table.concat(headings, " > ")
    self.problems[#self.problems + 1], result = result, nil
  end
  self.blocks[depth + 1] = nil
  return result
end

---@generic T
---@param result T
---@return T? result  nil if there were errors
---@return string? errors
function Report:finish(result)
  if #self.problems > 0 then
    return nil, diagnostic.render(self.problems)
  end
  return result
end

return report
