--- What the tests of root keys share.
local crypto = require("core.crypto")
local files = require("util.files")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local KEYRING, VALUE = "/v1/operator/keyring/", "planted-7c1e-value"
local VARIABLE = { Items = { ["planted-name"] = VALUE } }

local keyring = { PATH = KEYRING, VARIABLE = VARIABLE }

function keyring.states(agent)
  local found = {}
  for _, key in ipairs(agent:get(KEYRING .. "keys")) do
    found[key.KeyID] = key.State
  end
  return found
end

function keyring.active(agent)
  return tables.find(agent:get(KEYRING .. "keys"), "State", "active").KeyID
end

function keyring.command(agent, words, code)
  local result = agent:cli(tables.extend({ "operator", "root", "keyring" }, words), { code = code })
  return result.stdout .. result.stderr
end

function keyring.wait_readable(agent, query)
  test.wait_for(agent.name .. " to decrypt the variable", function()
    test.equal(agent:get("/v1/var/app" .. (query or "")).Items, VARIABLE.Items)
    return true
  end)
end

--- All that a stopped server has on its disk, and its log.
local function stored_bytes(agent)
  local paths = assert(process.run({ "find", agent.directory, "-type", "f", "!", "-name", "*.hcl" })).stdout
  local contents = {}
  for path in paths:gmatch("[^\n]+") do
    contents[#contents + 1] = assert(files.read(path))
  end
  return table.concat(contents)
end

--- Checks that the only root key, and the variable, are nowhere in clear. `unwrap` gives the key that seals it.
function keyring.check_sealed(agent, id, unwrap)
  local bytes = stored_bytes(agent)
  local sealed = string.unpack(">s2", bytes, assert(bytes:match("\xa6Sealed[\xc5\xda]()")))
  local material = assert(crypto.unseal(sealed, unwrap(bytes), id))
  local secrets = { material:sub(1, 32), material:sub(-64), VALUE, "planted-name", "PRIVATE KEY" }
  for position, secret in ipairs(secrets) do
    for _, form in ipairs({ secret, crypto.hex(secret), crypto.to_base64(secret):sub(1, -5) }) do
      assert(not bytes:find(form, 1, true), ("secret %d is stored in clear"):format(position))
    end
  end
end

return keyring
