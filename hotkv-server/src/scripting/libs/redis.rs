//! The `redis` table.

use hotkv_core::number::FloatBuffer;

use super::set_native;
use crate::dispatch::TABLE;
use crate::resp::{ArgsBuf, Protocol};
use crate::scripting::bridge::{Lua, Slot, Value};
use crate::scripting::from_resp::{push_error, push_reply, push_wrapped};
use crate::scripting::scripts::Digest;
use crate::scripting::session::{KEPT_BYTES, check_output_size};

const REPL_ALL: u8 = 3;
const CONSTANTS: [(&str, u8); 9] = [
    ("LOG_DEBUG", 0),
    ("LOG_VERBOSE", 1),
    ("LOG_NOTICE", 2),
    ("LOG_WARNING", 3),
    ("REPL_NONE", 0),
    ("REPL_AOF", 1),
    ("REPL_REPLICA", 2),
    ("REPL_SLAVE", 2),
    ("REPL_ALL", REPL_ALL),
];

pub(super) fn push_library(lua: &mut Lua<'_>) -> Slot {
    let library = lua.push_table(0, 32);
    set_native(lua, library, "call", |lua| if call(lua) { 1 } else { lua.raise_top() });
    set_native(lua, library, "pcall", |lua| {
        call(lua);
        1
    });
    set_native(lua, library, "error_reply", error_reply);
    set_native(lua, library, "status_reply", status_reply);
    set_native(lua, library, "sha1hex", sha1hex);
    set_native(lua, library, "log", log);
    set_native(lua, library, "setresp", setresp);
    set_native(lua, library, "set_repl", set_repl);
    set_native(lua, library, "acl_check_cmd", acl_check_cmd);
    // Scripts are always replicated by their effects, and never run under Redis's debugger.
    set_native(lua, library, "replicate_commands", |lua| answer(lua, true));
    set_native(lua, library, "breakpoint", |lua| answer(lua, false));
    set_native(lua, library, "debug", |_| 0);

    for (name, value) in CONSTANTS {
        lua.set_field(library, name, |lua| lua.push_number(value.into()));
    }
    let parts = crate::REDIS_VERSION.split('.').filter_map(|part| part.parse::<u32>().ok());
    let version = parts.fold(0, |version, part| version << 8 | part);
    lua.set_field(library, "REDIS_VERSION", |lua| lua.push_string(crate::REDIS_VERSION));
    lua.set_field(library, "REDIS_VERSION_NUM", |lua| lua.push_number(version.into()));
    library
}

fn answer(lua: &mut Lua<'_>, value: bool) -> usize {
    lua.push_boolean(value);
    1
}

/// Raises an error table, as Redis's own functions do.
pub(super) fn raise_error(lua: &mut Lua<'_>, message: &str) -> ! {
    push_problem(lua, message);
    lua.raise_top()
}

fn push_problem(lua: &mut Lua<'_>, message: &str) {
    push_error(lua, format!("ERR {message}").as_bytes(), false);
}

/// Runs the command that the arguments spell, pushes its reply and says whether it succeeded.
fn call(lua: &mut Lua<'_>) -> bool {
    let mut request = lua.session().request.borrow_mut();
    if let Err(problem) = read_request(lua, &mut request) {
        push_problem(lua, problem);
        return false;
    }
    let mut reply = lua.session().reply.borrow_mut();
    reply.bytes.clear();
    lua.with_host(|host| host.call(request.args(), &mut reply));
    if request.footprint() > KEPT_BYTES {
        *request = ArgsBuf::default();
    }
    push_reply(lua, &mut reply.bytes.as_slice());
    !reply.bytes.starts_with(b"-")
}

fn read_request(lua: &Lua<'_>, request: &mut ArgsBuf) -> Result<(), &'static str> {
    /// Whole numbers up to this size are written without an exponent.
    const PLAIN_LIMIT: f64 = (1_u64 << 62) as f64;
    if lua.argument_count() == 0 {
        return Err("Please specify at least one argument for this redis lib call");
    }
    request.clear();
    for argument in lua.arguments() {
        match argument {
            Value::String(text) => {
                if text.len() > KEPT_BYTES {
                    check_output_size(lua, request.footprint());
                }
                request.push(text);
            }
            // Lua's own conversion keeps only 14 digits.
            Value::Number(number)
                if number.abs() <= PLAIN_LIMIT && number as i64 as f64 == number =>
            {
                request.push(itoa::Buffer::new().format(number as i64).as_bytes());
            }
            Value::Number(number) => request.push(FloatBuffer::new().format(number)),
            _ => return Err("Lua redis lib command arguments must be strings or integers"),
        }
    }
    Ok(())
}

/// The only argument, which must be a string. Otherwise this pushes an error table.
fn only_string<'call>(lua: &mut Lua<'call>) -> Option<&'call [u8]> {
    match lua.argument(1) {
        Value::String(text) if lua.argument_count() == 1 => Some(text),
        _ => {
            push_problem(lua, "wrong number or type of arguments");
            None
        }
    }
}

