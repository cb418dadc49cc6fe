--- Objects in S3 and in Google Cloud Storage. It runs in a worker, and raises its failures.
local cloud = require("cloud")
local http = require("client.artifacts.http")
local json = require("json")
local source = require("client.artifacts.source")
local url = require("net.url")

local buckets = {}

local GCS_SCOPE = "https://www.googleapis.com/auth/devstorage.read_only"
local ENTITIES = { amp = "&", lt = "<", gt = ">", quot = '"', apos = "'" }

---@class artifacts.Bucket
---@field key string of the object, or the prefix, that the address names
---@field list fun(prefix: string, page: string?): string[], string? names, and the next page
---@field save fun(key: string, path: string)

---@param text string
---@return string
local function from_xml(text)
  return (
    text:gsub("&(#?%w+);", function(name)
      local code = tonumber((name:gsub("^#x", "0x"):gsub("^#", "")))
      return code and utf8.char(code) or ENTITIES[name]
    end)
  )
end

--- The host and path prefix of a bucket, the key, and the region that the host names.
---@param from artifacts.Source
---@return string host, string prefix, string key, string? region
local function locate_s3(from)
  local path = assert(url.unescape(from.path))
  local name, service = ("." .. from.host):match("^%.?(.-)%.(s3[%w.-]*)%.amazonaws%.com$")
  local region = service and service:match("(%a+%-[%a-]+%-%d+)$")
  if name and name ~= "" then
    -- A certificate does not cover a bucket's name that has dots.
    local dotted = name:find(".", 1, true)
    return dotted and service .. ".amazonaws.com" or from.host,
      dotted and "/" .. name or "",
      path:sub(2),
      region
  end
  local bucket, key = path:match("^/([^/]+)/?(.*)$")
  assert(bucket, "it names no bucket")
  return from.host, "/" .. url.escape(bucket), key, region
end

---@param from artifacts.Source
---@param insecure boolean?
---@return artifacts.Bucket
function buckets.s3(from, insecure)
  local options, scheme = from.options, from.scheme == "http" and "http" or "https"
  local host, prefix, key, region = locate_s3(from)
  host = host:gsub(scheme == "http" and ":80$" or ":443$", "")
  local found, credentials = cloud.attempt(require("cloud.aws").credentials, {
    access_key_id = options.aws_access_key_id,
    secret_access_key = options.aws_access_key_secret,
    session_token = options.aws_access_token,
    profile = options.aws_profile,
  })
  assert(found or not options.aws_profile, credentials)
  local function request(path, query)
    path, query = prefix .. "/" .. url.escape(path):gsub("%%2F", "/"), url.format_query(query):sub(2)
    local signed = { host = host, path = path, query = query, service = "s3", seconds = os.time() }
    signed.region = options.region or region or "us-east-1"
    return { scheme = scheme, host = host, path = path, query = query }, {
      insecure = insecure,
      headers = found and require("cloud.aws_signature")(signed, credentials) or nil,
    }
  end
  return {
    key = key,
    list = function(start, page)
      local names = {}
      local xml = http.text(request("", { ["list-type"] = 2, prefix = start, ["continuation-token"] = page }))
      for name in xml:gmatch("<Key>(.-)</Key>") do
        names[#names + 1] = from_xml(name)
      end
      page = xml:match("<NextContinuationToken>([^<]+)<")
      return names, page and from_xml(page)
    end,
    save = function(name, path)
      local address, how = request(name, { versionId = options.version })
      http.save(address, how, path)
    end,
  }
end

--- The job does not choose the host, since the node's token goes there.
---@param from artifacts.Source
---@return artifacts.Bucket
function buckets.gcs(from)
  local bucket, key = assert(url.unescape(from.path)):match("^/storage/v%w+/([^/]+)/?(.*)$")
  assert(bucket, "it is not like https://www.googleapis.com/storage/v1/BUCKET/OBJECT")
  local origin = cloud.variable("STORAGE_EMULATOR_HOST") or "https://storage.googleapis.com"
  origin = origin:find("://") and origin or "http://" .. origin
  local found, token = true, cloud.variable("GOOGLE_OAUTH_ACCESS_TOKEN")
  if not token then
    found, token = cloud.attempt(require("cloud.gce").token, GCS_SCOPE)
    assert(found or not cloud.variable("GOOGLE_APPLICATION_CREDENTIALS"), token)
  end
  local how = { headers = found and { Authorization = "Bearer " .. token } or nil }
  local function address(path, query)
    return assert(
      source.split(
        ("%s/storage/v1/b/%s/o%s%s"):format(origin, url.escape(bucket), path, url.format_query(query))
      )
    )
  end
  return {
    key = key,
    list = function(start, page)
      local reply, names =
        assert(json.decode(http.text(address("", { prefix = start, pageToken = page }), how))), {}
      for position, item in ipairs(reply.items or {}) do
        names[position] = item.name
      end
      return names, reply.nextPageToken
    end,
    save = function(name, path)
      http.save(address("/" .. url.escape(name), { alt = "media" }), how, path)
    end,
  }
end

--- Saves every object under the bucket's key as a directory.
---@param bucket artifacts.Bucket
---@param into string
---@return boolean any
function buckets.save_all(bucket, into)
  local prefix, any, page = bucket.key:gsub("([^/])$", "%1/"), false, nil
  repeat
    local names
    names, page = bucket.list(prefix, page)
    for _, name in ipairs(names) do
      local path = into .. "/" .. name:sub(#prefix + 1)
      assert(
        not (path .. "/"):find("/%.%./") and not path:find("%z"),
        ("the object %q has no safe path"):format(name)
      )
      assert(require("util.files").make_directories(path:match("^(.*)/"), tonumber("755", 8)))
      if not path:find("/$") then
        bucket.save(name, path)
      end
      any = true
    end
  until not page
  return any
end

return buckets
