--- The parser's view of the tokens: one of lookahead, and newlines skipped where they mean nothing.
local diagnostic = require("hcl.diagnostic")
local limits = require("hcl.limits")
local scanner = require("hcl.scanner")

local cursor = {}

---@class hcl.Cursor: hcl.Scanner
---@field multiline boolean  newlines are skipped
---@field depth integer

local token_names = {
  eof = "the end of the file",
  newline = "the end of the line",
  string = "a string",
  open_quote = "a string",
  open_heredoc = "a heredoc",
}

---@param source hcl.Source
---@param template? boolean  all of the text is one template
---@return hcl.Cursor
function cursor.new(source, template)
  local tokens = scanner.new(source, { template = template }) --[[@as hcl.Cursor]]
  tokens.multiline, tokens.depth = false, 0
  return tokens
end

---@param tokens hcl.Cursor
---@return string kind  of the next token that matters
local function peek(tokens)
  while tokens.kind == "newline" and tokens.multiline do
    tokens:advance()
  end
  return tokens.kind
end
cursor.peek = peek

--- Consumes the next token if it is of this kind.
---@param tokens hcl.Cursor
---@param kind string
---@return boolean
function cursor.accept(tokens, kind)
  if peek(tokens) ~= kind then
    return false
  end
  tokens:advance()
  return true
end

--- Consumes the next token if it is this word.
---@param tokens hcl.Cursor
---@param word string
---@return boolean
function cursor.keyword(tokens, word)
  if peek(tokens) ~= "name" or tokens:token() ~= word then
    return false
  end
  tokens:advance()
  return true
end

---@param tokens hcl.Cursor
---@param summary string
---@param wanted string
---@return hcl.Diagnostic
function cursor.mismatch(tokens, summary, wanted)
  local found = token_names[tokens.kind] or diagnostic.quote(tokens:token())
  return diagnostic.new(tokens.source, tokens, "%s: expected %s, but found %s.", summary, wanted, found)
end

--- Raises an error about the current token.
---@param tokens hcl.Cursor
---@param summary string
---@param wanted string
function cursor.fail(tokens, summary, wanted)
  error(cursor.mismatch(tokens, summary, wanted), 0)
end

---@param tokens hcl.Cursor
---@param kind string
---@param summary string
---@param wanted? string  describes the token, if its kind does not
function cursor.expect(tokens, kind, summary, wanted)
  if peek(tokens) ~= kind then
    cursor.fail(tokens, summary, wanted or ('"%s"'):format(kind))
  end
  tokens:advance()
end

---@param tokens hcl.Cursor
---@param summary string
---@return string
function cursor.name(tokens, summary)
  if peek(tokens) ~= "name" then
    cursor.fail(tokens, summary, "a name")
  end
  local name = tokens:token()
  tokens:advance()
  return name
end

--- Starts a nested construct. Pass the result to `leave`.
---@param tokens hcl.Cursor
---@param multiline boolean
---@return boolean outer
function cursor.enter(tokens, multiline)
  local outer = tokens.multiline
  tokens.multiline, tokens.depth = multiline, tokens.depth + 1
  if tokens.depth > limits.nesting then
    diagnostic.past_limit(tokens.source, tokens, "the nesting is deeper than %d levels.", limits.nesting)
  end
  return outer
end

---@param tokens hcl.Cursor
---@param outer boolean
function cursor.leave(tokens, outer)
  tokens.multiline, tokens.depth = outer, tokens.depth - 1
end

return cursor
