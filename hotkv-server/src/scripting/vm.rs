//! The sandboxed interpreter: compiling code, and running it against a host.

use std::time::{Duration, Instant};

use super::bridge::{Lua, Pinned, Slot, State};
use super::libs;
use super::libs::register::{Declaration, Loading};
use super::session::{Host, NoHost, ScriptError};
use super::to_resp::write_reply;
use crate::resp::{Args, Reply};

/// Garbage is collected at once when a run leaves this much more than twice the live heap, because
/// the collector makes progress only while scripts run.
const GARBAGE_ALLOWANCE: usize = 4 << 20;

/// Compiled code that can be run.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    /// A script, which finds its input in `KEYS` and `ARGV`.
    Script(Pinned),
    /// One of a library's callbacks, from 1, which is passed its input.
    Function(Pinned, usize),
}

pub(super) struct Vm {
    state: State,
    sandbox: Sandbox,
    /// The size of the heap after the last full collection.
    live_bytes: usize,
}

/// The Lua values that `sandbox.lua` leaves for the interpreter alone.
#[derive(Clone, Copy)]
struct Sandbox {
    globals: Pinned,
    set_loading: Pinned,
    skip_proxy: Pinned,
    /// The names `KEYS` and `ARGV`, which saves hashing them for each run.
    input_names: [Pinned; 2],
}

impl Vm {
    pub fn new() -> Result<Self, ScriptError> {
        let mut state = State::new().ok_or_else(|| ScriptError::new("cannot start Lua"))?;
        let sandbox = state.enter(&mut NoHost, Sandbox::build)?;
        let mut vm = Self { state, sandbox, live_bytes: 0 };
        vm.collect_garbage();
        Ok(vm)
    }

    pub fn set_memory_limit(&mut self, limit: usize) {
        self.state.set_memory_limit(limit);
    }

    /// The size of the heap, garbage included.
    pub fn memory_used(&self) -> usize {
        self.state.memory_used()
    }

    pub fn compile_script(&mut self, code: &[u8]) -> Result<Pinned, ScriptError> {
        let skip_proxy = self.sandbox.skip_proxy;
        let compiled = self.enter(&mut NoHost, |lua| {
            lua.push_pinned(skip_proxy);
            lua.load(code, c"@user_script")?;
            lua.call(1);
            Ok::<_, String>(lua.pin())
        })?;
        compiled.map_err(|problem| {
            ScriptError::new(format!("Error compiling script (new function): {problem}"))
        })
    }

    /// Runs a library's code. Returns what it declared, and an array of the callbacks.
    pub fn load_library(
        &mut self,
        code: &[u8],
        timeout: Duration,
    ) -> Result<(Vec<Declaration>, Pinned), ScriptError> {
        let sandbox = self.sandbox;
        let callbacks = self.enter(&mut NoHost, |lua| {
            lua.push_table(0, 0);
            lua.pin()
        })?;
        let loaded = self.enter(&mut Deadline(Instant::now() + timeout), |lua| {
            lua.load(code, c"@user_function")?;
            sandbox.set_loading(lua, true);
            lua.session().loading.replace(Some(Loading { declared: Vec::new(), callbacks }));
            lua.call(0);
            Ok::<_, String>(
                lua.session().loading.take().map_or(Vec::new(), |loading| loading.declared),
            )
        });
        // Should even this fail, scripts see fewer globals until a load succeeds, never more.
        let restored = self.enter(&mut NoHost, |lua| sandbox.set_loading(lua, false));
        let failure = match restored.and(loaded) {
            Ok(Ok(declared)) if !declared.is_empty() => return Ok((declared, callbacks)),
            Ok(Ok(_)) => ScriptError::new("No functions registered"),
            Ok(Err(problem)) => ScriptError::new(format!("Error compiling function: {problem}")),
            Err(failure) => {
                ScriptError::new([b"Error registering functions: ", &failure.message[..]].concat())
            }
        };
        self.release([callbacks]);
        Err(failure)
    }

    /// Lets go of compiled code.
    pub fn release(&mut self, code: impl IntoIterator<Item = Pinned>) {
        // Unpinning can fail only for want of memory, and then the code merely stays.
        let _ = self
            .state
            .enter(&mut NoHost, |lua| code.into_iter().for_each(|pinned| lua.unpin(pinned)));
    }

