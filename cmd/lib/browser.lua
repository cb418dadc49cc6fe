--- Opens a page in the user's browser: the program in BROWSER, or else xdg-open.
---@param address string
---@return boolean started
return function(address)
  local program = os.getenv("BROWSER")
  program = program ~= "" and program or "xdg-open"
  -- An agent's reply can name the page, and nothing but a web page is to be opened.
  return address:find("^https?://") ~= nil
    and require("process").spawn({ program, address }, { session = true }) ~= nil
end
