--- Signs requests as AWS's Signature Version 4 has it.
local crypto = require("core.crypto")
local tables = require("util.tables")

local hmac = crypto.hmac_sha256

---@param text string
---@return string
local function sha256(text)
  return crypto.digest("sha256", text)
end

---@class cloud.AwsCredentials
---@field AccessKeyId string
---@field SecretAccessKey string
---@field Token string?

--- The headers for a GET, by default of `/`, with a query whose names are in order.
---@param request { host: string, path: string?, query: string, region: string, service: string, seconds: integer }
---@param credentials cloud.AwsCredentials
---@return table<string, string>
return function(request, credentials)
  local moment = os.date("!%Y%m%dT%H%M%SZ", request.seconds) --[[@as string]]
  local empty = crypto.hex(sha256(""))
  local signed =
    { host = request.host, ["x-amz-date"] = moment, ["x-amz-security-token"] = credentials.Token }
  signed["x-amz-content-sha256"] = request.service == "s3" and empty or nil
  local lines = tables.map(tables.keys(signed), function(name)
    return ("%s:%s\n"):format(name, signed[name])
  end)
  local names = table.concat(tables.keys(signed), ";")
  local canonical = ("GET\n%s\n%s\n%s\n%s\n%s"):format(
    request.path or "/",
    request.query,
    table.concat(lines),
    names,
    empty
  )

  local scope, key =
    { moment:sub(1, 8), request.region, request.service, "aws4_request" },
    "AWS4" .. credentials.SecretAccessKey
  for _, part in ipairs(scope) do
    key = hmac(key, part)
  end
  local path = table.concat(scope, "/")
  local signature =
    hmac(key, ("AWS4-HMAC-SHA256\n%s\n%s\n%s"):format(moment, path, crypto.hex(sha256(canonical))))
  return {
    ["X-Amz-Content-Sha256"] = signed["x-amz-content-sha256"],
    ["X-Amz-Date"] = moment,
    ["X-Amz-Security-Token"] = credentials.Token,
    Authorization = ("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s"):format(
      credentials.AccessKeyId,
      path,
      names,
      crypto.hex(signature)
    ),
  }
end