fn error_reply(lua: &mut Lua<'_>) -> usize {
    if let Some(text) = only_string(lua) {
        let text = text.strip_prefix(b"-").unwrap_or(text);
        // The first of several words is the error's code.
        let code: &[u8] = if text.contains(&b' ') { b"" } else { b"ERR " };
        let end = text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
        push_error(lua, &[code, &text[..end]].concat(), false);
    }
    1
}

fn status_reply(lua: &mut Lua<'_>) -> usize {
    if let Some(text) = only_string(lua) {
        push_wrapped(lua, "ok", |lua| lua.push_string(text));
    }
    1
}

fn sha1hex(lua: &mut Lua<'_>) -> usize {
    if lua.argument_count() != 1 {
        raise_error(lua, "wrong number of arguments");
    }
    lua.push_string(Digest::of(text_argument(lua, 1).unwrap_or_default()).as_bytes());
    1
}

fn text_argument<'call>(lua: &Lua<'call>, argument: usize) -> Option<&'call [u8]> {
    matches!(lua.argument(argument), Value::String(_) | Value::Number(_))
        .then(|| lua.check_string(argument))
}

fn number_argument(lua: &Lua<'_>) -> Option<i64> {
    match lua.argument(1) {
        Value::Number(number) => Some(number as i64),
        Value::String(text) => hotkv_core::number::parse_f64(text).map(|number| number as i64),
        _ => None,
    }
}

fn log(lua: &mut Lua<'_>) -> usize {
    /// A longer line is cut short.
    const MAX_BYTES: usize = 4096;
    if lua.argument_count() < 2 {
        raise_error(lua, "redis.log() requires two arguments or more.");
    }
    // Escaping keeps a script from forging further lines.
    let line = || {
        let words = (2..=lua.argument_count()).filter_map(|argument| text_argument(lua, argument));
        let spaced: Vec<u8> = words
            .flat_map(|word| b" ".iter().chain(word))
            .skip(1)
            .take(MAX_BYTES)
            .copied()
            .collect();
        String::from_utf8_lossy(&spaced).escape_debug().to_string()
    };
    match number_argument(lua).map(|level| (level, line())) {
        Some((0, line)) => tracing::trace!("script: {line}"),
        Some((1, line)) => tracing::debug!("script: {line}"),
        Some((2, line)) => tracing::info!("script: {line}"),
        Some((3, line)) => tracing::warn!("script: {line}"),
        Some(_) => raise_error(lua, "Invalid debug level."),
        None => raise_error(lua, "First argument must be a number (log level)."),
    }
    0
}

fn setresp(lua: &mut Lua<'_>) -> usize {
    let protocol = match (lua.argument_count(), number_argument(lua)) {
        (1, Some(2)) => Protocol::Resp2,
        (1, Some(3)) => Protocol::Resp3,
        (1, _) => raise_error(lua, "RESP version must be 2 or 3."),
        _ => raise_error(lua, "redis.setresp() requires one argument."),
    };
    lua.session().reply.borrow_mut().protocol = protocol;
    0
}

/// Checks its argument and has no effect. The log holds changes to the data as it is, so leaving
/// one out would make those after it wrong.
fn set_repl(lua: &mut Lua<'_>) -> usize {
    if lua.argument_count() != 1 {
        raise_error(lua, "redis.set_repl() requires one argument.");
    }
    if !(0..=REPL_ALL.into()).contains(&number_argument(lua).unwrap_or(0)) {
        raise_error(
            lua,
            "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        );
    }
    0
}

/// The only user may run every command.
fn acl_check_cmd(lua: &mut Lua<'_>) -> usize {
    let mut request = ArgsBuf::default();
    if let Err(problem) = read_request(lua, &mut request) {
        raise_error(lua, problem);
    }
    if TABLE.find(&request.args()).is_err() {
        raise_error(lua, "Invalid command passed to redis.acl_check_cmd()");
    }
    answer(lua, true)
}
