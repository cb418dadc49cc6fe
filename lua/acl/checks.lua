--- What the methods that store the records of access control share. A check gives what is wrong, if anything.
local duration = require("util.duration")

local checks = {}

local MOST_NAME, MOST_TEXT = 128, 256

---@param name string
---@return string?
function checks.name(name)
  return (#name > MOST_NAME or not name:find("^[%w-]+$"))
      and ("invalid name '%s': it must be 1 to %d letters, digits and dashes"):format(
        name:sub(1, MOST_NAME),
        MOST_NAME
      )
    or nil
end

---@param what string
---@param text string
---@return string?
function checks.text(what, text)
  return #text > MOST_TEXT and ("%s longer than %d"):format(what, MOST_TEXT) or nil
end

---@param what string
---@param lifetime integer
---@param settings server.Settings
---@return string?
function checks.lifetime(what, lifetime, settings)
  local least, most = settings.token_lifetime.least, settings.token_lifetime.most
  return (lifetime < least or lifetime > most)
      and ("%s must be between %s and %s (was %s)"):format(
        what,
        duration.format(least),
        duration.format(most),
        duration.format(lifetime)
      )
    or nil
end

--- Makes the `from_http` of a method that stores records, of which HTTP sends one.
---@param field string of the request, for the list
---@param record string
---@param id string the field that `InPath`, if the route has it, must equal
---@param mismatch string
---@return fun(request: table): table?, string?, integer?
function checks.one_of(field, record, id, mismatch)
  return function(request)
    if request.InPath and request.InPath ~= request[id] then
      return nil, mismatch .. " does not match request path", 400
    end
    request[field] = { require("schema").type(record):copy(request) }
    return request
  end
end

--- Makes the `to_http` of the same.
---@param field string
---@return fun(reply: table): table?
function checks.first_of(field)
  return function(reply)
    return (reply[field] or {})[1]
  end
end

--- Makes the `from_http` of a method that removes records, of which HTTP names one.
---@param field string
---@return fun(request: table): table
function checks.named_in_path(field)
  return function(request)
    request[field] = { request.InPath }
    return request
  end
end

return checks
