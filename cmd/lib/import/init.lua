--- Copies what a Nomad cluster holds, kind by kind. It only ever reads from that cluster.
local strings = require("util.strings")
local tables = require("util.tables")

local import = {}

--- One object of the other cluster.
---@class import.Item
---@field note string? what the operator should know
---@field verdict "same"|"absent"|"differs"|"due"|"waits"|"left" `due` is a change that needs no -overwrite
---@field copy (fun(): any, string?)? the `Warnings` of its reply are noted
---@field check (fun(): any, string?)? in a dry run: fails and warns as `copy` would

---@class import.Run
---@field from table the public client of each cluster
---@field to table
---@field jobs table<string, true>? the only ones to copy

--- Calls `offer` with the name of each object and a function that judges it. Failures are raised.
---@alias import.Kind fun(run: import.Run, offer: fun(name: string, judge: fun(): import.Item))

--- In the order in which they need each other.
import.KINDS = { "namespaces", "node-pools", "policies", "roles", "variables", "volumes", "jobs", "logins" }

---@param kind string
---@return import.Kind
local function finder_of(kind)
  local module = (kind == "jobs" or kind == "volumes") and require("cmd.lib.import." .. kind)
  return module or require("cmd.lib.import.records")[kind]
end

--- Raises a failure of a call.
---@generic T
---@param result T?
---@param problem any
---@return T
function import.must(result, problem)
  return result == nil and error(problem, 0) or result
end

--- As `must`, with false for an object that does not exist.
---@param result any
---@param problem any
---@param status integer?
---@return any
function import.found(result, problem, status)
  return status ~= 404 and import.must(result, problem)
end

--- A new table with the named fields.
---@param record table
---@param names string
---@return table
function import.pick(record, names)
  local picked = {}
  for name in names:gmatch("%S+") do
    local value = record[name]
    picked[name] = (type(value) ~= "table" or next(value)) and tables.deep_copy(value) or nil
  end
  return picked
end

---@param item import.Item
---@param options { dry_run: boolean?, overwrite: boolean? }
---@return string outcome, string? note
local function settle(item, options)
  local verdict = item.verdict
  if verdict == "differs" and not options.overwrite then
    return "kept", "it differs here; -overwrite replaces it"
  elseif verdict ~= "absent" and verdict ~= "differs" and verdict ~= "due" then
    return ({ same = "unchanged", waits = "waiting", left = "left" })[verdict], item.note
  end
  local act = not options.dry_run and item.copy or item.check
  local reply, notes = act and import.must(act()), { item.note }
  if type(reply) == "table" and type(reply.Warnings) == "string" and reply.Warnings ~= "" then
    notes[#notes + 1] =
      strings.trim_end((reply.Warnings:gsub("^%d+ warnings?:%s*%* ", ""):gsub("%f[%s]%s*\n%* ", "; ")))
  end
  return verdict == "absent" and "created" or "updated", table.concat(notes, "; ")
end

--- One object that fails does not hold up the others.
---@param run import.Run
---@param kinds string[] in the order of KINDS
---@param options { dry_run: boolean?, overwrite: boolean? }
---@return { Kind: string, Name: string, Outcome: string, Note: string }[]
function import.all(run, kinds, options)
  local rows = {}
  for _, kind in ipairs(kinds) do
    local function report(name, ok, outcome, note)
      rows[#rows + 1] = {
        Kind = kind,
        Name = name,
        Outcome = ok and outcome or "failed",
        Note = not ok and tostring(outcome) or note or "",
      }
    end
    local ok, problem = pcall(finder_of(kind), run, function(name, judge)
      report(
        name,
        pcall(function()
          return settle(judge(), options)
        end)
      )
    end)
    if not ok then
      report("*", false, problem)
    end
  end
  return rows
end

return import
