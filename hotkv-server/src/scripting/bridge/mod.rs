//! A safe interface to LuaJIT's C API, and all of scripting's `unsafe` code.
//!
//! It is sound because of four rules:
//!
//! 1. Lua is touched only through a [`Lua`] frame, and frames exist only under `lua_pcall`. Any call
//!    may therefore raise an error, "not enough memory" included.
//! 2. LuaJIT raises errors with the system's unwinder. They cross Rust frames as foreign exceptions
//!    through `C-unwind` functions, running destructors on the way. Nothing catches them in between.
//! 3. A Rust panic must not unwind into LuaJIT, which would abort the process. [`Lua::with_host`] holds
//!    one back until the interpreter has returned.
//! 4. LuaJIT does not limit how deep C calls nest. The instruction hook and [`Lua::descend`] measure
//!    the native stack instead.
//!
//! The compiler stays off, since only `luaopen_jit` turns it on: compiled code would ignore the hook.
#![allow(unsafe_code)]

#[cfg(panic = "abort")]
compile_error!(
    "the `scripting` feature needs `panic = \"unwind\"`: Lua's errors unwind through Rust"
);

mod frame;
mod guard;
mod heap;

use std::any::Any;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use mlua_sys::{self as ffi, lua_State};

pub(super) use self::frame::{Lua, Pinned, Slot, Value};
use self::heap::Heap;
use super::session::{Host, ScriptError, Session};

/// The message of a run that reached the memory limit.
pub(super) const OUT_OF_MEMORY: &str = "not enough memory";

/// Where the main thread's stack keeps the error handler and the function that starts a run.
const HANDLER: c_int = 1;
const ENTRY: c_int = 2;

type Body<'a> = dyn FnMut(&mut Lua<'_>) + 'a;

/// One Lua interpreter, with the base, table, string, math and bit libraries loaded.
pub(super) struct State {
    raw: NonNull<lua_State>,
    shared: NonNull<Shared>,
}

// SAFETY: LuaJIT ties nothing to a thread between calls, and `Shared` holds its borrowed pointers
// only during `enter`, which takes `&mut self`. The rest of `Shared` is `Send`.
unsafe impl Send for State {}

/// What callbacks need. They find it as the allocator's user data.
struct Shared {
    heap: Heap,
    body: Cell<Option<NonNull<Body<'static>>>>,
    host: Cell<Option<NonNull<dyn Host>>>,
    /// The address of the native stack where the run began.
    stack_base: Cell<usize>,
    ticks: Cell<u32>,
    /// Why the run must end, whatever errors it catches.
    doom: Cell<Option<&'static str>>,
    panic: Cell<Option<Box<dyn Any + Send>>>,
    session: Session,
}

impl State {
    /// Starts an interpreter, or returns `None` if the system has no memory for one.
    pub fn new() -> Option<Self> {
        // SAFETY: these calls raise no errors, and `shared` outlives the interpreter.
        let state = unsafe {
            let raw = NonNull::new(ffi::luaL_newstate())?;
            let mut arena = ptr::null_mut();
            let source = (ffi::lua_getallocf(raw.as_ptr(), &mut arena), arena);
            let gauge = |what| ffi::lua_gc(raw.as_ptr(), what, 0) as usize;
            let shared = NonNull::from(Box::leak(Box::new(Shared {
                heap: Heap::new(source, gauge(ffi::LUA_GCCOUNT) * 1024 + gauge(ffi::LUA_GCCOUNTB)),
                body: Cell::new(None),
                host: Cell::new(None),
                stack_base: Cell::new(0),
                ticks: Cell::new(0),
                doom: Cell::new(None),
                panic: Cell::new(None),
                session: Session::default(),
            })));
            ffi::lua_setallocf(raw.as_ptr(), allocate, shared.as_ptr().cast());
            Self { raw, shared }
        };
        let raw = state.raw.as_ptr();
        // SAFETY: `open` runs protected. It leaves two values in the registry, and a new stack has
        // room for them.
        unsafe {
            if ffi::lua_cpcall(raw, open, ptr::null_mut()) != ffi::LUA_OK {
                return None;
            }
            ffi::lua_rawgeti_(raw, ffi::LUA_REGISTRYINDEX, -HANDLER);
            ffi::lua_rawgeti_(raw, ffi::LUA_REGISTRYINDEX, -ENTRY);
            guard::set_hook(raw, guard::HOOK_INTERVAL);
        }
        Some(state)
    }

    /// The bytes that the interpreter holds, garbage included.
    pub fn memory_used(&self) -> usize {
        self.shared().heap.used.get()
    }

    /// Makes allocations fail once the interpreter holds `limit` bytes.
    pub fn set_memory_limit(&mut self, limit: usize) {
        self.shared().heap.limit.set(limit);
    }

