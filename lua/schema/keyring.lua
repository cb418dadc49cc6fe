--- Root keys, which encrypt variables and sign identities.
local schema = require("schema")

schema.record("RootKeyMeta", {
  { "KeyID", "string" },
  { "Algorithm", "string" },
  { "CreateTime", "int" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "State", "string", doc = "prepublished, active, rekeying or inactive." },
  { "PublishTime", "int", doc = "When a prepublished key becomes the active one." },
})

schema.record("StoredRootKey", {
  { embed = "RootKeyMeta" },
  { "RetireTime", "int", doc = "When it stopped being the active one." },
  { "PublicKey", "bytes", doc = "In the DER of PKCS #1." },
  { "Sealed", "bytes", doc = "The AES key and then the RSA key, encrypted with a key of their own." },
  { "Provider", "string", doc = "The keyring block that wrapped that key." },
  { "Wrapped", "bytes", secret = true },
})

schema.record("KeyringPublicKey", {
  { "KeyID", "string" },
  { "PublicKey", "bytes", doc = "In the DER of PKCS #1." },
  { "Algorithm", "string" },
  { "Use", "string" },
  { "CreateTime", "int" },
})

schema.record("OIDCDiscovery", {
  { "Issuer", "string", json = "issuer" },
  { "JWKS", "string", json = "jwks_uri" },
  { "IDTokenAlgs", "[]string", json = "id_token_signing_alg_values_supported" },
  { "ResponseTypes", "[]string", json = "response_types_supported" },
  { "Subjects", "[]string", json = "subject_types_supported" },
})
