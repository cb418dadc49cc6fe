--- SplitMix64. It has a state of its own, since the code under test draws from `math.random`.
local Random = {}
Random.__index = Random

function Random.new(seed)
  return setmetatable({ state = seed }, Random)
end

--- From 1 to `most`.
function Random:number(most)
  self.state = self.state + 0x9e3779b97f4a7c15
  local mixed = (self.state ~ self.state >> 30) * 0xbf58476d1ce4e5b9
  mixed = (mixed ~ mixed >> 27) * 0x94d049bb133111eb
  return ((mixed ~ mixed >> 31) >> 1) % most + 1
end

--- The same, but mostly small.
function Random:small(most)
  return self:number(math.min(most, 1 << self:number(8)))
end

function Random:one_in(count)
  return self:number(count) == 1
end

function Random:pick(list)
  return list[self:number(#list)]
end

return Random
