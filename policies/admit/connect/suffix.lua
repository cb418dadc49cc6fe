--- Six hexadecimal digits that tell generated names apart, and are the same at every submission (FNV-1a).
---@param text string
---@return string
return function(text)
  local hash = 0x811c9dc5
  for position = 1, #text do
    hash = (hash ~ text:byte(position)) * 0x01000193 & 0xffffffff
  end
  return ("%06x"):format(hash >> 24 ~ hash & 0xffffff)
end
