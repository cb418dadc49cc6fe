--- Every key pair and authority that the process uses, so that one call reads them all again.
local certificate = require("tls.certificate")
local core = require("core.tls")
local der = require("tls.der")
local fs = require("core.fs")
local suites = require("tls.suites")
local tables = require("util.tables")
local watch = require("tls.watch")

local registry = {}

local SYSTEM_BUNDLES = {
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
}

--- With neither `ca_file` nor `ca_path`, the system's authorities are trusted.
---@class tls.Settings
---@field ca_file string?
---@field ca_path string? a directory; `ca_file` comes before it
---@field cert_file string?
---@field key_file string?
---@field oldest integer? version: 12 or 13
---@field suites string?

--- Take `context` anew for each connection, because a reload replaces it.
---@class tls.Material
---@field settings tls.Settings
---@field context core.TlsContext
---@field authorities string[]
---@field leaf tls.Certificate?
---@field stamp string? of its files, when they were read
---@field last_seen string? the same, when they were last looked at
---@field on_change fun()? called when changed files have been read with no reload

---@type table<tls.Material, true>
local held = setmetatable({}, { __mode = "k" })

--- A collection is allowed to hold what mbedTLS cannot read, and files that are no certificates.
---@param settings tls.Settings
---@return string[]? certificates, string? problem
local function read_collection(settings)
  local directory, found = settings.ca_path, {}
  if directory then
    local entries, problem = fs.list(directory)
    if not entries then
      return nil, problem
    end
    table.sort(entries)
    for _, name in ipairs(entries) do
      tables.extend(found, (der.read(directory .. "/" .. name, "CERTIFICATE")))
    end
    return found[1] and found, ("%s: it holds no certificate in PEM"):format(directory)
  elseif (os.getenv("SSL_CERT_FILE") or "") ~= "" then
    return der.read(os.getenv("SSL_CERT_FILE") --[[@as string]], "CERTIFICATE")
  end
  for _, path in ipairs(SYSTEM_BUNDLES) do
    if fs.stat(path) then
      return der.read(path, "CERTIFICATE")
    end
  end
  return found
end

---@param material tls.Material
---@return string? problem
local function load_authorities(material)
  local path = material.settings.ca_file
  local authorities, problem
  if path then
    authorities, problem = der.read(path, "CERTIFICATE")
  else
    authorities, problem = read_collection(material.settings)
  end
  if not authorities then
    return problem
  end
  for position, authority in ipairs(authorities) do
    local _, fault = material.context:trust(authority)
    if fault and path then
      return ("%s: certificate %d: %s"):format(path, position, fault)
    end
  end
  material.authorities = authorities
end

---@param material tls.Material
---@param chain string[]
---@return string? problem
local function load_pair(material, chain)
  local settings = material.settings
  for position, bytes in ipairs(chain) do
    local _, fault = material.context:present(bytes)
    if fault then
      return ("%s: certificate %d: %s"):format(settings.cert_file, position, fault)
    end
  end
  local keys, problem = der.read(settings.key_file, "PRIVATE KEY")
  if not keys then
    return problem
  end
  problem = select(2, material.context:use_key(keys[1]))
  return problem and ("%s: %s"):format(settings.key_file, problem)
end

---@param settings tls.Settings
---@return tls.Material?, string?
local function load(settings)
  if (settings.cert_file == nil) ~= (settings.key_file == nil) then
    return nil, "a certificate and its key must be given together"
  elseif (settings.oldest or 12) > core.newest then
    return nil, "TLS 1.3 needs a drover that is built with mbedTLS 3.6"
  end
  local stamp, chain, problem = watch.stamp(settings), nil, nil
  if settings.cert_file then
    chain, problem = der.read(settings.cert_file, "CERTIFICATE")
  end
  local leaf = chain and certificate.parse(chain[1])
  local numbers, fault = suites.choose(settings.suites or "", leaf and certificate.key_kind(leaf.public_key))
  if problem or not numbers then
    return nil, problem or fault
  end
  local material = {
    settings = settings,
    context = core.context(settings.oldest or 12, numbers),
    leaf = leaf,
    stamp = stamp,
  }
  problem = load_authorities(material) or chain and load_pair(material, chain)
  return not problem and material or nil, problem
end

--- For a peer whose authorities are given as text.
---@param pem string
---@return tls.Material?, string?
function registry.trusting(pem)
  local authorities, problem = der.from_pem(pem, "CERTIFICATE")
  local context = core.context(12, assert(suites.choose("")))
  for _, authority in ipairs(authorities or {}) do
    problem = problem or select(2, context:trust(authority))
  end
  return not problem and { settings = {}, context = context, authorities = authorities } or nil, problem
end

--- Reads the files. The result is reloaded with all others for as long as somebody holds it.
---@param settings tls.Settings
---@return tls.Material?, string?
function registry.open(settings)
  local material, problem = load(settings)
  if material then
    held[material] = true
  end
  if material and (settings.cert_file or settings.ca_file or settings.ca_path) then
    watch.start()
  end
  return material, problem
end

--- For an owner that has replaced it.
---@param material tls.Material
function registry.forget(material)
  held[material] = nil
end

local system ---@type tls.Material?

--- The system's authorities, and no key.
---@return tls.Material?, string?
function registry.system()
  local problem
  if not system then
    system, problem = registry.open({})
  end
  return system, problem
end

---@return tls.Material[]
function registry.all()
  local all = {}
  for material in pairs(held) do
    all[#all + 1] = material
  end
  return all
end

---@param material tls.Material
---@param fresh tls.Material
local function adopt(material, fresh)
  for key, value in pairs(fresh) do
    material[key] = value
  end
end

--- Reads its files again. If they are bad it stays as it was.
---@param material tls.Material
---@return tls.Material?, string?
function registry.refresh(material)
  local fresh, problem = load(material.settings)
  if fresh then
    adopt(material, fresh)
  end
  if fresh and material.on_change then
    material.on_change()
  end
  return fresh, problem
end

--- Reads all files again, and returns the function that puts them to use.
---@param except table<tls.Material, true> those that their owners replace
---@return fun()?, string?
function registry.prepare(except)
  collectgarbage() -- what nobody holds any more has no say
  local read = {}
  for material in pairs(held) do
    if not except[material] then
      local fresh, problem = load(material.settings)
      if not fresh then
        return nil, problem
      end
      read[material] = fresh
    end
  end
  return function()
    for material, fresh in pairs(read) do
      adopt(material, fresh)
    end
    for material in pairs(except) do
      held[material] = nil
    end
  end
end

return registry
