--- What Consul's own environment variables give to the default `consul` block, where it says nothing itself.
local files = require("util.files")

local TEXTS = {
  Addr = "CONSUL_HTTP_ADDR",
  Token = "CONSUL_HTTP_TOKEN",
  Auth = "CONSUL_HTTP_AUTH",
  Namespace = "CONSUL_NAMESPACE",
  CAFile = "CONSUL_CACERT",
  CertFile = "CONSUL_CLIENT_CERT",
  KeyFile = "CONSUL_CLIENT_KEY",
  GRPCAddr = "CONSUL_GRPC_ADDR",
  GRPCCAFile = "CONSUL_GRPC_CACERT",
}
local SWITCHES = { EnableSSL = "CONSUL_HTTP_SSL", VerifySSL = "CONSUL_HTTP_SSL_VERIFY" }
local TRUTHS = { ["1"] = true, t = true, ["true"] = true, ["0"] = false, f = false, ["false"] = false }

---@param name string
---@return string?
local function variable(name)
  return os.getenv(name) ~= "" and os.getenv(name) or nil
end

---@param block table a sparse ConsulConfig; it is changed
---@return string? problem
return function(block)
  local token_file = not block.Token and variable("CONSUL_HTTP_TOKEN_FILE")
  if token_file then
    local text, problem = files.read(token_file)
    if not text then
      return "CONSUL_HTTP_TOKEN_FILE: " .. problem
    end
    block.Token = text:match("%S+")
  end
  for field, name in pairs(TEXTS) do
    block[field] = block[field] or variable(name)
  end
  for field, name in pairs(SWITCHES) do
    local text = block[field] == nil and variable(name)
    if text and TRUTHS[text:lower()] == nil then
      return ("%s must be true or false, not %q"):format(name, text)
    elseif text then
      block[field] = TRUTHS[text:lower()]
    end
  end
end
