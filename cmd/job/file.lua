--- Reads the job file of `job run`, `job plan` and `job validate`.
local files = require("util.files")
local sys = require("core.sys")
local tables = require("util.tables")

local file = {}

--- The flags that say how the file is read, and then a command's own.
---@param own (cmd.Flag|string)[]
---@return (cmd.Flag|string)[]
function file.flags(own)
  -- stylua: ignore
  return tables.extend({
    { "json", "bool", "The file is a job in the JSON of the HTTP API, as `job inspect` and `job run -output` print it." },
    { "var", "list", "Set one of the file's variables. May be repeated.", value = "name=value" },
    { "var-file", "list", "Set variables from a file. May be repeated.", value = "path" },
    { "hcl2-strict", "bool", "With =false, a value for a variable that the file does not declare is no error.", default = true },
    { "vault-namespace", "string", "Store this Vault namespace in the job.", value = "name" },
  }, own)
end

---@param cli cmd.Session
---@param path string
---@return string
local function read(cli, path)
  if path:find("^%a+://") or path:find("^%a+::") then
    cli:fail(
      "Error getting job struct: drover does not download job files; pipe one in, and give - as the path"
    )
  elseif path == "-" then
    return (cli:must("Error reading standard input", io.stdin:read("a")))
  end
  return (cli:must("Error getting job struct", files.read(path)))
end

--- The values of variables that were given by name, to be stored with the source.
---@param options table
---@param environment table<string, string>
---@return table<string, string>
local function named_values(options, environment)
  local values = {}
  for name, value in pairs(environment) do
    if name:find("^NOMAD_VAR_.") then
      values[name:sub(#"NOMAD_VAR_" + 1)] = value
    end
  end
  for _, assignment in ipairs(options.var) do
    local name, value = assignment:match("^([^=]*)=?(.*)$")
    values[name] = value
  end
  return values
end

---@param cli cmd.Session
---@param path string
---@param source string
---@return table? spec, string|table submission_or_problem
local function from_hcl(cli, path, source)
  local options, environment, texts = cli.options, sys.environ(), {}
  local var_files = tables.map(options.var_file, function(name)
    local text = read(cli, name)
    texts[#texts + 1] = text .. "\n"
    return { name = name, text = text }
  end)
  local spec, problem = require("jobspec").parse(source, {
    filename = path == "-" and "stdin" or path,
    allow_files = true,
    vars = options.var,
    var_files = var_files,
    env = environment,
    strict = options.hcl2_strict,
  })
  local values = named_values(options, environment)
  return spec,
    problem or { Source = source, Format = "hcl2", VariableFlags = values, Variables = table.concat(texts) }
end

---@param cli cmd.Session
---@param path string "-" for standard input
---@return table spec JobSpec
---@return table submission JobSubmission
function file.load(cli, path)
  local options, source = cli.options, read(cli, path)
  local spec, detail
  if not options.json then
    spec, detail = from_hcl(cli, path, source)
  elseif options.var[1] or options.var_file[1] then
    cli:misuse("-var and -var-file are for HCL, and cannot be used with -json")
  else
    spec, detail = require("jobspec.from_json")(source)
    detail = detail or { Source = source, Format = "json" }
  end
  if not spec then
    cli:fail("Error getting job struct: Error parsing job file from %s:\n%s", path, detail)
  end
  ---@cast spec table
  spec.VaultNamespace = options.vault_namespace ~= "" and options.vault_namespace or spec.VaultNamespace
  spec.ConsulNamespace = options.consul_namespace ~= "" and options.consul_namespace or spec.ConsulNamespace
  return spec, detail --[[@as table]]
end

--- Points the client at the job's own region and namespace, where it names them.
---@param cli cmd.Session
---@param spec table
function file.aim(cli, spec)
  local client = cli.client
  client.region = spec.Region ~= "" and spec.Region or client.region
  client.namespace = spec.Namespace ~= "" and spec.Namespace or client.namespace
end

return file
