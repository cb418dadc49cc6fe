--- Declares the records of the agent's configuration.
---
--- A field is `{ Name, type, doc }`, and is spelt in files as its name in snake case unless `hcl` says otherwise.
--- Beside the attributes of the codec and of hcl.legacy, it may have:
---
---   append    a later file's list is added to an earlier one's, and does not replace it
---   whole     a later file's map replaces an earlier one's, and is not merged into it
---   key       the field that names each block of a list. A later block replaces an earlier one of that name,
---             or with `merge` is merged into it.
---
--- A record is `strict` if Nomad refuses names that it does not know there.
local schema = require("schema")

local declare = {}

---@param name string
---@param declaration table
function declare.record(name, declaration)
  for _, field in ipairs(declaration) do
    field.doc = field[3]
    if field.hcl == nil and not field.label then
      field.hcl = field[1]:gsub("(%l)(%u)", "%1_%2"):gsub("(%u)(%u%l)", "%1_%2"):lower()
    end
  end
  declaration.lenient = not declaration.strict
  schema.record(name, declaration)
end

--- Checks for the settings that the API shows as text.
---@param module string
---@param parser? string
---@return fun(text: string): string?
local function parsed_by(module, parser)
  return function(text)
    return select(2, require(module)[parser or "parse"](text))
  end
end

declare.duration = parsed_by("util.duration")
declare.size = parsed_by("util.size")
declare.network = parsed_by("util.ip", "parse_network")
declare.ranges = parsed_by("util.ranges")

---@param text string
---@return string?
function declare.ports(text)
  local ranges, problem = require("util.ranges").parse(text)
  for _, range in ipairs(ranges or {}) do
    if range[1] < 1 or range[2] > 65535 then
      return "a port is a number from 1 to 65535"
    end
  end
  return problem
end

---@param path string
---@return string?
function declare.absolute(path)
  return not path:find("^/") and "it must be an absolute path" or nil
end

---@param text string
---@return string?
function declare.word(text)
  return (#text > 128 or not text:find("^[%w_-]+$"))
      and "it must be 1 to 128 letters, digits, dashes and underscores"
    or nil
end

return declare