    /// Lets the system have the memory that Lua has freed.
    pub fn release_spare_memory(&mut self) {
        self.shared().heap.release_spares();
    }

    /// Runs `body` with an empty frame, and catches any error that Lua raises inside it.
    ///
    /// # Panics
    /// Resumes a panic of `host`.
    pub fn enter<R>(
        &mut self,
        host: &mut dyn Host,
        body: impl FnOnce(&mut Lua<'_>) -> R,
    ) -> Result<R, ScriptError> {
        let (mut body, mut result) = (Some(body), None);
        let mut body = |lua: &mut Lua<'_>| result = body.take().map(|body| body(lua));
        let (raw, shared) = (self.raw.as_ptr(), self.shared());
        shared.stack_base.set(guard::stack_address());
        // SAFETY: the borrows of `body` and `host` last until `lua_pcall` has returned, which it
        // always does, and the pointers are cleared then. The stack holds the handler and the entry
        // before and after, with room above them.
        let status = unsafe {
            use std::mem::transmute;
            let body = NonNull::from(&mut body as &mut Body<'_>);
            shared.body.set(Some(transmute::<NonNull<Body<'_>>, NonNull<Body<'static>>>(body)));
            let host = NonNull::from(host);
            shared.host.set(Some(transmute::<NonNull<dyn Host + '_>, NonNull<dyn Host>>(host)));
            ffi::lua_pushvalue(raw, ENTRY);
            let status = ffi::lua_pcall(raw, 0, 0, HANDLER);
            shared.body.set(None);
            shared.host.set(None);
            ffi::lua_settop(raw, ENTRY);
            status
        };
        let (doom, failure) = (shared.doom.take(), shared.session.end_run());
        if doom.is_some() {
            // SAFETY: the interpreter is alive.
            unsafe { guard::set_hook(raw, guard::HOOK_INTERVAL) };
            if let Some(panic) = shared.panic.take() {
                std::panic::resume_unwind(panic);
            }
        }
        result.ok_or_else(|| match (doom, failure) {
            (Some(reason), failure) => ScriptError {
                line: failure.and_then(|failure| failure.line),
                ..ScriptError::new(reason)
            },
            (None, _) if status == ffi::LUA_ERRMEM => ScriptError::new(OUT_OF_MEMORY),
            (None, Some(failure)) => failure,
            // The handler is skipped only when there is no room to call it.
            (None, None) => ScriptError::new("stack overflow"),
        })
    }

    fn shared(&self) -> &Shared {
        // SAFETY: it lives until `drop`, and nothing borrows it mutably.
        unsafe { self.shared.as_ref() }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: no run is in progress. LuaJIT unmaps its heap only if it finds its own allocator
        // in place, and with that restored nothing refers to `shared`, which came from a box.
        unsafe {
            let shared = Box::from_raw(self.shared.as_ptr());
            let (allocator, arena) = shared.heap.source;
            ffi::lua_setallocf(self.raw.as_ptr(), allocator, arena);
            ffi::lua_close(self.raw.as_ptr());
        }
    }
}

unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    new_size: usize,
) -> *mut c_void {
    // SAFETY: `State::new` registered this function with a `Shared` that outlives it, and LuaJIT
    // passes the block's size.
    unsafe { (*shared.cast::<Shared>()).heap.resize(block, old_size, new_size) }
}

/// Loads the standard libraries, and leaves the handler and the entry in the registry under negative
/// keys, which `luaL_ref` never uses.
unsafe extern "C-unwind" fn open(raw: *mut lua_State) -> c_int {
    let libraries: [ffi::lua_CFunction; 5] = [
        ffi::luaopen_base,
        ffi::luaopen_table,
        ffi::luaopen_string,
        ffi::luaopen_math,
        ffi::luaopen_bit,
    ];
    // SAFETY: this is a protected call on a state that `State::new` has set up.
    unsafe {
        for library in libraries {
            ffi::lua_pushcfunction(raw, library);
            ffi::lua_call(raw, 0, 0);
        }
        let mut lua = Lua::of_call(raw);
        lua.push_native(Session::record_error);
        ffi::lua_rawseti_(raw, ffi::LUA_REGISTRYINDEX, -HANDLER);
        ffi::lua_pushcfunction(raw, entry);
        ffi::lua_rawseti_(raw, ffi::LUA_REGISTRYINDEX, -ENTRY);
    }
    0
}

unsafe extern "C-unwind" fn entry(raw: *mut lua_State) -> c_int {
    // SAFETY: only `State::enter` calls this, while the body that it stored is borrowed for it.
    unsafe {
        let mut lua = Lua::of_call(raw);
        if let Some(mut body) = lua.shared().body.take() {
            body.as_mut()(&mut lua);
        }
    }
    0
}
