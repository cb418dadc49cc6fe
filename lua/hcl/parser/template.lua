--- Parses quoted strings and heredocs: escapes, interpolations, directives and their white space.
local cursor = require("hcl.parser.cursor")
local diagnostic = require("hcl.diagnostic")
local strings = require("util.strings")
local value = require("hcl.value")

local template = {}

--- A template is read as a flat list first, because trimming looks at neighbours across directives.
---@alias hcl.Piece string|{ directive: string, from: integer, to: integer, [string]: any }
---@alias hcl.ParseExpression fun(tokens: hcl.Cursor): hcl.Expression

local TILDE = ("~"):byte()
local escapes = { n = "\n", r = "\r", t = "\t", ['"'] = '"', ["\\"] = "\\" }
local hex_digits = { u = 4, U = 8 }

---@param tokens hcl.Cursor  on the text
---@param text string
---@param at integer         of the backslash
---@return string character
---@return integer length    of the escape
local function read_escape(tokens, text, at)
  local letter = text:match("^[^\128-\191]?[\128-\191]*", at + 1)
  if escapes[letter] then
    return escapes[letter], 2
  end
  local count = hex_digits[letter]
  local digits = count and text:match("^" .. ("%x"):rep(count), at + 2)
  local code = digits and tonumber(digits, 16)
  if not code or code > 0x10FFFF or (code >= 0xD800 and code <= 0xDFFF) then
    local span = { from = tokens.from + at - 1, to = tokens.from + at + #letter - 1 }
    local why = count and ("must be followed by the %d hex digits of a character."):format(count)
      or "means nothing. For a backslash, write \\\\."
    diagnostic.raise(tokens.source, span, "Invalid escape sequence: \\%s %s", letter, why)
  end
  return utf8.char(code), 2 + count
end

---@param tokens hcl.Cursor  on the text
---@param quoted boolean     backslashes are escapes
---@return string
local function read_text(tokens, quoted)
  local text = tokens:token()
  if text:find("{", 1, true) then
    text = text:gsub("([$%%])%1{", "%1{")
  end
  local at = quoted and text:find("\\", 1, true)
  if not at then
    return text
  end
  local parts, done = {}, 0
  while at do
    local character, length = read_escape(tokens, text, at)
    parts[#parts + 1] = text:sub(done + 1, at - 1) .. character
    done = at + length - 1
    at = text:find("\\", done + 1, true)
  end
  return table.concat(parts) .. text:sub(done + 1)
end

---@param tokens hcl.Cursor  after the "%{"
---@param piece table
---@param expression hcl.ParseExpression
local function read_directive(tokens, piece, expression)
  local summary = "Invalid template directive"
  for _, word in ipairs({ "if", "else", "endif", "for", "endfor" }) do
    if cursor.keyword(tokens, word) then
      piece.directive = word
      break
    end
  end
  if piece.directive == "if" then
    piece.condition = expression(tokens)
  elseif piece.directive == "for" then
    piece.value_name = cursor.name(tokens, summary)
    if cursor.accept(tokens, ",") then
      piece.key_name, piece.value_name = piece.value_name, cursor.name(tokens, summary)
    end
    if not cursor.keyword(tokens, "in") then
      cursor.fail(tokens, summary, '"in"')
    end
    piece.collection = expression(tokens)
  elseif not piece.directive then
    cursor.fail(tokens, summary, "if, else, endif, for or endfor")
  end
end

---@param tokens hcl.Cursor  on the "${" or "%{"
---@param piece table
---@param expression hcl.ParseExpression
local function read_sequence(tokens, piece, expression)
  local opener = tokens.kind
  tokens:advance()
  if opener == "${" then
    piece.directive, piece.expression = "insert", expression(tokens)
  else
    read_directive(tokens, piece, expression)
  end
  if cursor.peek(tokens) ~= "close_template" then
    cursor.fail(tokens, "Extra characters after interpolation expression", '"}"')
  end
end

---@param tokens hcl.Cursor  after the opening token
---@param closer string
---@param expression hcl.ParseExpression
---@return hcl.Piece[]
local function read_pieces(tokens, closer, expression)
  local pieces, trim_next = {}, false
  while tokens.kind ~= closer do
    if tokens.kind == "text" then
      local text = read_text(tokens, closer == "close_quote")
      pieces[#pieces + 1] = trim_next and text:gsub("^%s+", "") or text
      trim_next = false
    else
      if tokens.text:byte(tokens.to) == TILDE and type(pieces[#pieces]) == "string" then
        pieces[#pieces] = strings.trim_end(pieces[#pieces])
      end
      local piece, opener = { from = tokens.from }, tokens.kind
      local outer = cursor.enter(tokens, true)
      local ok, problem = diagnostic.catch(read_sequence, tokens, piece, expression)
      if not ok then
        problem.hint = problem.hint
          or ('To pass "%s" on as text, write "%s%s".'):format(opener, opener:sub(1, 1), opener)
        error(problem, 0)
      end
      cursor.leave(tokens, outer)
      piece.to, trim_next = tokens.to, tokens.to > tokens.from
      pieces[#pieces + 1] = piece
    end
    tokens:advance()
  end
  return pieces
end

--- Takes from each line of a <<- heredoc the indentation that all lines with content share.
---@param pieces hcl.Piece[]
local function remove_indent(pieces)
  local least, lines, line_start = math.maxinteger, {}, true
  for i, piece in ipairs(pieces) do
    if type(piece) ~= "string" then
      least, line_start = line_start and 0 or least, false
    else
      local ends_line, content = piece:byte(-1) == 10, piece:find("%S")
      if line_start and (content or not ends_line) then
        least, lines[#lines + 1] = math.min(least, (content or #piece + 1) - 1), i
      end
      line_start = ends_line
    end
  end
  for _, i in ipairs(lines) do
    pieces[i] = pieces[i]:sub(least + 1)
  end
end

local closes = { ["else"] = "if", endif = "if", endfor = "for" }

--- Nests the pieces under their directives, and joins neighbouring text.
---@param tokens hcl.Cursor
---@param pieces hcl.Piece[]
---@param start integer
---@param opener? hcl.Piece  the directive whose content this is
---@return (string|hcl.Expression)[] parts
---@return integer stop      the piece that ended the content
local function nest(tokens, pieces, start, opener)
  local parts, at = {}, start
  local outer = cursor.enter(tokens, false)
  while pieces[at] do
    local piece = pieces[at]
    if type(piece) == "string" then
      local first = at
      while type(pieces[at + 1]) == "string" do
        at = at + 1
      end
      parts[#parts + 1] = value.normalize(table.concat(pieces, "", first, at))
    elseif piece.directive == "insert" then
      parts[#parts + 1] = piece.expression
    elseif closes[piece.directive] then
      if
        not opener
        or opener.directive ~= closes[piece.directive]
        or (piece.directive == "else" and opener.parts)
      then
        local message = "Unexpected %s directive: no %s directive is open here."
        diagnostic.raise(tokens.source, piece, message, piece.directive, closes[piece.directive])
      end
      break
    else
      piece.kind = "template_" .. piece.directive
      piece.parts, at = nest(tokens, pieces, at + 1, piece)
      if pieces[at].directive == "else" then
        piece.otherwise, at = nest(tokens, pieces, at + 1, piece)
      end
      parts[#parts + 1] = piece
    end
    at = at + 1
  end
  if opener and not pieces[at] then
    diagnostic.raise(
      tokens.source,
      opener --[[@as hcl.Span]],
      "Unexpected end of template: %%{ end%s } is missing.",
      opener.directive
    )
  end
  cursor.leave(tokens, outer)
  return parts, at
end

local closers = { open_quote = "close_quote", open_heredoc = "close_heredoc" }

--- Parses the quoted string or heredoc at the cursor, or else all the rest of the text, as a template.
---@param tokens hcl.Cursor
---@param expression hcl.ParseExpression
---@return hcl.Expression
function template.parse(tokens, expression)
  local from, closer = tokens.from, closers[tokens.kind] or "eof"
  local indented = closer == "close_heredoc" and tokens:token():find("^<<%-")
  if closer ~= "eof" then
    tokens:advance()
  end
  local pieces = read_pieces(tokens, closer, expression)
  local to = tokens.to
  if indented then
    remove_indent(pieces)
  end
  local parts = nest(tokens, pieces, 1)
  tokens:advance()
  if #pieces == 1 and type(pieces[1]) ~= "string" then
    -- A lone interpolation keeps its value's type.
    return { kind = "group", from = from, to = to, inner = parts[1] }
  elseif #parts == 0 or (#parts == 1 and type(parts[1]) == "string") then
    return { kind = "literal", from = from, to = to, value = parts[1] or "" }
  end
  return { kind = "template", from = from, to = to, parts = parts }
end

return template
