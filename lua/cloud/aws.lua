--- Amazon EC2.
local cloud = require("cloud")
local files = require("util.files")
local strings = require("util.strings")
local url = require("net.url")

local variable = cloud.variable

local aws =
  { KEYS = "tag_key tag_value region addr_type access_key_id secret_access_key session_token endpoint" }

--- The paths of the metadata that become attributes, and whether each differs from node to node.
local FACTS = {
  ["ami-id"] = false,
  ["instance-life-cycle"] = false,
  ["instance-type"] = false,
  ["placement/availability-zone"] = false,
  ["hostname"] = true,
  ["instance-id"] = true,
  ["local-hostname"] = true,
  ["local-ipv4"] = true,
  ["mac"] = true,
  ["public-hostname"] = true,
  ["public-ipv4"] = true,
}

--- Where each kind of address is, inside an instance's element.
local ADDRESSES = {
  private_v4 = "privateIpAddress",
  public_v4 = "ipAddress",
  public_v6 = "networkInterfaceSet/item/ipv6AddressesSet/item/ipv6Address",
}
local INSTANCE = "DescribeInstancesResponse/reservationSet/item/instancesSet/item/"

--- Opens a session with the metadata service.
---@return fun(path: string): string? read nil for what this instance lacks
local function metadata()
  local origin = cloud.metadata("aws", "AWS_EC2_METADATA_SERVICE_ENDPOINT")
  local status, token = cloud.request(
    "PUT",
    origin .. "/latest/api/token",
    { ["X-aws-ec2-metadata-token-ttl-seconds"] = "60" },
    ""
  )
  local headers = { ["X-aws-ec2-metadata-token"] = status == 200 and token or nil }
  return function(path)
    local found, text = cloud.request("GET", origin .. "/latest/meta-data/" .. path, headers)
    return found == 200 and text:find("%S") and strings.trim(text) or nil
  end
end

---@return table<string, string?> attributes, table<string, string> links
function aws.describe()
  local read, facts, attributes = metadata(), {}, {}
  for path, unique in pairs(FACTS) do
    facts[path] = read(path)
    attributes[(unique and "unique." or "") .. "platform.aws." .. path:gsub("/", ".")] = facts[path]
  end
  if not facts["instance-id"] then
    cloud.fail("the metadata service does not give the instance's ID")
  end
  return attributes,
    { ["aws.ec2"] = (facts["placement/availability-zone"] or "") .. "." .. facts["instance-id"] }
end

---@param id string?
---@param secret string?
---@param token string?
---@return cloud.AwsCredentials?
local function pair(id, secret, token)
  return id and secret and { AccessKeyId = id, SecretAccessKey = secret, Token = token } or nil
end

---@param named string? a profile
---@return cloud.AwsCredentials?
local function from_file(named)
  local path = variable("AWS_SHARED_CREDENTIALS_FILE") or (variable("HOME") or "") .. "/.aws/credentials"
  local wanted, profile, values = named or variable("AWS_PROFILE") or "default", nil, {}
  for line in files.without_mark(files.read(path) or ""):gmatch("[^\r\n]+") do
    profile = line:match("^%s*%[%s*(.-)%s*%]") or profile
    local name, value = line:match("^%s*([%w_]+)%s*=%s*(%S+)")
    if name and profile == wanted then
      values[name] = value
    end
  end
  return pair(values.aws_access_key_id, values.aws_secret_access_key, values.aws_session_token)
end

---@return cloud.AwsCredentials?
local function from_container()
  local path = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
  local address = path and "http://169.254.170.2" .. path or variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
  local token = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")
  return address and cloud.json("GET", address, token and { Authorization = token } or nil)
end

---@return cloud.AwsCredentials
local function from_role()
  local read, path = metadata(), "iam/security-credentials/"
  local role = read(path)
  local text = role and read(path .. url.escape(role:match("%S+")))
  return cloud.decode(
    text or cloud.fail("no credentials are given, and the instance has no role"),
    "the role"
  )
end

--- Those that are given, or else this machine's.
---@param args table<string, string?>
---@return cloud.AwsCredentials
function aws.credentials(args)
  if args.profile then
    return from_file(args.profile)
      or cloud.fail(("there are no credentials for the profile %q"):format(args.profile))
  end
  return pair(args.access_key_id, args.secret_access_key, args.session_token)
    or pair(variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN"))
    or from_file()
    or from_container()
    or from_role()
end

--- Calls `visit` with the path and the text of each element that holds only text.
---@param xml string
---@param visit fun(path: string, text: string)
local function walk(xml, visit)
  local open = {}
  for closing, name, rest, text in xml:gmatch("<(/?)([%w_]+)([^>]*)>([^<]*)") do
    if closing == "/" then
      open[#open] = nil
    elseif rest:sub(-1) ~= "/" then
      open[#open + 1] = name
      if text:find("%S") then
        visit(table.concat(open, "/"), text)
      end
    end
  end
end

---@param args table<string, string>
---@return string?
function aws.check(args)
  return not (args.tag_key and args.tag_value) and "tag_key and tag_value are required"
    or not ADDRESSES[args.addr_type or "private_v4"] and "addr_type must be private_v4, public_v4 or public_v6"
    or nil
end

---@param args table<string, string>
---@return string[]
function aws.discover(args)
  local region = args.region
    or variable("AWS_REGION")
    or metadata()("placement/region")
    or cloud.fail("the region is not known")
  local credentials = aws.credentials(args)
  local endpoint = args.endpoint
    or ("https://ec2.%s.amazonaws.com%s"):format(region, region:find("^cn%-") and ".cn" or "")
  local origin = endpoint:gsub("^(https:.*):443$", "%1"):gsub("^(http:.*):80$", "%1") -- as in the Host header
  local host = origin:match("//(.*)")
  local wanted, found = INSTANCE .. ADDRESSES[args.addr_type or "private_v4"], {}
  local page ---@type any
  repeat
    local query = url.format_query({
      Action = "DescribeInstances",
      Version = "2016-11-15",
      ["Filter.1.Name"] = "tag:" .. args.tag_key,
      ["Filter.1.Value.1"] = args.tag_value,
      ["Filter.2.Name"] = "instance-state-name",
      ["Filter.2.Value.1"] = "running",
      NextToken = page,
    })
    local request =
      { host = host, query = query:sub(2), region = region, service = "ec2", seconds = os.time() }
    page = nil
    walk(
      cloud.text("GET", origin .. "/" .. query, require("cloud.aws_signature")(request, credentials)),
      function(path, text)
        found[#found + 1] = path == wanted and text or nil
        page = path == "DescribeInstancesResponse/nextToken" and text or page
      end
    )
  until not page
  return found
end

return aws
