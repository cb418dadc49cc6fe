--- Judges the names in a chain whose signatures are good.
local certificate = require("tls.certificate")
local der = require("tls.der")
local ip = require("util.ip")
local tables = require("util.tables")

local names = {}

local DNS, IP, DIRECTORY = certificate.DNS, certificate.IP, 0xa4

--- By kind of name: whether one lies within a constraint. A wildcard is excluded if any name that
--- it stands for is.
---@type table<integer, fun(name: string, constraint: string, excluding: boolean): boolean>
local WITHIN = {
  [DNS] = function(name, zone, excluding)
    name, zone = name:lower():gsub("%.$", ""), zone:lower()
    local suffix = zone:find("^%.") and zone or "." .. zone
    return zone == ""
      or name == zone
      or name:sub(-#suffix) == suffix
      or excluding and name == zone:gsub("^[^.]+", "*")
  end,
  [IP] = function(address, range)
    for at = 1, #range == 2 * #address and #address or 0 do
      if (address:byte(at) ~ range:byte(at)) & range:byte(#address + at) ~= 0 then
        return false
      end
    end
    return #range == 2 * #address
  end,
}

---@param kind integer
---@param name string
---@param constraints string[]?
---@param excluding boolean
---@return boolean
local function within_any(kind, name, constraints, excluding)
  for _, constraint in ipairs(constraints or {}) do
    if WITHIN[kind](name, constraint, excluding) then
      return true
    end
  end
  return false
end

---@param kind integer
---@param name string
---@return string
local function show(kind, name)
  return kind == IP and (#name == 4 or #name == 16) and ip.format(name) or (name:gsub("[^%g]", "?"))
end

---@param authority tls.Certificate
---@param kind integer
---@param name string
---@return boolean
local function may_vouch(authority, kind, name)
  local permitted, excluded = authority.permitted[kind], authority.excluded[kind]
  if not WITHIN[kind] then
    return not permitted and not excluded
  end
  return (not permitted or within_any(kind, name, permitted, false))
    and not within_any(kind, name, excluded, true)
end

--- What in a certificate's names an authority above it may not vouch for.
---@param authority tls.Certificate
---@param held tls.Names
---@return string? problem
function names.violation(authority, held)
  if authority.permitted[DIRECTORY] or authority.excluded[DIRECTORY] then
    return "the authority constrains directory names, which drover cannot check"
  end
  for kind, list in pairs(held) do
    for _, name in ipairs(list) do
      if not may_vouch(authority, kind, name) then
        return ("the name constraints of the authority do not allow %s"):format(show(kind, name))
      end
    end
  end
end

--- The peer's own certificate, if every authority above it may vouch for its names.
---@param chain string as `core.tls` gives it
---@return tls.Certificate?, string?
function names.leaf(chain)
  local above = {}
  for _, element in ipairs(der.split(chain)) do
    local parsed, problem = certificate.parse(element.whole)
    if not parsed then
      return nil, problem
    end
    for _, authority in ipairs(above) do
      problem = problem or names.violation(authority, parsed.names)
    end
    if problem then
      return nil, problem
    end
    above[#above + 1] = parsed
  end
  local leaf = table.remove(above)
  if not leaf then
    return nil, "the peer showed no certificate"
  end
  leaf.common_name = certificate.attributes(leaf.subject).CN[1]
  for _, authority in ipairs(above) do
    leaf.common_name = leaf.common_name and may_vouch(authority, DNS, leaf.common_name) and leaf.common_name
      or nil
  end
  return leaf
end

--- The DNS names and addresses of a certificate, for a message.
---@param leaf tls.Certificate
---@return string
function names.describe(leaf)
  local shown = {}
  for _, kind in ipairs({ DNS, IP }) do
    for _, name in ipairs(leaf.names[kind] or {}) do
      shown[#shown + 1] = show(kind, name)
    end
  end
  return shown[1] and table.concat(shown, ", ") or "no name"
end

--- Whether a certificate is for a host's name or address. The common name does not count.
---@param leaf tls.Certificate
---@param host string
---@return boolean
function names.cover(leaf, host)
  local address = ip.parse(host)
  if address then
    return tables.set(leaf.names[IP] or {})[address] == true
  end
  host = host:lower():gsub("%.$", "")
  local held = tables.set(tables.map(leaf.names[DNS] or {}, string.lower))
  return held[host] or held[(host:gsub("^[^.]+%.", "*."))] or false
end

return names
