--- What the `tls` commands share: reading, describing and saving certificates.
local certificate = require("tls.certificate")
local der = require("tls.der")
local format = require("cmd.lib.format")
local fs = require("core.fs")

local pem_files = {}

--- A century, which keeps the year within four digits.
local MOST_DAYS = 36500

---@param cli cmd.Session
---@param days integer
function pem_files.check_days(cli, days)
  if days < 1 or days > MOST_DAYS then
    cli:misuse("-days must be from 1 to %d", MOST_DAYS)
  end
end

---@param cli cmd.Session
---@param names string[]
function pem_files.check_names(cli, names)
  for _, name in ipairs(names) do
    if not name:find("^[%w.*_-]+$") then
      cli:misuse("%q is not a DNS name", name)
    end
  end
end

--- Writes STEM.pem and STEM-key.pem, neither of which may exist.
---@param cli cmd.Session
---@param stem string
---@param pair tls.Pair
---@param what string for messages
---@return string certificate_path, string key_path
function pem_files.save(cli, stem, pair, what)
  local path, key_path = stem .. ".pem", stem .. "-key.pem"
  if fs.stat(path, true) then
    cli:fail("%s file '%s' already exists", what, path)
  elseif fs.stat(key_path, true) then
    cli:fail("%s key file '%s' already exists", what, key_path)
  end
  cli:must(
    "Error saving the key",
    fs.write(key_path, der.to_pem(pair.key, "EC PRIVATE KEY"), tonumber("600", 8))
  )
  cli:must(
    "Error saving the certificate",
    fs.write(path, der.to_pem(pair.certificate, "CERTIFICATE"), tonumber("644", 8))
  )
  return path, key_path
end

---@param serial string
---@return string
function pem_files.decimal(serial)
  local bigint = require("core.bigint")
  local number = bigint.new(0)
  for at = 1, #serial do
    number = number * bigint.new(256) + bigint.new(serial:byte(at))
  end
  return number:to_string(10)
end

--- As in RFC 2253.
---@param name string
---@return string
local function spell(name)
  local attributes, parts = certificate.attributes(name), {}
  for _, attribute in ipairs(certificate.ATTRIBUTES) do
    local values = {}
    for position, value in ipairs(attributes[attribute]) do
      values[position] = attribute .. "=" .. value:gsub('[,+"\\<>;]', "\\%0")
    end
    if values[1] then
      table.insert(parts, 1, table.concat(values, "+"))
    end
  end
  return table.concat(parts, ",")
end

--- Prints the first certificate of a file.
---@param cli cmd.Session
---@param what string
---@param path string
---@param lists fun(parsed: tls.Certificate): { [1]: string, [2]: string[]? }[] further rows
function pem_files.describe(cli, what, path, lists)
  what = ("Error reading %s file"):format(what)
  local parsed = cli:must(what, certificate.parse(cli:must(what, der.read(path, "CERTIFICATE"))[1]))
  local rows = {
    { "Serial Number", pem_files.decimal(parsed.serial) },
    { "Issuer CN", certificate.attributes(parsed.issuer).CN[1] or "" },
    { "Common Name", spell(parsed.subject) },
    { "Expiry Date", (parsed.expiry:gsub("(....)(..)(..)(..)(..)(..)", "%1-%2-%3 %4:%5:%6 +0000 UTC")) },
  }
  for _, row in ipairs(lists(parsed)) do
    rows[#rows + 1] = { row[1], "[" .. table.concat(row[2] or {}, " ") .. "]" }
  end
  cli:say(format.columns(rows))
end

return pem_files
