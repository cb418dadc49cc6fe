--- What the tests of the web interface share.
local browser = require("tests.lib.browser")
local cluster = require("tests.lib.cluster")

local web = {}

--- Text that would run a script, or at least make an element, if it were ever taken for markup.
web.MARKUP = "<img/src=x/onerror=window.ran=1><b>bold"

--- A browser, and the agent that it looks at: a -dev one, unless `start` makes another from the options.
function web.open(options, start)
  cluster.only_drover("the web interface is drover's own")
  require("tests.lib.test").need("chromium")
  local agent = (start or cluster.dev)(options)
  return browser.open(agent), agent
end

return web
