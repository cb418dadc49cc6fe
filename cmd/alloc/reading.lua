--- Printing a file or a log: all of it or its end, and then perhaps what is added.
local schema = require("schema")

local reading = {}

local DEFAULT_LINES, GUESSED_LINE_LENGTH = 10, 120

reading.FOLLOW = { "f", "bool", "At the end, wait for more." }
reading.TAIL = { "tail", "bool", "Print only the end: ten lines, unless -n or -c is given." }
reading.LINES = { "n", "uint", "With -tail, print this many lines.", value = "lines" }
reading.BYTES = { "c", "uint", "With -tail, print this many bytes.", value = "bytes" }

--- Opens the stream, and returns a function that gives its pieces, and then nil.
---@alias cmd.Opener fun(origin: string, offset: integer, follow: boolean): fun(): string?

--- The pieces of a plain response.
---@param cli cmd.Session
---@param response net.Response
---@return fun(): string?
function reading.plain(cli, response)
  return function()
    return (cli:must("Error reading from the agent", response:read()))
  end
end

--- The data in a response of JSON frames.
---@param cli cmd.Session
---@param response net.Response
---@return fun(): string?
function reading.framed(cli, response)
  local more, buffer, searched = reading.plain(cli, response), "", 0
  return function()
    while true do
      local close = buffer:find("}", searched + 1, true)
      -- A brace can also be part of the file's name, and then this is not yet a whole frame.
      local frame = close and schema.type("StreamFrame"):from_json(buffer:sub(1, close))
      if frame then
        buffer, searched = buffer:sub(close + 1), 0
        if frame.FileEvent ~= "" then
          cli:warn("%s: %s", frame.File, frame.FileEvent)
        end
        return frame.Data or ""
      elseif close then
        searched = close
      else
        local piece = more()
        if not piece then
          return nil
        end
        buffer, searched = buffer .. piece, #buffer
      end
    end
  end
end

---@param open cmd.Opener
---@param bytes integer
---@return string
local function last_bytes(open, bytes)
  local pieces = {}
  for piece in open("end", bytes, false) do
    pieces[#pieces + 1] = piece
  end
  return table.concat(pieces)
end

--- The agent counts only in bytes, so this asks for more until it has enough lines.
---@param open cmd.Opener
---@param count integer
---@return string
local function last_lines(open, count)
  local wanted = math.min(count, 1 << 32) * GUESSED_LINE_LENGTH
  while count > 0 do
    local text, starts = last_bytes(open, wanted), {}
    for start in text:gmatch("\n()") do
      starts[#starts + 1] = start <= #text and start or nil
    end
    if #starts >= count or #text < wanted then
      return text:sub(starts[#starts + 1 - count] or 1)
    end
    wanted = wanted * 8
  end
  return ""
end

---@param cli cmd.Session
function reading.check_flags(cli)
  if cli.options.tail and cli.options.n and cli.options.c then
    cli:fail("Both -n and -c are not allowed")
  end
end

--- Reads as `-f`, `-tail`, `-n` and `-c` say.
---@param cli cmd.Session
---@param open cmd.Opener
---@param write fun(bytes: string)
function reading.copy(cli, open, write)
  local options, origin, offset, skip = cli.options, "start", 0, 0
  if options.tail then
    local text = not options.c and last_lines(open, options.n or DEFAULT_LINES)
    origin, offset = "end", text and #text or options.c
    if not options.f and (text or offset == 0) then
      return write(text or "")
    elseif offset == 0 then
      -- For a log, an offset of zero would mean the start of its newest file.
      offset, skip = 1, #last_bytes(open, 1)
    end
  end
  for piece in open(origin, offset, options.f or false) do
    write(piece:sub(skip + 1))
    skip = math.max(skip - #piece, 0)
  end
end

return reading
