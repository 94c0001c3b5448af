//! From a command's reply to a Lua value.

use super::bridge::{Lua, Slot};
use super::session::COUNTED_FIELD;

/// Consumes one reply, which a handler of this server wrote, and pushes it.
pub(super) fn push_reply(lua: &mut Lua<'_>, reply: &mut &[u8]) -> Slot {
    let (marker, line) = take_line(reply).unwrap_or_else(|| malformed(lua));
    match (marker, line) {
        (b'$' | b'*', b"-1") => lua.push_boolean(false),
        (b'$', _) => lua.push_string(take_payload(lua, reply, line)),
        (b':', [b'-', digits @ ..]) => lua.push_number(-(unsigned(digits) as f64)),
        (b':', digits) => lua.push_number(unsigned(digits) as f64),
        (b'*', _) => {
            let length = unsigned(line) as usize;
            let array = lua.push_table(length, 0);
            for position in 1..=length {
                push_reply(lua, reply);
                lua.set_item(array, position);
            }
            array
        }
        (b'+', _) => push_wrapped(lua, "ok", |lua| lua.push_string(line)),
        (b'-', _) => push_error(lua, line, true),
        _ => push_resp3(lua, marker, line, reply),
    }
}

fn push_resp3(lua: &mut Lua<'_>, marker: u8, line: &[u8], reply: &mut &[u8]) -> Slot {
    match marker {
        b'_' => lua.push_nil(),
        b',' => {
            let number = str::from_utf8(line).ok().and_then(|text| text.parse().ok());
            push_wrapped(lua, "double", |lua| lua.push_number(number.unwrap_or(f64::NAN)))
        }
        b'=' => {
            let payload = take_payload(lua, reply, line);
            let (format, text) =
                payload.get(..3).zip(payload.get(4..)).unwrap_or_else(|| malformed(lua));
            push_wrapped(lua, "verbatim_string", |lua| {
                let verbatim = lua.push_table(0, 2);
                lua.set_field(verbatim, "format", |lua| lua.push_string(format));
                lua.set_field(verbatim, "string", |lua| lua.push_string(text));
                verbatim
            })
        }
        b'%' | b'~' => push_wrapped(lua, if marker == b'%' { "map" } else { "set" }, |lua| {
            let length = unsigned(line) as usize;
            let table = lua.push_table(0, length);
            for _ in 0..length {
                push_reply(lua, reply);
                if marker == b'%' {
                    push_reply(lua, reply)
                } else {
                    lua.push_boolean(true)
                };
                lua.set_entry(table);
            }
            table
        }),
        _ => malformed(lua),
    }
}

/// Pushes a table with one field, which is how Lua holds the kinds of reply that it has no type for.
pub(super) fn push_wrapped<'call>(
    lua: &mut Lua<'call>,
    name: &str,
    push: impl FnOnce(&mut Lua<'call>) -> Slot,
) -> Slot {
    let table = lua.push_table(0, 1);
    lua.set_field(table, name, push);
    table
}

pub(super) fn push_error(lua: &mut Lua<'_>, message: &[u8], counted: bool) -> Slot {
    let table = push_wrapped(lua, "err", |lua| lua.push_string(message));
    if counted {
        lua.set_field(table, COUNTED_FIELD, |lua| lua.push_boolean(true));
    }
    table
}

#[inline]
fn take_line<'a>(reply: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let end = reply.iter().position(|&byte| byte == b'\r')?;
    let (marker, line) = reply.split_off(..end + 2)?[..end].split_first()?;
    Some((*marker, line))
}

#[inline]
fn take_payload<'a>(lua: &Lua<'_>, reply: &mut &'a [u8], length: &[u8]) -> &'a [u8] {
    let length = unsigned(length) as usize;
    &reply.split_off(..length + 2).unwrap_or_else(|| malformed(lua))[..length]
}

#[inline]
fn unsigned(digits: &[u8]) -> u64 {
    digits
        .iter()
        .fold(0, |number, digit| number.wrapping_mul(10).wrapping_add(u64::from(digit & 15)))
}

#[cold]
fn malformed(lua: &Lua<'_>) -> ! {
    lua.raise("internal error: malformed reply")
}