    /// Runs code and writes its result. Returns the errors among what it wrote; if the code itself
    /// fails, nothing is written.
    pub fn run(
        &mut self,
        host: &mut dyn Host,
        entry: Entry,
        input: [Args; 2],
        out: &mut Reply,
    ) -> Result<Vec<ScriptError>, ScriptError> {
        let (sandbox, start) = (self.sandbox, out.bytes.len());
        let outcome = self.enter(host, |lua| {
            let result = match entry {
                Entry::Script(script) => {
                    sandbox.set_input(lua, input.map(Some));
                    lua.push_pinned(script);
                    lua.call(0)
                }
                Entry::Function(callbacks, position) => {
                    sandbox.set_input(lua, [None, None]);
                    let callbacks = lua.push_pinned(callbacks);
                    lua.push_item(callbacks, position);
                    input.into_iter().for_each(|strings| _ = push_array(lua, strings));
                    lua.call(2)
                }
            };
            write_reply(lua, result, out)
        });
        outcome.inspect_err(|_| out.truncate(start))
    }

    fn enter<R>(
        &mut self,
        host: &mut dyn Host,
        body: impl FnOnce(&mut Lua<'_>) -> R,
    ) -> Result<R, ScriptError> {
        let outcome = self.state.enter(host, body);
        let is_out_of_memory = outcome.as_ref().is_err_and(ScriptError::is_out_of_memory);
        if is_out_of_memory || self.state.memory_used() > 2 * self.live_bytes + GARBAGE_ALLOWANCE {
            self.collect_garbage();
        }
        outcome
    }

    pub fn collect_garbage(&mut self) {
        let sandbox = self.sandbox;
        // Each cycle halves the string table and the other buffers that the interpreter has grown.
        loop {
            let before = self.state.memory_used();
            // A collection that fails has still freed what it could.
            let _ = self.state.enter(&mut NoHost, |lua| {
                sandbox.set_input(lua, [None, None]);
                lua.collect_garbage();
            });
            self.live_bytes = self.state.memory_used();
            if self.live_bytes + self.live_bytes / 8 >= before {
                break;
            }
        }
        self.state.release_spare_memory();
    }
}

impl Sandbox {
    fn build(lua: &mut Lua<'_>) -> Self {
        let load = |lua: &mut Lua<'_>, source: &[u8]| {
            lua.load(source, c"=sandbox").unwrap_or_else(|problem| lua.raise(problem));
        };
        load(lua, include_bytes!("sandbox.lua"));
        libs::push_natives(lua);
        load(lua, include_bytes!("assigns_globals.lua"));
        lua.call(0);
        let controls = lua.call(2);
        let [globals, set_loading, skip_proxy] =
            ["globals", "set_loading", "skip_proxy"].map(|name| {
                lua.push_field(controls, name);
                lua.pin()
            });
        let input_names = ["KEYS", "ARGV"].map(|name| {
            lua.push_string(name);
            lua.pin()
        });
        Self { globals, set_loading, skip_proxy, input_names }
    }

    fn set_loading(self, lua: &mut Lua<'_>, is_loading: bool) {
        lua.push_pinned(self.set_loading);
        lua.push_boolean(is_loading);
        lua.call(1);
        lua.pop(1);
    }

    /// Sets or removes `KEYS` and `ARGV`.
    fn set_input(self, lua: &mut Lua<'_>, input: [Option<Args>; 2]) {
        let globals = lua.push_pinned(self.globals);
        for (name, strings) in self.input_names.into_iter().zip(input) {
            lua.push_pinned(name);
            match strings {
                Some(strings) => push_array(lua, strings),
                None => lua.push_nil(),
            };
            lua.set_entry(globals);
        }
    }
}

fn push_array(lua: &mut Lua<'_>, strings: Args) -> Slot {
    let array = lua.push_table(strings.len(), 0);
    for (index, string) in strings.enumerate() {
        lua.push_string(string);
        lua.set_item(array, index + 1);
    }
    array
}

/// The host of a library that is loading.
struct Deadline(Instant);

impl Host for Deadline {
    fn check_in(&mut self) -> Option<&'static str> {
        (Instant::now() > self.0).then_some("FUNCTION LOAD timeout")
    }
}
