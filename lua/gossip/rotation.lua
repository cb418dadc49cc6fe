--- Lists and changes the gossip keys of every server at once.
local Keyring = require("gossip.keyring")
local Roster = require("gossip.roster")
local async = require("async")
local crypto = require("core.crypto")
local tables = require("util.tables")

local rotation = {}

local CHANGES = { install = Keyring.install, use = Keyring.use, remove = Keyring.remove }

--- One server's part.
---@param keyring gossip.Keyring
---@param words string[] "list", or a change and its key
---@return string[]? keys, string? problem
function rotation.answer(keyring, words)
  if not keyring.keys[1] then
    return nil, "gossip is not encrypted; set server.encrypt and restart"
  elseif CHANGES[words[1]] then
    local key, problem = Keyring.decode(words[2] or "")
    if key then
      problem = select(2, CHANGES[words[1]](keyring, key))
    end
    if problem then
      return nil, problem
    end
  end
  return tables.map(keyring.keys, crypto.to_base64)
end

---@param pool gossip.Pool
---@param words string[]
---@return table? KeyringReport, string? problem
local function ask_all(pool, words)
  local members = tables.extend({ pool.me }, pool.roster:others(Roster.is_live))
  local holders, failures = {}, {}
  async.all(tables.map(members, function(member)
    return function()
      local keys, problem = pool:ask(member, "keys", words)
      failures[#failures + 1] = problem and ("%s: %s"):format(member.Name, problem)
      for _, key in ipairs(keys or {}) do
        holders[key] = (holders[key] or 0) + 1
      end
    end
  end))
  if failures[1] then
    table.sort(failures)
    return nil, ("%d/%d nodes reported failure: %s"):format(#failures, #members, table.concat(failures, "; "))
  end
  return { Messages = {}, Keys = holders, NumNodes = #members }
end

---@param pool gossip.Pool
---@param action "list"|"install"|"use"|"remove"
---@param text string? the key
---@return table? KeyringReport, string? problem
function rotation.run(pool, action, text)
  local key, problem = Keyring.decode(text or "")
  if action ~= "list" and not key then
    return nil, problem
  elseif key and action == "use" then
    -- A server that lacks the key would be deaf to those that had begun to use it.
    local report, failure = ask_all(pool, { "list" })
    local holders = report and report.Keys[crypto.to_base64(key)] or 0
    if not report or holders < report.NumNodes then
      return nil,
        failure or ("the key is installed on only %d of %d servers"):format(holders, assert(report).NumNodes)
    end
  end
  return ask_all(pool, { action, text })
end

return rotation
