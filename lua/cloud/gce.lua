--- Google Compute Engine.
local cloud = require("cloud")
local files = require("util.files")
local json = require("json")
local strings = require("util.strings")
local tables = require("util.tables")
local url = require("net.url")

local gce = { KEYS = "tag_value label_key label_value project_name zone_pattern credentials_file endpoint" }

local TOKEN_SERVICE = "https://oauth2.googleapis.com/token"
local SCOPE, TOKEN_SECONDS = "https://www.googleapis.com/auth/compute.readonly", 600

---@param path string
---@return string
local function metadata(path)
  local origin = cloud.metadata("gce", "GCE_METADATA_HOST")
  return cloud.text("GET", origin .. "/computeMetadata/v1/" .. path, { ["Metadata-Flavor"] = "Google" })
end

---@param path string?
---@return string?
local function last_part(path)
  return path and strings.after_last(path, "/")
end

---@return table<string, string?> attributes, table<string, string> links
function gce.describe()
  local instance = cloud.decode(metadata("instance/?recursive=true"), "the metadata")
  local id, scheduling = metadata("instance/id"), instance.scheduling or {} -- JSON's number may lose digits
  local attributes = {
    ["unique.platform.gce.id"] = id,
    ["unique.platform.gce.hostname"] = instance.hostname,
    ["platform.gce.zone"] = last_part(instance.zone),
    ["platform.gce.machine-type"] = last_part(instance.machineType),
    ["platform.gce.cpu-platform"] = instance.cpuPlatform,
    ["platform.gce.scheduling.automatic-restart"] = scheduling.automaticRestart,
    ["platform.gce.scheduling.on-host-maintenance"] = scheduling.onHostMaintenance,
    ["platform.gce.scheduling.preemptible"] = scheduling.preemptible,
  }
  for _, interface in ipairs(instance.networkInterfaces or {}) do
    local prefix = "platform.gce.network." .. last_part(interface.network)
    attributes[prefix], attributes["unique." .. prefix .. ".ip"] = "true", interface.ip
    for position, access in ipairs(interface.accessConfigs or {}) do
      attributes[("unique.%s.external-ip.%d"):format(prefix, position - 1)] = access.externalIp
    end
  end
  for _, tag in ipairs(instance.tags or {}) do
    attributes[cloud.attribute("platform.gce.tag.", tag)] = "true"
  end
  for name, value in pairs(instance.attributes or {}) do
    attributes[cloud.attribute("platform.gce.attr.", name)] = strings.trim(value, "\n")
  end
  return attributes, { gce = id }
end

---@param named string?
---@return table? account
local function read_account(named)
  local path = named
    or (cloud.variable("HOME") or "") .. "/.config/gcloud/application_default_credentials.json"
  local text, problem = files.read(path)
  if named and not text then
    cloud.fail("%s", problem)
  end
  return text and cloud.decode(text, path)
end

---@param account table?
---@param scope string?
---@return string
local function token_of(account, scope)
  if not account then
    return cloud.decode(metadata("instance/service-accounts/default/token"), "the token").access_token
  end
  local service = account.token_uri or TOKEN_SERVICE
  if account.type == "authorized_user" then
    return cloud.token(service, {
      grant_type = "refresh_token",
      client_id = account.client_id,
      client_secret = account.client_secret,
      refresh_token = account.refresh_token,
    })
  elseif account.type ~= "service_account" then
    cloud.fail("credentials of the type %s are not supported", account.type)
  end
  local now = os.time()
  local claims = {
    iss = account.client_email,
    scope = scope or SCOPE,
    aud = service,
    iat = now,
    exp = now + TOKEN_SECONDS,
  }
  local assertion, problem = require("core.crypto").jwt_sign(
    json.encode(claims),
    "RS256",
    account.private_key or "",
    account.private_key_id and json.encode({ kid = account.private_key_id })
  )
  return cloud.token(service, {
    grant_type = "urn:ietf:params:oauth:grant-type:jwt-bearer",
    assertion = assertion or cloud.fail("the service account's key: %s", problem),
  })
end

---@param args table<string, string>
---@return core.Regex?, string?
local function zone_pattern(args)
  return require("core.regex").compile(("^(?:%s)$"):format(args.zone_pattern or ".*"))
end

---@param args table<string, string>
---@return string?
function gce.check(args)
  local _, problem = zone_pattern(args)
  return not args.label_key ~= not args.label_value and "label_key and label_value go together"
    or not (args.tag_value or args.label_key) and "tag_value, or label_key and label_value, is required"
    or problem and "zone_pattern: " .. problem
end

---@param instance table
---@param args table<string, string>
---@return boolean
local function is_wanted(instance, args)
  return (not args.tag_value or tables.set(instance.tags and instance.tags.items)[args.tag_value] ~= nil)
    and (not args.label_key or (instance.labels or {})[args.label_key] == args.label_value)
end

---@param args table<string, string>
---@return string[]
function gce.discover(args)
  local account = read_account(args.credentials_file or cloud.variable("GOOGLE_APPLICATION_CREDENTIALS"))
  local project = args.project_name or account and account.project_id or metadata("project/project-id")
  local address = ("%s/compute/v1/projects/%s/aggregated/instances"):format(
    args.endpoint or "https://compute.googleapis.com",
    url.escape(project)
  )
  local headers, zones = { Authorization = "Bearer " .. token_of(account) }, assert(zone_pattern(args))
  local found, query = {}, { filter = "status=RUNNING", returnPartialSuccess = true }
  repeat
    local page = cloud.json("GET", address .. url.format_query(query), headers)
    for zone, listed in pairs(page.items or {}) do
      for _, instance in ipairs(zones:match(strings.after_last(zone, "/")) and listed.instances or {}) do
        local interface = is_wanted(instance, args) and (instance.networkInterfaces or {})[1]
        found[#found + 1] = interface and interface.networkIP or nil
      end
    end
    query.pageToken = page.nextPageToken
  until not query.pageToken
  return found
end

--- A token of this machine's account.
---@param scope string
---@return string
function gce.token(scope)
  return token_of(read_account(cloud.variable("GOOGLE_APPLICATION_CREDENTIALS")), scope)
end

return gce
