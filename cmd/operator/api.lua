local shell = require("cmd.lib.shell")
local tables = require("util.tables")
local url = require("net.url")

--- Takes the agent's address from the front of the argument, if it is there.
---@param cli cmd.Session
---@param argument string
---@return string target
local function aim(cli, argument)
  if argument:sub(1, 1) == "/" then
    return argument
  end
  local scheme, rest = argument:match("^(%a+)://(.*)$")
  local place, target = (rest or argument):match("^([^/?]*)/?(.*)$")
  local usual = cli.options.address or require("sdk").environment("ADDR") or ""
  local secure = usual:find("^https:") or cli.options.ca_cert or require("sdk").environment("CACERT")
  cli.options.address = ("%s://%s"):format(scheme or secure and "https" or "http", place)
  return "/" .. target
end

--- Adds the general options to the query, where it does not have its own.
---@param cli cmd.Session
---@param target string
---@return string
local function with_options(cli, target)
  local path, text = target:match("^([^?]*)%??(.*)$")
  local added = { region = cli.client.region, namespace = cli.client.namespace, filter = cli.options.filter }
  for name in pairs((cli:must("Error reading the query", url.parse_query(text)))) do
    added[name] = nil
  end
  local query = url.format_query(added)
  return text == "" and path .. query or target .. query:gsub("^%?", "&")
end

---@param cli cmd.Session
---@return table<string, string>
local function given_headers(cli)
  local headers = {}
  for _, line in ipairs(cli.options.H) do
    local name, value = line:match("^%s*([%w_-]+)%s*:%s*(.*)$")
    if not name then
      cli:misuse('A header is "Name: value", not "%s"', line)
    end
    name = name:lower():gsub("%f[%w]%l", string.upper)
    headers[name] = headers[name] and headers[name] .. ", " .. value or value
  end
  return headers
end

local CURL_FLAGS = {
  { "cacert", "ca_cert", "CACERT" },
  { "capath", "ca_path", "CAPATH" },
  { "cert", "client_cert", "CLIENT_CERT" },
  { "key", "client_key", "CLIENT_KEY" },
}

---@param cli cmd.Session
---@param verb string
---@param target string
---@param headers table<string, string>
---@param has_body boolean
---@return string
local function as_curl(cli, verb, target, headers, has_body)
  local options, environment, parts = cli.options, require("sdk").environment, { "curl" }
  local function add(wanted, flag, value)
    parts[#parts + 1] = wanted and flag .. (value and " " .. shell.quote(value) or "") or nil
  end
  add(options.verbose, "--verbose")
  add(verb ~= "GET" or has_body, "-X", verb)
  add(has_body, "--data-binary", "@-")
  for _, flag in ipairs(CURL_FLAGS) do
    local path = options[flag[2]] or environment(flag[3])
    add(path, "--" .. flag[1], path)
  end
  add(options.tls_skip_verify, "--insecure")
  for name, value in tables.sorted(tables.merge({ ["X-Nomad-Token"] = options.token }, headers)) do
    add(true, "-H", name .. ": " .. value)
  end
  -- A token from the environment is named, and not shown.
  local variable = (os.getenv("DROVER_TOKEN") or "") ~= "" and "DROVER_TOKEN" or "NOMAD_TOKEN"
  add(
    cli.client.token and not options.token and not headers["X-Nomad-Token"],
    ('-H "X-Nomad-Token: ${%s}"'):format(variable)
  )
  local socket = cli.client.address:match("^unix://(.*)")
  add(socket, "--unix-socket", socket)
  parts[#parts + 1] = shell.quote((socket and "http://localhost" or cli.client.address) .. target)
  return table.concat(parts, " \\\n  ")
end

---@param mark string
---@param first_line string
---@param headers table<string, string>
local function trace(mark, first_line, headers)
  local lines = { mark .. first_line }
  for name, value in tables.sorted(headers) do
    lines[#lines + 1] = ("%s%s: %s"):format(mark, name, name == "X-Nomad-Token" and "<hidden>" or value)
  end
  io.stderr:write(require("cmd.lib.format").printable(table.concat(lines, "\n")), "\n")
end

---@type cmd.Command
return {
  summary = "Call the HTTP API",
  usage = "<path>",
  help = [[
Sends a request with the address, token, region and namespace that other commands use, and prints the body of
the response, whatever its status. The path starts with "/", or with an agent's address. What is piped in is
sent as the body.]],
  -- stylua: ignore
  flags = {
    "filter",
    { "X", "string", "The method. If not given, POST when there is a body, else GET.", value = "method" },
    { "H", "list", "Add a header. May be repeated.", value = "name: value" },
    { "dryrun", "bool", "Print a curl command that does the same, and send nothing." },
    { "verbose", "bool", "Print the heads of the request and the response to standard error." },
  },
  run = function(options, args, cli)
    local target, headers = with_options(cli, aim(cli, args[1])), given_headers(cli)
    local body = not require("core.sys").isatty(0) and require("cmd.lib.input").read(cli, "-") or ""
    local verb = (options.X or body ~= "" and "POST" or "GET"):upper()
    if not verb:find("^%u+$") then
      cli:misuse('"%s" is not an HTTP method', verb)
    elseif options.dryrun then
      return cli:say("%s", as_curl(cli, verb, target, headers, body ~= ""))
    end
    headers = tables.merge({ ["X-Nomad-Token"] = cli.client.token }, headers)
    if options.verbose then
      trace("> ", ("%s %s HTTP/1.1"):format(verb, target), headers)
    end
    local response = cli:must(
      "Error performing request",
      cli.client.http:open(verb, target, headers, body ~= "" and body or nil)
    )
    if options.verbose then
      trace("< ", "HTTP/1.1 " .. response.status, response.headers)
    end
    repeat
      local bytes = cli:must("Error reading the response", response:read())
      cli:write(bytes or "")
    until not bytes
  end,
}
