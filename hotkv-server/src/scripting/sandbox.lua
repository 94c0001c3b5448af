-- Builds what scripts can see. It runs once, with Lua's standard libraries as its globals.
--
-- Every table that scripts share is frozen: they get an empty proxy, which reads from the real table
-- and refuses writes. The functions that ignore metatables are wrapped to respect that. Nothing here
-- may hand out a real table, a function's environment or a way to run code with the hook off.
local native, assigns_globals = ...

local error, next, tostring, type = error, next, tostring, type
local pairs, pcall, rawget, rawset, setmetatable = pairs, pcall, rawget, rawset, setmetatable
local collectgarbage, concat, loadstring = collectgarbage, table.concat, loadstring
local setfenv = setfenv
local create, wrap, insert, tohex = coroutine.create, coroutine.wrap, table.insert, bit.tohex

local READ_ONLY = "Attempt to modify a readonly table"
local contents = {} -- the real table behind each proxy

local function refuse_write()
  error(READ_ONLY, 2)
end

local function refuse_missing(_, name)
  error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
end

local function strict(real)
  return setmetatable(real, { __index = refuse_missing })
end

-- Returns the proxy and its true metatable. `shown` is what getmetatable gives scripts instead.
local function freeze(real, shown)
  local meta = { __index = real, __newindex = refuse_write, __metatable = shown or false }
  local proxy = setmetatable({}, meta)
  contents[proxy] = real
  return proxy, meta
end

local function pick(from, names)
  local picked = {}
  for name in names:gmatch("%S+") do
    picked[name] = assert(from[name], name)
  end
  return picked
end

local globals = pick(_G, "_VERSION assert error gcinfo getmetatable ipairs next rawequal select tonumber tostring type unpack")

function globals.setmetatable(target, meta)
  if contents[target] then error(READ_ONLY, 2) end
  return setmetatable(target, meta)
end

function globals.rawset(target, key, value)
  if contents[target] then error(READ_ONLY, 2) end
  return rawset(target, key, value)
end

function globals.rawget(target, key)
  return rawget(contents[target] or target, key)
end

local function next_frozen(proxy, key)
  return next(contents[proxy], key)
end

function globals.pairs(target)
  if contents[target] then return next_frozen, target, nil end
  return pairs(target)
end

-- A command's error is a table, but pcall gives scripts its message, as it did before Redis 7.
local function unwrap_error(ok, ...)
  if not ok and type((...)) == "table" and type(rawget(..., "err")) == "string" then
    return false, rawget(..., "err")
  end
  return ok, ...
end

function globals.pcall(...)
  return unwrap_error(pcall(...))
end

-- The handler runs after the stack has unwound. Lua's own xpcall would run it where the error was
-- raised: inside a native function that is half done, or inside the hook, beyond SCRIPT KILL.
local function handle(handler, ok, ...)
  if ok then return true, ... end
  local handled, result = pcall(handler, (...))
  if handled then return false, result end
  return false, "error in error handling"
end

function globals.xpcall(body, handler)
  return handle(handler, pcall(body))
end

function globals.loadstring(source, name)
  return loadstring(source, name, "t")
end

-- LuaJIT's own would call `read` from inside the parser, which catches the hook's errors and leaves
-- the hook off.
function globals.load(read, name)
  local pieces = {}
  for piece in read do
    if piece == "" then break end
    pieces[#pieces + 1] = piece
  end
  return loadstring(concat(pieces), name or "=(load)", "t")
end

-- Options that tune the collector would outlast the script, so they do nothing.
local TUNING = { stop = true, restart = true, setpause = true, setstepmul = true }

function globals.collectgarbage(option, amount)
  if TUNING[option] then return 0 end
  return collectgarbage(option, amount)
end

-- Every coroutine starts in Lua code, so a chain of them cannot get deep without the hook seeing it.
local function in_lua(body)
  if type(body) ~= "function" then return body end
  return function(...) return body(...) end
end

local coroutines = pick(coroutine, "resume running status yield")
function coroutines.create(body) return create(in_lua(body)) end
function coroutines.wrap(body) return wrap(in_lua(body)) end

local tables = pick(table, "concat foreach foreachi getn maxn remove sort")
function tables.insert(target, ...)
  if contents[target] then error(READ_ONLY, 2) end
  return insert(target, ...)
end

local strings = pick(string, "byte char dump find format gmatch gsub len lower match rep reverse sub upper")
strings.gfind = strings.gmatch

local maths = pick(math, [[abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10
  max min modf pi pow rad sin sinh sqrt tan tanh]])
maths.mod, maths.random, maths.randomseed = maths.fmod, native.random, native.randomseed

local bits = pick(bit, "arshift band bnot bor bswap bxor lshift rol ror rshift tobit")
function bits.tohex(value, digits) -- LuaJIT would pad to more digits than the 8 that a value has
  return tohex(value, maths.max(-8, maths.min(8, digits or 8)))
end

globals.bit = freeze(bits)
globals.cjson = freeze(native.cjson)
globals.cmsgpack = freeze(native.cmsgpack)
globals.coroutine = freeze(coroutines)
globals.math = freeze(maths)
globals.redis = freeze(native.redis)
globals.server = globals.redis -- Valkey's name for it
globals.string = freeze(strings)
globals.struct = freeze(native.struct)
globals.table = freeze(tables)

local string_meta = getmetatable("")
string_meta.__index = strings
string_meta.__metatable = freeze({ __index = globals.string })

-- While a library loads, it sees only what it needs to declare its functions.
local loading = pick(native.redis, "log LOG_DEBUG LOG_VERBOSE LOG_NOTICE LOG_WARNING REDIS_VERSION REDIS_VERSION_NUM")
loading.register_function = native.register_function
loading = freeze(strict(loading))
local loading_globals = strict({ redis = loading, server = loading })

local shown_meta = { __index = (freeze(globals)) }
local environment, environment_meta = freeze(strict(globals), (freeze(shown_meta)))
globals._G = environment
setfenv(0, environment)

return {
  globals = globals,
  -- Code that assigns to no global cannot change the real table, so it may read that directly.
  skip_proxy = function(script)
    return assigns_globals(script) and script or setfenv(script, globals)
  end,
  set_loading = function(is_loading)
    environment_meta.__index = is_loading and loading_globals or globals
  end,
}
