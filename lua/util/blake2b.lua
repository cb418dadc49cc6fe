--- BLAKE2b-512 (RFC 7693), for short texts. mbedTLS does not have it.
local BLOCK, SIZE = 128, 64

-- stylua: ignore
local START = {
  0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
  0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
}

--- For each round, the order of the block's words; and for each mixing, its four places in the state.
-- stylua: ignore
local ORDERS = {
  "0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8", "905724afe1bc683d",
  "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a", "6fe9b308c2d714a5", "a2847615fb9e3cd0",
}
local PLACES = "048c159d26ae37bf05af16bc278d349e"

---@param digits string
---@param position integer
---@return integer
local function index(digits, position)
  return tonumber(digits:sub(position, position), 16) + 1
end

---@param word integer
---@param bits integer
---@return integer
local function rotate(word, bits)
  return word >> bits | word << 64 - bits
end

---@param hash integer[]
---@param block string
---@param count integer of bytes so far
---@param last boolean
local function compress(hash, block, count, last)
  local words, v =
    { ("<" .. ("i8"):rep(16)):unpack(block) }, table.move(START, 1, 8, 9, { table.unpack(hash) })
  v[13], v[15] = v[13] ~ count, last and ~v[15] or v[15]
  for round = 0, 11 do
    for step = 0, 15 do
      local first, early = step // 2 * 4, step % 2 == 0
      local a, b = index(PLACES, first + 1), index(PLACES, first + 2)
      local c, d = index(PLACES, first + 3), index(PLACES, first + 4)
      v[a] = v[a] + v[b] + words[index(ORDERS[round % 10 + 1], step + 1)]
      v[d] = rotate(v[d] ~ v[a], early and 32 or 16)
      v[c] = v[c] + v[d]
      v[b] = rotate(v[b] ~ v[c], early and 24 or 63)
    end
  end
  for position = 1, 8 do
    hash[position] = hash[position] ~ v[position] ~ v[position + 8]
  end
end

---@param text string
---@param key string at most 64 bytes; it may be empty
---@return string bytes
return function(text, key)
  local hash = { table.unpack(START) }
  hash[1] = hash[1] ~ 0x01010000 ~ #key << 8 ~ SIZE
  text = key .. ("\0"):rep(-#key % BLOCK) .. text
  for first = 1, math.max(#text, 1), BLOCK do
    local block = text:sub(first, first + BLOCK - 1)
    compress(hash, block .. ("\0"):rep(BLOCK - #block), first - 1 + #block, first + BLOCK > #text)
  end
  return ("<" .. ("i8"):rep(8)):pack(table.unpack(hash))
end
