//! The Lua stack of one native call.

use std::ffi::{CStr, CString, c_char, c_int};
use std::{mem, ptr, slice};

use mlua_sys::{self as ffi, lua_State};

use super::Shared;
use crate::scripting::session::Session;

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

/// The stack of a native function: its arguments, then whatever it has pushed.
///
/// Arguments cannot be popped, so their strings stay valid for `'call`. Other strings borrow the
/// frame, and everything that pops takes `&mut self`. LuaJIT grows the stack on each push. Any method
/// may raise a Lua error, which unwinds the caller; misuse raises one too.
pub struct Lua<'call> {
    raw: *mut lua_State,
    shared: &'call Shared,
    arguments: c_int,
    top: c_int,
}

/// A position on the stack, from 1. One above the top reads as nil.
#[derive(Clone, Copy)]
pub struct Slot(c_int);

/// A value that the registry keeps alive until it is unpinned.
#[derive(Clone, Copy, Debug)]
pub struct Pinned(c_int);

/// A view of what a slot holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    /// `cjson.null`, the only light userdata that a script can reach.
    Null,
    Other,
}

impl<'call> Lua<'call> {
    /// # Safety
    /// `raw` belongs to a `State` and is running a protected native call or hook, which has no other
    /// frame and lasts for `'call`.
    #[inline]
    pub(super) unsafe fn of_call(raw: *mut lua_State) -> Self {
        let mut shared = ptr::null_mut();
        // SAFETY: a `State`'s allocator data is its `Shared`.
        unsafe {
            ffi::lua_getallocf(raw, &mut shared);
            let top = ffi::lua_gettop(raw);
            Self { raw, shared: &*shared.cast(), arguments: top, top }
        }
    }

    pub(super) fn raw(&self) -> *mut lua_State {
        self.raw
    }

    pub(super) fn shared(&self) -> &'call Shared {
        self.shared
    }

    pub fn session(&self) -> &'call Session {
        &self.shared.session
    }

    /// Checks that `count` values above the arguments may be popped.
    #[inline]
    fn require(&self, count: usize) -> c_int {
        if count > (self.top - self.arguments) as usize {
            self.raise("internal error: stack underflow");
        }
        count as c_int
    }

    #[inline]
    fn table_index(&self, table: Slot) -> c_int {
        // SAFETY: any positive index may be inspected.
        if unsafe { ffi::lua_type(self.raw, table.0) } != ffi::LUA_TTABLE {
            self.raise("internal error: not a table");
        }
        table.0
    }

    #[inline]
    fn pushed(&mut self) -> Slot {
        self.top += 1;
        Slot(self.top)
    }
}

/// Reading values.
impl<'call> Lua<'call> {
    pub fn argument_count(&self) -> usize {
        self.arguments as usize
    }

    /// The slot of an argument, counting from 1. A missing one reads as nil.
    #[inline]
    pub fn slot(&self, argument: usize) -> Slot {
        /// Beyond the largest stack.
        const NOWHERE: c_int = 1 << 17;
        Slot(if (1..=self.argument_count()).contains(&argument) {
            argument as c_int
        } else {
            NOWHERE
        })
    }

