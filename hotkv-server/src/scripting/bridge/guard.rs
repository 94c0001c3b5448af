//! What keeps a script within bounds: the native stack limit, and the hook that lets the host stop
//! it.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use mlua_sys::{self as ffi, lua_State};

use super::Lua;
use crate::scripting::session::Host;

/// Instructions between two calls of the hook. The largest native frame that a script can nest,
/// `string.gsub`'s, takes 9 KiB and several instructions, so the stack cannot outrun the hook by more
/// than 400 KiB.
pub(super) const HOOK_INTERVAL: c_int = 128;
/// Calls of the hook between two check-ins with the host, which reads a clock.
const TICKS_PER_CHECK_IN: u32 = 16;
/// The native stack that Lua code may use, and that encoders and decoders may use on top of it.
/// Threads have 2 MiB.
const LUA_STACK_BYTES: usize = 384 << 10;
const CODEC_STACK_BYTES: usize = 1280 << 10;

impl Lua<'_> {
    /// Calls the host of this run.
    pub fn with_host<R>(&self, call: impl FnOnce(&mut dyn Host) -> R) -> R
    where
        R: 'static,
    {
        let shared = self.shared();
        let Some(mut host) = shared.host.take() else { self.raise("the server is not available") };
        // SAFETY: `State::enter` lends the host for the whole run, and it is out of its cell while
        // this reference lives.
        let outcome = catch_unwind(AssertUnwindSafe(|| call(unsafe { host.as_mut() })));
        shared.host.set(Some(host));
        outcome.unwrap_or_else(|panic| {
            shared.panic.set(Some(panic));
            self.doom("internal error")
        })
    }

    /// The bytes that may still be allocated.
    pub fn memory_left(&self) -> usize {
        let heap = &self.shared().heap;
        heap.limit.get().saturating_sub(heap.used.get())
    }

    /// Says whether native code may recurse into one more table. A walk over tables can take
    /// exponential time, so this also lets the host stop it.
    pub fn descend(&self) -> bool {
        self.tick();
        self.stack_used() < CODEC_STACK_BYTES
    }

    fn tick(&self) {
        let ticks = self.shared().ticks.get().wrapping_add(1);
        self.shared().ticks.set(ticks);
        if ticks.is_multiple_of(TICKS_PER_CHECK_IN)
            && let Some(reason) = self.with_host(|host| host.check_in())
        {
            self.doom(reason);
        }
    }

    fn stack_used(&self) -> usize {
        self.shared().stack_base.get().abs_diff(stack_address())
    }

    /// Raises an error that `pcall` and coroutines cannot survive: the hook raises it again before
    /// every further instruction.
    #[cold]
    fn doom(&self, reason: &'static str) -> ! {
        self.shared().doom.set(Some(reason));
        // SAFETY: a frame's interpreter is alive.
        unsafe { set_hook(self.raw(), 1) };
        self.raise(reason)
    }
}

#[inline(always)]
pub(super) fn stack_address() -> usize {
    let marker = 0_u8;
    ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Has the hook called every `interval` instructions, in all coroutines.
///
/// # Safety
/// `raw` belongs to a live `State`.
pub(super) unsafe fn set_hook(raw: *mut lua_State, interval: c_int) {
    // SAFETY: the caller's promise.
    unsafe { ffi::lua_sethook(raw, Some(hook), ffi::LUA_MASKCOUNT, interval) };
}

unsafe extern "C-unwind" fn hook(raw: *mut lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua code runs only inside `State::enter`.
    let lua = unsafe { Lua::of_call(raw) };
    if let Some(reason) = lua.shared().doom.get() {
        lua.raise(reason);
    }
    if lua.stack_used() > LUA_STACK_BYTES {
        lua.doom("C stack overflow");
    }
    lua.tick();
}
