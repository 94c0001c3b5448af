//! Running code and raising errors.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem;

use mlua_sys::{self as ffi, lua_State};

use super::{Lua, Slot, Value};

unsafe extern "C-unwind" {
    /// LuaJIT's own, which can refuse bytecode.
    fn luaL_loadbufferx(
        raw: *mut lua_State,
        source: *const c_char,
        length: usize,
        name: *const c_char,
        mode: *const c_char,
    ) -> c_int;
}

impl Lua<'_> {
    /// Compiles source text, never bytecode, and pushes the function.
    pub fn load(&mut self, source: &[u8], name: &CStr) -> Result<Slot, String> {
        // SAFETY: the strings outlive the call, which pushes a function or a message.
        let status = unsafe {
            let text = source.as_ptr().cast();
            luaL_loadbufferx(self.raw, text, source.len(), name.as_ptr(), c"t".as_ptr())
        };
        let loaded = self.pushed();
        if status == ffi::LUA_OK {
            return Ok(loaded);
        }
        let message = match self.get(loaded) {
            Value::String(message) => String::from_utf8_lossy(message).into_owned(),
            _ => String::new(),
        };
        self.pop(1);
        Err(message)
    }

    /// Pops a function and its arguments, calls it, and pushes its first result.
    pub fn call(&mut self, arguments: u8) -> Slot {
        self.top -= self.require(usize::from(arguments) + 1);
        // SAFETY: the function and its arguments are there.
        unsafe { ffi::lua_call(self.raw, arguments.into(), 1) };
        self.pushed()
    }

    pub fn collect_garbage(&mut self) {
        // SAFETY: whatever is borrowed is on a stack, so it survives.
        unsafe { ffi::lua_gc(self.raw, ffi::LUA_GCCOLLECT, 0) };
    }

    /// The line being run by the nearest caller whose chunk name starts with `prefix`.
    pub fn calling_line(&self, prefix: &str) -> Option<u32> {
        const LEVELS_SEARCHED: c_int = 16;
        // SAFETY: the record is plain data that `lua_getstack` prepares for `lua_getinfo`, and the
        // chunk name belongs to a running function.
        unsafe {
            let mut record: ffi::lua_Debug = mem::zeroed();
            for level in 1..LEVELS_SEARCHED {
                if ffi::lua_getstack(self.raw, level, &mut record) == 0 {
                    break;
                }
                if ffi::lua_getinfo(self.raw, c"Sl".as_ptr(), &mut record) != 0
                    && CStr::from_ptr(record.source).to_bytes().starts_with(prefix.as_bytes())
                {
                    return record.currentline.try_into().ok();
                }
            }
        }
        None
    }

    /// Raises a message, led by the caller's position as with Lua's own errors.
    #[cold]
    pub fn raise(&self, message: impl AsRef<[u8]>) -> ! {
        let message = message.as_ref();
        // SAFETY: this joins the two values that it pushes, and abandons the frame.
        unsafe {
            ffi::luaL_where(self.raw, 1);
            ffi::lua_pushlstring_(self.raw, message.as_ptr().cast(), message.len());
            ffi::lua_concat(self.raw, 2);
            ffi::lua_error(self.raw)
        }
    }

    /// Raises "bad argument #n to 'function' (problem)".
    #[cold]
    pub fn raise_argument(&self, argument: usize, problem: &str) -> ! {
        let text = CString::new(problem).unwrap_or_default();
        // SAFETY: the text outlives the call, which raises the error.
        unsafe { ffi::luaL_argerror(self.raw, argument.min(1 << 17) as c_int, text.as_ptr()) };
        self.raise(problem)
    }

    /// Raises the value on top.
    #[cold]
    pub fn raise_top(&self) -> ! {
        self.require(1);
        // SAFETY: there is a value.
        unsafe { ffi::lua_error(self.raw) }
    }
}
