--- Microsoft Azure.
local cloud = require("cloud")
local strings = require("util.strings")
local url = require("net.url")

local variable = cloud.variable

local azure = {
  KEYS = "tag_name tag_value resource_group vm_scale_set subscription_id tenant_id client_id secret_access_key endpoint",
}

local MANAGEMENT = "https://management.azure.com"

---@param path string
---@param query table
---@return table
local function metadata(path, query)
  local origin = cloud.metadata("azure", "AZURE_POD_IDENTITY_AUTHORITY_HOST")
  query["api-version"] = "2021-02-01"
  return cloud.json("GET", origin .. "/metadata/" .. path .. url.format_query(query), { Metadata = "true" })
end

---@param family table? an interface's `ipv4` or `ipv6`
---@return table
local function first_address(family)
  return family and family.ipAddress and family.ipAddress[1] or {}
end

---@return table<string, string?> attributes, table<string, string> links
function azure.describe()
  local instance = metadata("instance", {})
  local compute, interface = instance.compute, instance.network and instance.network.interface[1] or {}
  local ipv4, ipv6 = first_address(interface.ipv4), first_address(interface.ipv6)
  local attributes = {
    ["unique.platform.azure.id"] = compute.vmId,
    ["unique.platform.azure.name"] = compute.name,
    ["unique.platform.azure.mac"] = interface.macAddress,
    ["unique.platform.azure.local-ipv4"] = ipv4.privateIpAddress,
    ["unique.platform.azure.public-ipv4"] = ipv4.publicIpAddress,
    ["unique.platform.azure.local-ipv6"] = ipv6.privateIpAddress,
    ["unique.platform.azure.public-ipv6"] = ipv6.publicIpAddress,
    ["platform.azure.location"] = compute.location,
    ["platform.azure.resource-group"] = compute.resourceGroupName,
    ["platform.azure.scale-set"] = compute.vmScaleSetName,
    ["platform.azure.vm-size"] = compute.vmSize,
    ["platform.azure.zone"] = compute.zone,
  }
  for _, tag in ipairs(compute.tagsList or {}) do
    attributes[cloud.attribute("platform.azure.tag.", tag.name)] = tag.value
  end
  return attributes, { azure = compute.vmId }
end

---@param args table<string, string>
---@return string
local function token_of(args)
  local tenant, client =
    args.tenant_id or variable("ARM_TENANT_ID"), args.client_id or variable("ARM_CLIENT_ID")
  local secret = args.secret_access_key or variable("ARM_CLIENT_SECRET")
  if not secret then
    return metadata("identity/oauth2/token", { resource = MANAGEMENT .. "/", client_id = client }).access_token
  elseif not (tenant and client) then
    cloud.fail("a secret needs tenant_id and client_id")
  end
  local authority =
    strings.trim_end(variable("AZURE_AUTHORITY_HOST") or "https://login.microsoftonline.com", "/")
  return cloud.token(("%s/%s/oauth2/v2.0/token"):format(authority, url.escape(tenant)), {
    grant_type = "client_credentials",
    client_id = client,
    client_secret = secret,
    scope = MANAGEMENT .. "/.default",
  })
end

---@param args table<string, string>
---@return string?
function azure.check(args)
  local by_tag = args.tag_name and args.tag_value and not (args.resource_group or args.vm_scale_set)
  local by_set = args.resource_group and args.vm_scale_set and not (args.tag_name or args.tag_value)
  return not (by_tag or by_set) and "give either tag_name and tag_value, or resource_group and vm_scale_set"
    or nil
end

---@param args table<string, string>
---@return string path under the subscription
local function listing(args)
  if args.tag_name then
    return "providers/Microsoft.Network/networkInterfaces?api-version=2023-09-01"
  end
  return ("resourceGroups/%s/providers/Microsoft.Compute/virtualMachineScaleSets/%s/%s"):format(
    url.escape(args.resource_group),
    url.escape(args.vm_scale_set),
    "networkInterfaces?api-version=2018-10-01"
  )
end

---@param args table<string, string>
---@return string[]
function azure.discover(args)
  local subscription = args.subscription_id
    or variable("ARM_SUBSCRIPTION_ID")
    or metadata("instance", {}).compute.subscriptionId
  local origin = (args.endpoint or MANAGEMENT) .. "/"
  local address = ("%ssubscriptions/%s/%s"):format(origin, url.escape(subscription), listing(args))
  local headers, found = { Authorization = "Bearer " .. token_of(args) }, {}
  while address do
    local page = cloud.json("GET", address, headers)
    for _, interface in ipairs(page.value or {}) do
      local wanted = not args.tag_name or (interface.tags or {})[args.tag_name] == args.tag_value
      for _, each in ipairs(wanted and interface.properties.ipConfigurations or {}) do
        found[#found + 1] = each.properties.privateIPAddress
      end
    end
    -- The token goes only to the origin that it is for, whichever a reply may name.
    local rest = page.nextLink and page.nextLink:match("^https?://[^/]+/(.*)$")
    address = rest and origin .. rest
  end
  return found
end

return azure
