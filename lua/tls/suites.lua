--- The cipher suites of TLS 1.2 that `tls_cipher_suites` can name.
local suites = {}

--- Names without their TLS_, IANA numbers, and whether they are used by default. Best first.
local KNOWN = {
  { "ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", 0xc02b, true },
  { "ECDHE_RSA_WITH_AES_128_GCM_SHA256", 0xc02f, true },
  { "ECDHE_ECDSA_WITH_CHACHA20_POLY1305", 0xcca9, true },
  { "ECDHE_RSA_WITH_CHACHA20_POLY1305", 0xcca8, true },
  { "ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", 0xc02c, true },
  { "ECDHE_RSA_WITH_AES_256_GCM_SHA384", 0xc030, true },
  { "ECDHE_ECDSA_WITH_AES_128_CBC_SHA", 0xc009 },
  { "ECDHE_RSA_WITH_AES_128_CBC_SHA", 0xc013 },
  { "ECDHE_ECDSA_WITH_AES_256_CBC_SHA", 0xc00a },
  { "ECDHE_RSA_WITH_AES_256_CBC_SHA", 0xc014 },
  { "RSA_WITH_AES_128_GCM_SHA256", 0x009c },
  { "RSA_WITH_AES_256_GCM_SHA384", 0x009d },
  { "RSA_WITH_AES_128_CBC_SHA", 0x002f },
  { "RSA_WITH_AES_256_CBC_SHA", 0x0035 },
}

---@param text string names with commas between them; empty for the default
---@param key "RSA"|"ECDSA"|nil the kind of the own key, which one of them must suit
---@return integer[]? numbers, string? problem
function suites.choose(text, key)
  local wanted, numbers, suits_key = {}, {}, not key
  for name in text:gmatch("[^,%s]+") do
    wanted[name] = true
  end
  local by_default = not next(wanted)
  for _, suite in ipairs(KNOWN) do
    if wanted["TLS_" .. suite[1]] or by_default and suite[3] then
      numbers[#numbers + 1], wanted["TLS_" .. suite[1]] = suite[2], nil
      suits_key = suits_key or suite[1]:find(key .. "_WITH", 1, true) ~= nil
    end
  end
  if next(wanted) then
    return nil, ("unsupported TLS cipher %q"):format((next(wanted)))
  end
  return suits_key and numbers or nil,
    not suits_key and ("no cipher suite suits an %s key"):format(key) or nil
end

return suites
