--- Go's text/template language.
---
---     local parsed = assert(template.parse("{{range .}}{{.ID}} {{end}}", { functions = { upper = string.upper } }))
---     local text, problem = template.render(parsed, jobs)
---
--- Data is what `json.decode` gives. A table whose metatable has `__name` is a struct, whose fields must exist.
--- A function's error is raised with `error(message, 0)`.
local execute = require("template.execute")
local parser = require("template.parser")

local template = {}

---@class template.Options
---@field name string? for errors
---@field left string? opens an action; "{{" unless given
---@field right string? closes one
---@field functions table<string, function>? beside the built-in ones
---@field step (fun(): string?)? called before each statement; a problem that it returns ends the rendering
---@field strict boolean? a key that a map lacks is an error

---@class template.Parsed
---@field source string
---@field options template.Options
---@field body template.Node[]
---@field defined table<string, template.Node[]>

---@param source string
---@param options template.Options
---@param ok boolean
---@param result any
---@return any, string?
local function located(source, options, ok, result)
  if ok then
    return result
  elseif type(result) ~= "table" or not result.at then
    error(result, 0)
  end
  local before = source:sub(1, result.at - 1)
  local _, breaks = before:gsub("\n", "")
  local column = (before:reverse():find("\n", 1, true) or #before + 1)
  return nil, ("template: %s:%d:%d: %s"):format(options.name or "", breaks + 1, column, result.message)
end

---@param source string
---@param options template.Options?
---@return template.Parsed?, string?
function template.parse(source, options)
  options = options or {}
  return located(source, options, pcall(parser, source, options))
end

---@param parsed template.Parsed
---@param data any
---@return string?, string?
function template.render(parsed, data)
  return located(parsed.source, parsed.options, pcall(execute, parsed, data))
end

return template
