//! The Lua stack of one native call.

mod calls;
mod tables;

use std::ffi::{CStr, c_int};
use std::{mem, ptr, slice};

use mlua_sys::{self as ffi, lua_State};

use super::Shared;
use crate::scripting::session::Session;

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
