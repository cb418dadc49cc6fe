--- Rules for artifacts, templates and dispatch payloads.
local check = require("policies.validate.check")

local CHECKSUM_DIGITS = { md5 = 32, sha1 = 40, sha256 = 64, sha512 = 128 }

local check_artifact_mode = check.one_of("mode", "", "any", "file", "dir")
local check_change_mode = check.one_of("change_mode", "noop", "restart", "signal", "script")

---@param text string
---@param at drover.Location
local function checksum(text, at)
  local kind, digits = text:match("^%s*(%w+):(%x*)%s*$")
  if not CHECKSUM_DIGITS[kind] then
    at:reject("checksum must be md5, sha1, sha256 or sha512, a colon, and hexadecimal digits, not %q", text)
  elseif #digits ~= CHECKSUM_DIGITS[kind] then
    at:reject("checksum has %d digits, but %s has %d", #digits, kind, CHECKSUM_DIGITS[kind])
  end
end

---@param artifact table
---@param at drover.Location
local function artifact_rules(artifact, at)
  check.given(at, "source", artifact.GetterSource)
  check_artifact_mode(at, artifact.GetterMode)
  check.confined(at, "destination", artifact.RelativeDest, 1)
  local text = artifact.GetterOptions and artifact.GetterOptions.checksum
  if text and not text:find("${", 1, true) then
    checksum(text, at)
  end
end

---@param template table
---@param at drover.Location
local function on_change(template, at)
  check_change_mode(at, template.ChangeMode)
  check.lasts(at, "splay", template.Splay, 0)
  if template.ChangeMode == "signal" then
    check.given(at, "change_signal", template.ChangeSignal)
    if template.Envvars then
      at:reject('a signal cannot change the environment, so env needs another change_mode than "signal"')
    end
  elseif template.ChangeMode == "script" then
    check.given(
      at,
      "change_script with a command",
      template.ChangeScript and template.ChangeScript.Command or ""
    )
  end
  local wait = template.Wait
  if wait and wait.Min and wait.Max then
    check.lasts(at:inside("wait"), "max", wait.Max, wait.Min)
  end
end

---@param template table
---@param at drover.Location
---@param destinations table<string, true>
local function template_rules(template, at, destinations)
  check.given(at, "source or data", template.SourcePath .. template.EmbeddedTmpl:sub(1, 1))
  if check.given(at, "destination", template.DestPath) and destinations[template.DestPath] then
    at:reject("an earlier template has the same destination, %q", template.DestPath)
  end
  destinations[template.DestPath] = true
  check.confined(at, "destination", template.DestPath, 1)
  if not template.Perms:find("^0*[0-7]?[0-7]?[0-7]?[0-7]?$") then
    at:reject("perms must be an octal mode such as 644, not %q", template.Perms)
  end
  if template.VaultGrace ~= 0 then
    at:warn("vault_grace is deprecated and has no effect")
  end
  on_change(template, at)
end

---@param task table
---@param at drover.Location
return function(task, at)
  check.each(at, "artifact", task.Artifacts, artifact_rules)
  if task.Templates then
    check.each(at, "template", task.Templates, template_rules, {})
  end
  if task.DispatchPayload then
    check.confined(at:inside("dispatch_payload"), "file", task.DispatchPayload.File, 2)
  end
end
