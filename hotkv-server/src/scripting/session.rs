//! What a running script can reach outside Lua: its host, and the settings that last for one run.

use std::cell::{Cell, RefCell};

use super::bridge::{Lua, OUT_OF_MEMORY, Slot, Value};
use super::libs::{cjson, random::Random, register::Loading};
use crate::resp::{Args, ArgsBuf, Protocol, Reply};

/// The field that marks an error table as already counted in `errorstats`.
pub(super) const COUNTED_FIELD: &str = "ignore_error_stats_update";

/// A buffer that has grown past this is freed after use.
pub(super) const KEPT_BYTES: usize = 64 << 10;

/// The server, as a script sees it.
pub(super) trait Host {
    /// Runs a command and writes its reply.
    fn call(&mut self, _request: Args, reply: &mut Reply) {
        reply.error("ERR", "commands cannot be called here");
    }

    /// Called every few thousand instructions. Returning a reason ends the run.
    fn check_in(&mut self) -> Option<&'static str> {
        None
    }
}

/// The host of work that runs none of a user's code.
pub(super) struct NoHost;

impl Host for NoHost {}

/// The error that ended a run.
#[derive(Debug)]
pub(super) struct ScriptError {
    /// The text of an error reply, code included.
    pub message: Vec<u8>,
    pub line: Option<u32>,
    /// Whether it came from a command, and so is in the statistics already.
    pub counted: bool,
}

impl ScriptError {
    pub fn new(message: impl AsRef<[u8]>) -> Self {
        Self { message: [b"ERR ", message.as_ref()].concat(), line: None, counted: false }
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.message.ends_with(OUT_OF_MEMORY.as_bytes())
    }

    /// The first word, under which `errorstats` counts it.
    pub fn code(&self) -> &str {
        let end = self.message.iter().take(32).position(|&byte| byte == b' ');
        let is_plain =
            |code: &&str| code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let code =
            end.filter(|&end| end > 0).and_then(|end| str::from_utf8(&self.message[..end]).ok());
        code.filter(is_plain).unwrap_or("ERR")
    }

    /// Reads a table of the form `{err = message}`.
    pub fn from_table(lua: &mut Lua<'_>, table: Slot) -> Option<Self> {
        let field = lua.push_field(table, "err");
        let Value::String(message) = lua.get(field) else {
            lua.pop(1);
            return None;
        };
        let message = message.to_vec();
        let field = lua.push_field(table, COUNTED_FIELD);
        let counted = lua.get(field) == Value::Boolean(true);
        lua.pop(2);
        Some(Self { message, line: None, counted })
    }
}

impl From<ScriptError> for crate::dispatch::Failure {
    fn from(failure: ScriptError) -> Self {
        let text = String::from_utf8_lossy(&failure.message);
        let (code, message) = text.split_once(' ').unwrap_or(("ERR", &text));
        Self::coded(code.to_owned(), message.to_owned())
    }
}

/// The native functions' state. What a script can change in it is undone when its run ends.
#[derive(Default)]
pub(super) struct Session {
    /// The command that the script is calling.
    pub request: RefCell<ArgsBuf>,
    /// That command's reply. `redis.setresp` chooses its protocol.
    pub reply: RefCell<Reply>,
    pub random: Random,
    pub json: cjson::Instances,
    pub loading: RefCell<Option<Loading>>,
    pub text: Scratch,
    failure: Cell<Option<ScriptError>>,
}

impl Session {
    /// Resets the settings, and returns the error that reached the top of the run, if any.
    pub fn end_run(&self) -> Option<ScriptError> {
        let mut reply = self.reply.borrow_mut();
        reply.protocol = Protocol::Resp2;
        if reply.bytes.capacity() > KEPT_BYTES {
            reply.bytes = Vec::new();
        }
        self.random.forget_seed();
        self.json.forget_settings();
        self.loading.take();
        self.failure.take()
    }

    /// The error handler. It runs before the stack unwinds, while the failing line is still known.
    pub fn record_error(lua: &mut Lua<'_>) -> usize {
        let error = lua.slot(1);
        let mut failure = match lua.argument(1) {
            Value::String(_) | Value::Number(_) => ScriptError::new(lua.check_string(1)),
            Value::Boolean(value) => ScriptError::new(value.to_string()),
            Value::Table => ScriptError::from_table(lua, error)
                .unwrap_or_else(|| ScriptError::new("unknown error")),
            _ => ScriptError::new(lua.type_name(error)),
        };
        failure.line = lua.calling_line("@user_");
        lua.session().failure.set(Some(failure));
        lua.push_nil();
        1
    }
}

/// A buffer that is reused from call to call, unless it has grown large.
#[derive(Default)]
pub(super) struct Scratch(Cell<Vec<u8>>);

impl Scratch {
    /// Lends the buffer, empty. If Lua raises an error meanwhile, the buffer is dropped.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let mut buffer = self.0.take();
        let result = work(&mut buffer);
        if buffer.capacity() <= KEPT_BYTES {
            buffer.clear();
            self.0.set(buffer);
        }
        result
    }
}

/// Holds output that is built outside Lua's heap to the same memory limit.
#[inline]
pub(super) fn check_output_size(lua: &Lua<'_>, bytes: usize) {
    if bytes > lua.memory_left() {
        lua.raise(OUT_OF_MEMORY);
    }
}
