--- What commands read from their user.
local files = require("util.files")
local input = {}

--- The content of a file, or of standard input if the path is "-".
---@param cli cmd.Session
---@param path string
---@return string
function input.read(cli, path)
  if path == "-" then
    return (cli:must("Error reading standard input", io.stdin:read("a")))
  end
  return (cli:must("Failed to read the file", require("util.files").read(path)))
end

--- A namespace, a node pool or a quota, from HCL or, with `-json`, from JSON.
---@param cli cmd.Session
---@param kind "namespace"|"node_pool"|"quota"
---@param record string that the JSON is read as
---@param path string
---@return table
function input.specification(cli, kind, record, path)
  local text, failure = input.read(cli, path), "Failed to parse the specification"
  if cli.options.json then
    local value = cli:must(failure, require("schema").type(record):from_json(files.without_mark(text)))
    return type(value) == "table" and value or cli:fail("%s: it is not an object", failure) or {}
  end
  local value, errors, warnings = require("hcl.kinds").parse(kind, text, path)
  for _, warning in ipairs(warnings or {}) do
    cli:warn("%s", warning)
  end
  return (cli:must(failure, value, errors))
end

--- Words of the form key=value.
---@param cli cmd.Session
---@param words string[]
---@return table<string, string>
function input.pairs(cli, words)
  local values = {}
  for _, word in ipairs(words) do
    local key, value = word:match("^([^=]*)=(.*)$")
    if not key then
      cli:fail("Error parsing meta value: %s", word)
    end
    values[key] = value
  end
  return values
end

--- Asks a question that only an exact "y" agrees to. A refusal prints `declined`.
---@param cli cmd.Session
---@param question string
---@param declined string
---@return boolean
function input.confirm(cli, question, declined)
  local answer = cli:ask(question .. " [y/N]")
  if answer == "" or answer:find("^[nN]") then
    cli:say(declined)
  elseif answer ~= "y" then
    cli:fail("For confirmation, an exact 'y' is required.")
  end
  return answer == "y"
end

return input
