-- Returns a function that says whether compiled code, or any function in it, assigns to a global.
--
-- It looks for that instruction in LuaJIT's dump of the code: a header, then for each function its
-- length, four bytes, two counts of constants, the number of instructions, and the instructions.
local assert, byte, dump = assert, string.byte, string.dump

local function opcodes_of(code)
  local bytes, at = dump(code, true), 5

  local function varint()
    local digit = byte(bytes, at)
    at = at + 1
    return digit < 128 and digit or digit - 128 + 128 * varint()
  end

  assert(byte(bytes, 4) == 2, "unknown bytecode version")
  local is_big_endian = varint() % 2 == 1
  local opcodes, length = {}, varint()
  while length > 0 do
    local finish = at + length
    at = at + 4
    local _, _, instructions = varint(), varint(), varint()
    for index = 0, instructions - 1 do
      opcodes[byte(bytes, at + 4 * index + (is_big_endian and 3 or 0))] = true
    end
    at = finish
    length = varint()
  end
  return opcodes
end

-- Opcodes are renumbered between releases, so learn this one from an example.
local example = opcodes_of(loadstring("local value; global = value"))
for opcode in pairs(opcodes_of(loadstring("local value"))) do example[opcode] = nil end
local SET_GLOBAL = assert(next(example))
assert(next(example, SET_GLOBAL) == nil)

return function(code)
  return opcodes_of(code)[SET_GLOBAL] ~= nil
end
