//! Lua scripts and functions.
//!
//! A server has one interpreter. A run holds a transaction on the engine, so it is isolated, logged as
//! one unit by its effects, and has its pushes handed to waiters only when it ends. `redis.call` runs
//! the ordinary handler and turns the reply that it wrote into a Lua value.
//!
//! | Layer | Modules |
//! |---|---|
//! | Commands, and what a run may do | `commands`, `functions`, `scripts`, `header`, `run`, `busy` |
//! | The interpreter and its sandbox | `vm`, the `.lua` files, `session`, `libs`, `from_resp`, `to_resp` |
//! | LuaJIT's C API | `bridge` |

mod bridge;
mod busy;
mod commands;
mod from_resp;
mod functions;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod header;
mod libs;
mod run;
mod scripts;
mod session;
#[cfg(test)]
mod tests;
mod to_resp;
mod vm;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hotkv_core::AnyStore;
use parking_lot::Mutex;

use self::busy::Busy;
pub(crate) use self::commands::FAMILY as SCRIPT_COMMANDS;
pub(crate) use self::functions::FAMILY as FUNCTION_COMMANDS;
use self::functions::Libraries;
use self::scripts::Scripts;
use self::vm::Vm;
use crate::dispatch::{Context, Outcome};

/// A server's share of scripting.
#[derive(Default)]
pub(crate) struct Scripting {
    /// Started on first use. It is locked inside the engine's transaction, never around one, because
    /// a script in MULTI arrives with the transaction already open.
    interpreter: Mutex<Option<Interpreter>>,
    pub(crate) busy: Busy,
    /// Copies for INFO, which must not wait for the interpreter: a script may be calling it.
    heap_bytes: AtomicUsize,
    cached_scripts: AtomicUsize,
}

impl Scripting {
    /// The size of Lua's heap after the last run, garbage included.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.heap_bytes.load(Relaxed)
    }

    pub(crate) fn cached_scripts(&self) -> usize {
        self.cached_scripts.load(Relaxed)
    }
}

struct Interpreter {
    vm: Vm,
    scripts: Scripts,
    libraries: Libraries,
}

impl Interpreter {
    fn new() -> Outcome<Self> {
        Ok(Self { vm: Vm::new()?, scripts: Scripts::default(), libraries: Libraries::default() })
    }
}

/// Gives `db` the function libraries of an imported file, or says which of them does not work.
#[cfg(feature = "cli")]
pub(crate) fn store_libraries(
    db: &hotkv_core::Db,
    sources: &[Vec<u8>],
    config: &crate::Config,
) -> Result<(), String> {
    let stored = Interpreter::new().and_then(|Interpreter { mut vm, mut libraries, .. }| {
        vm.set_memory_limit(config.lua_memory_limit);
        libraries.import(&mut vm, &db.as_any(), sources)
    });
    stored.map_err(|failure| format!("in a function library: {}", failure.message()))
}

/// Runs `work` inside a transaction, with the interpreter to itself. A SELECT in it ends with it.
fn isolated(
    cx: &mut Context,
    work: impl FnOnce(&mut Context, &mut Interpreter) -> Outcome,
) -> Outcome {
    let Context { store, out, session, server, command } = cx;
    let enter = |store: AnyStore<'_>| {
        let mut slot = server.scripting.interpreter.lock();
        let interpreter = match &mut *slot {
            Some(interpreter) => interpreter,
            none => none.insert(Interpreter::new()?),
        };
        interpreter.vm.set_memory_limit(session.config.lua_memory_limit);
        let outcome = work(&mut Context { store, out, session, server, command }, interpreter);
        server.scripting.heap_bytes.store(interpreter.vm.memory_used(), Relaxed);
        server.scripting.cached_scripts.store(interpreter.scripts.len(), Relaxed);
        outcome
    };
    if store.is_transaction() {
        enter(store.as_any())
    } else {
        store.atomically_any(|tx| enter(tx.as_any()))?
    }
}
