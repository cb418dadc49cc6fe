--- Sprig's encodings, digests and URLs.
local crypto = require("core.crypto")
local json = require("json")
local url = require("net.url")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = {}

local text, must = values.text, values.must

local BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
local ADLER_MODULUS = 65521

function sprig.b64enc(subject)
  return crypto.to_base64(text(subject))
end

function sprig.b64dec(subject)
  return must(crypto.from_base64(text(subject)), "illegal base64 data")
end

for _, kind in ipairs({ "sha1", "sha256", "sha512" }) do
  sprig[kind .. "sum"] = function(subject)
    return crypto.hex(crypto.digest(kind, text(subject)))
  end
end

function sprig.bcrypt(password)
  return must(crypto.bcrypt(text(password), 10))
end

function sprig.htpasswd(user, password)
  return must(not text(user):find(":") and user .. ":" .. sprig.bcrypt(password), "invalid username")
end

function sprig.mustFromJson(subject)
  return values.from_json(must(json.decode(text(subject))))
end

function sprig.fromJson(subject)
  return values.from_json((json.decode(text(subject))))
end

--- Cuts a text's bits into pieces of another width.
---@param subject string
---@param from integer bits to a character
---@param to integer
---@param value_of fun(character: string): integer
---@param spell fun(value: integer): string
---@return string
local function regroup(subject, from, to, value_of, spell)
  local held, count = 0, 0
  return (
    subject:gsub(".", function(character)
      local made = ""
      held, count = held << from | value_of(character), count + from
      while count >= to do
        count = count - to
        made = made .. spell(held >> count & (1 << to) - 1)
      end
      return made
    end)
  )
end

function sprig.b32enc(subject)
  local length = (#text(subject) * 8 + 4) // 5
  local letters = regroup(subject .. "\0", 8, 5, string.byte, function(value)
    return BASE32:sub(value + 1, value + 1)
  end)
  return letters:sub(1, length) .. ("="):rep(-length % 8)
end

function sprig.b32dec(subject)
  local letters =
    must(#text(subject) % 8 == 0 and subject:match("^([A-Z2-7]*)=*$") or nil, "illegal base32 data")
  return regroup(letters, 5, 8, function(letter)
    return assert(BASE32:find(letter, 1, true)) - 1
  end, string.char)
end

function sprig.adler32sum(subject)
  local low, high = 1, 0
  for position = 1, #text(subject) do
    low = (low + subject:byte(position)) % ADLER_MODULUS
    high = (high + low) % ADLER_MODULUS
  end
  return tostring(high << 16 | low)
end

function sprig.urlParse(address)
  local rest, query, fragment = text(address):match("^([^?#]*)%??([^#]*)#?(.*)$")
  local scheme, after = rest:match("^(%a[%w+.-]*):(.*)$")
  local authority, path = (after or rest):match("^//([^/]*)(.*)$")
  local user, host = (authority or ""):match("^(.*)@(.*)$")
  local opaque = after and after:match("^[^/].*")
  host = host or authority or ""
  return {
    scheme = (scheme or ""):lower(),
    opaque = opaque or "",
    userinfo = user or "",
    host = host,
    hostname = host:match("^%[(.*)%]") or host:match("^[^:]*"),
    path = must(url.unescape(opaque and "" or path or after or rest)),
    query = query,
    fragment = must(url.unescape(fragment)),
  }
end

function sprig.urlJoin(parts)
  local function part(name, before, after)
    local value = text(values.expect("map", parts)[name] or "")
    return value ~= "" and before .. value .. (after or "") or ""
  end
  local scheme, authority = part("scheme", "", ":"), part("userinfo", "", "@") .. part("host", "")
  local path = part("path", ""):gsub("[^%w$&+,/:;=@._~-]", url.escape)
  path = authority ~= "" and path:gsub("^[^/]", "/%0") or path
  local place = (authority ~= "" or scheme ~= "" and path ~= "") and "//" .. authority .. path or path
  local fragment = part("fragment", ""):gsub("[^%w$&+,/:;=?@!()*._~-]", url.escape):gsub("^.", "#%0")
  return scheme .. (part("opaque", ""):match(".+") or place) .. part("query", "?") .. fragment
end

return sprig
