--- Single sign-on: how an outside identity is checked, and what it is given.
local schema = require("schema")
require("schema.acl")

schema.record("OIDCClientAssertionKey", {
  { "PemKey", "string" },
  { "PemKeyFile", "string" },
  { "KeyIDHeader", "string" },
  { "KeyID", "string" },
  { "PemCert", "string" },
  { "PemCertFile", "string" },
})

schema.record("OIDCClientAssertion", {
  { "KeySource", "string", doc = "nomad, private_key or client_secret." },
  { "Audience", "[]string" },
  { "PrivateKey", "?OIDCClientAssertionKey" },
  { "ExtraHeaders", "map[string]" },
  { "KeyAlgorithm", "string" },
})

schema.record("ACLAuthMethodConfig", {
  { "JWTValidationPubKeys", "[]string" },
  { "JWKSURL", "string" },
  { "OIDCDiscoveryURL", "string" },
  { "OIDCClientID", "string" },
  { "OIDCClientSecret", "string" },
  { "OIDCClientAssertion", "?OIDCClientAssertion" },
  { "OIDCEnablePKCE", "bool" },
  { "OIDCDisableUserInfo", "bool" },
  { "OIDCScopes", "[]string" },
  { "BoundAudiences", "[]string" },
  { "BoundIssuer", "[]string" },
  { "AllowedRedirectURIs", "[]string" },
  { "DiscoveryCaPem", "[]string" },
  { "JWKSCACert", "string" },
  { "SigningAlgs", "[]string" },
  { "ExpirationLeeway", "span" },
  { "NotBeforeLeeway", "span" },
  { "ClockSkewLeeway", "span" },
  { "ClaimMappings", "map[string]" },
  { "ListClaimMappings", "map[string]" },
  { "VerboseLogging", "bool" },
})

schema.record("ACLAuthMethodStub", {
  { "Name", "string" },
  { "Type", "string", doc = "JWT or OIDC." },
  { "Default", "bool" },
  { embed = "ACLStamps" },
})

schema.record("ACLAuthMethod", {
  { embed = "ACLAuthMethodStub" },
  { "TokenLocality", "string", doc = "local or global." },
  { "TokenNameFormat", "string" },
  { "MaxTokenTTL", "span" },
  { "Config", "?ACLAuthMethodConfig" },
  { "CreateTime", "time" },
  { "ModifyTime", "time" },
})

schema.record("ACLBindingRuleStub", {
  { "ID", "string" },
  { "Description", "string" },
  { "AuthMethod", "string" },
  { embed = "ACLStamps" },
})

schema.record("ACLBindingRule", {
  { embed = "ACLBindingRuleStub" },
  { "Selector", "string" },
  { "BindType", "string", doc = "role, policy or management." },
  { "BindName", "string" },
  { "CreateTime", "time" },
  { "ModifyTime", "time" },
})

--- What a binding rule's selector refers to.
schema.record("MappedClaims", { { "value", "map[string]" }, { "list", "map[[]string]" } })