    #[inline]
    pub fn argument(&self, argument: usize) -> Value<'call> {
        // SAFETY: arguments are never popped.
        unsafe { self.view(self.slot(argument)) }
    }

    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = Value<'call>> {
        // SAFETY: arguments are never popped.
        (0..self.arguments).map(|index| unsafe { self.view(Slot(index + 1)) })
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Value<'_> {
        // SAFETY: nothing is popped while `self` is borrowed.
        unsafe { self.view(slot) }
    }

    /// # Safety
    /// The slot keeps its value for `'a`.
    #[inline]
    unsafe fn view<'a>(&self, Slot(index): Slot) -> Value<'a> {
        // SAFETY: any positive index may be inspected, and Lua does not move strings.
        unsafe {
            match ffi::lua_type(self.raw, index) {
                ffi::LUA_TSTRING => {
                    let mut length = 0;
                    let bytes = ffi::lua_tolstring(self.raw, index, &mut length);
                    Value::String(slice::from_raw_parts(bytes.cast(), length))
                }
                ffi::LUA_TNUMBER => Value::Number(ffi::lua_tonumber(self.raw, index)),
                ffi::LUA_TTABLE => Value::Table,
                ffi::LUA_TNIL | ffi::LUA_TNONE => Value::Nil,
                ffi::LUA_TBOOLEAN => Value::Boolean(ffi::lua_toboolean(self.raw, index) != 0),
                ffi::LUA_TFUNCTION => Value::Function,
                ffi::LUA_TLIGHTUSERDATA => Value::Null,
                _ => Value::Other,
            }
        }
    }

    pub fn type_name(&self, slot: Slot) -> &'static str {
        // SAFETY: type names are static C strings.
        let name = unsafe { CStr::from_ptr(ffi::luaL_typename(self.raw, slot.0)) };
        name.to_str().unwrap_or("?")
    }

    /// An argument that must be a string, or a number, which becomes one.
    pub fn check_string(&self, argument: usize) -> &'call [u8] {
        let mut length = 0;
        // SAFETY: only a number is replaced, so no borrowed string is released.
        unsafe {
            let bytes = ffi::luaL_checklstring(self.raw, self.checked(argument), &mut length);
            slice::from_raw_parts(bytes.cast(), length)
        }
    }

    /// An argument that must be a number, or a string that spells one.
    pub fn check_number(&self, argument: usize) -> f64 {
        // SAFETY: this leaves the slot as it is.
        unsafe { ffi::luaL_checknumber(self.raw, self.checked(argument)) }
    }

    /// Like [`Self::check_number`], truncated, with a default for nil.
    pub fn optional_integer(&self, argument: usize, default: i64) -> i64 {
        match self.argument(argument) {
            Value::Nil => default,
            _ => self.check_number(argument) as i64,
        }
    }

    fn checked(&self, argument: usize) -> c_int {
        if !(1..=self.argument_count()).contains(&argument) {
            self.raise_argument(argument, "value expected");
        }
        argument as c_int
    }

    /// The number that [`Self::push_tagged_native`] gave the running function, or 0.
    pub fn tag(&self) -> u64 {
        // SAFETY: a missing upvalue reads as nil, and nil as 0.
        unsafe { ffi::lua_tonumber(self.raw, ffi::lua_upvalueindex(1)) as u64 }
    }
}

/// Pushing and popping.
impl Lua<'_> {
    #[inline]
    pub fn push_nil(&mut self) -> Slot {
        // SAFETY: pushes grow the stack as needed.
        unsafe { ffi::lua_pushnil(self.raw) };
        self.pushed()
    }

    #[inline]
    pub fn push_null(&mut self) -> Slot {
        // SAFETY: as above.
        unsafe { ffi::lua_pushlightuserdata(self.raw, ptr::null_mut()) };
        self.pushed()
    }

    #[inline]
    pub fn push_boolean(&mut self, value: bool) -> Slot {
        // SAFETY: as above.
        unsafe { ffi::lua_pushboolean(self.raw, value.into()) };
        self.pushed()
    }

    #[inline]
    pub fn push_number(&mut self, value: f64) -> Slot {
        // SAFETY: as above. LuaJIT keeps tags in NaNs, and makes this one canonical.
        unsafe { ffi::lua_pushnumber(self.raw, value) };
        self.pushed()
    }

    #[inline]
    pub fn push_string(&mut self, value: impl AsRef<[u8]>) -> Slot {
        let value = value.as_ref();
        // SAFETY: as above. The bytes are copied.
        unsafe { ffi::lua_pushlstring_(self.raw, value.as_ptr().cast(), value.len()) };
        self.pushed()
    }

    /// Pushes a table with room for that many array items and other fields.
    #[inline]
    pub fn push_table(&mut self, items: usize, fields: usize) -> Slot {
        let hint = |count: usize| count.min(1 << 24) as c_int;
        // SAFETY: as above.
        unsafe { ffi::lua_createtable(self.raw, hint(items), hint(fields)) };
        self.pushed()
    }

    #[inline]
    pub fn push_copy(&mut self, slot: Slot) -> Slot {
        // SAFETY: as above.
        unsafe { ffi::lua_pushvalue(self.raw, slot.0) };
        self.pushed()
    }

    #[inline]
    pub fn push_pinned(&mut self, pinned: Pinned) -> Slot {
        // SAFETY: as above.
        unsafe { ffi::lua_rawgeti_(self.raw, ffi::LUA_REGISTRYINDEX, pinned.0) };
        self.pushed()
    }

    /// Pushes a function that captures nothing. It returns how many results it has pushed.
    pub fn push_native<F: Fn(&mut Lua<'_>) -> usize + Copy + 'static>(
        &mut self,
        native: F,
    ) -> Slot {
        self.push_tagged_native(native, 0)
    }

    /// Like [`Self::push_native`], with a number for the function to read with [`Self::tag`].
    pub fn push_tagged_native<F>(&mut self, _: F, tag: u64) -> Slot
    where
        F: Fn(&mut Lua<'_>) -> usize + Copy + 'static,
    {
        unsafe extern "C-unwind" fn call<F: Fn(&mut Lua<'_>) -> usize>(
            raw: *mut lua_State,
        ) -> c_int {
            // SAFETY: Lua calls this inside `State::enter`. `F` is empty and `Copy`, and the caller
            // had one, so this is a copy of it.
            let (native, mut lua) = unsafe { (mem::zeroed::<F>(), Lua::of_call(raw)) };
            let results = native(&mut lua);
            lua.require(results)
        }
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: the closure takes the number's place.
        unsafe {
            ffi::lua_pushnumber(self.raw, tag as f64);
            ffi::lua_pushcclosure(self.raw, call::<F>, 1);
        }
        self.pushed()
    }

    /// Says whether `count` more results fit in Lua's limit of 8,000 values a call.
    pub fn has_room(&self, count: u8) -> bool {
        // SAFETY: this only grows the stack.
        unsafe { ffi::lua_checkstack(self.raw, count.into()) != 0 }
    }

    #[inline]
    pub fn pop(&mut self, count: usize) {
        self.top -= self.require(count);
        // SAFETY: the new top is within the frame.
        unsafe { ffi::lua_settop(self.raw, self.top) };
    }

    /// Pops a value into a lower slot that is not an argument.
    pub fn replace(&mut self, slot: Slot) {
        if slot.0 <= self.arguments || slot.0 >= self.top {
            self.raise("internal error: bad slot");
        }
        // SAFETY: checked above.
        unsafe { ffi::lua_replace(self.raw, slot.0) };
        self.top -= 1;
    }

    /// Pops a value into the registry.
    pub fn pin(&mut self) -> Pinned {
        self.top -= self.require(1);
        // SAFETY: there is a value to pop.
        Pinned(unsafe { ffi::luaL_ref(self.raw, ffi::LUA_REGISTRYINDEX) })
    }

    pub fn unpin(&mut self, pinned: Pinned) {
        // SAFETY: at worst this overwrites another pinned value, whose type is checked on each use.
        unsafe { ffi::luaL_unref(self.raw, ffi::LUA_REGISTRYINDEX, pinned.0) };
    }
}

/// Tables. No method calls a metamethod, so none runs the script's code.
impl Lua<'_> {
    /// Pushes `table[position]`.
    #[inline]
    pub fn push_item(&mut self, table: Slot, position: usize) -> Slot {
        // SAFETY: the slot holds a table.
        unsafe { ffi::lua_rawgeti_(self.raw, self.table_index(table), position as c_int) };
        self.pushed()
    }

    /// Pushes `table[name]`.
    #[inline]
    pub fn push_field(&mut self, table: Slot, name: &str) -> Slot {
        let field = self.push_string(name);
        // SAFETY: the slot holds a table, and the value takes the key's place.
        unsafe { ffi::lua_rawget_(self.raw, self.table_index(table)) };
        field
    }

    /// Pops a value into `table[position]`.
    #[inline]
    pub fn set_item(&mut self, table: Slot, position: usize) {
        self.top -= self.require(1);
        // SAFETY: the slot holds a table, and there is a value to pop.
        unsafe { ffi::lua_rawseti_(self.raw, self.table_index(table), position as c_int) };
    }

    /// Pops a value and the key below it into the table.
    #[inline]
    pub fn set_entry(&mut self, table: Slot) {
        self.top -= self.require(2);
        // SAFETY: the slot holds a table, and there are two values to pop.
        unsafe { ffi::lua_rawset(self.raw, self.table_index(table)) };
    }

    /// Sets `table[name]` to the value that `push` pushes.
    #[inline]
    pub fn set_field(&mut self, table: Slot, name: &str, push: impl FnOnce(&mut Self) -> Slot) {
        self.push_string(name);
        push(self);
        self.set_entry(table);
    }

    pub fn count_entries(&mut self, table: Slot) -> usize {
        let mut count = 0;
        self.all_entries(table, |_, _, _| {
            count += 1;
            true
        });
        count
    }

    /// Shows `visit` each key and value until it returns false, and says whether it saw them all.
    /// It must leave the stack as it finds it.
    #[inline]
    pub fn all_entries(
        &mut self,
        table: Slot,
        mut visit: impl FnMut(&mut Self, Slot, Slot) -> bool,
    ) -> bool {
        let key = self.push_nil();
        loop {
            self.require(1);
            // SAFETY: the slot holds a table. The key on top is popped, and replaced by the next
            // key and its value if there is one.
            if unsafe { ffi::lua_next(self.raw, self.table_index(table)) } == 0 {
                self.top -= 1;
                return true;
            }
            let value = self.pushed();
            if !visit(self, key, value) {
                self.pop(2);
                return false;
            }
            self.pop(1);
        }
    }
}

/// Running code and raising errors.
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
