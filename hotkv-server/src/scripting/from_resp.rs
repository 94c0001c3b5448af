//! From a command's reply to a Lua value.

use super::bridge::{Lua, Slot};
use super::session::COUNTED_FIELD;

/// Consumes one reply, which a handler of this server wrote, and pushes it.
#[inline(always)]
pub(super) fn push_reply(lua: &mut Lua<'_>, reply: &mut &[u8]) -> Slot {
    match take_counted(reply) {
        Some((b'$', length)) => lua.push_string(take_payload(lua, reply, length)),
        Some((b':', number)) => lua.push_number(number as f64),
        Some((marker, count)) => push_counted(lua, marker, count, reply),
        None => push_line(lua, reply),
    }
}

/// A reply that is one line, and not a plain number.
fn push_line(lua: &mut Lua<'_>, reply: &mut &[u8]) -> Slot {
    let (marker, line) = take_line(reply).unwrap_or_else(|| malformed(lua));
    let number =
        || str::from_utf8(line).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN);
    match marker {
        b'$' | b'*' => lua.push_boolean(false),
        b':' => lua.push_number(number()),
        b'+' => push_wrapped(lua, "ok", |lua| lua.push_string(line)),
        b'-' => push_error(lua, line, true),
        b'_' => lua.push_nil(),
        b',' => push_wrapped(lua, "double", |lua| lua.push_number(number())),
        _ => malformed(lua),
    }
}

fn push_counted(lua: &mut Lua<'_>, marker: u8, count: u64, reply: &mut &[u8]) -> Slot {
    let length = count as usize;
    match marker {
        b'*' => {
            let array = lua.push_table(length, 0);
            for index in 0..length {
                push_reply(lua, reply);
                lua.set_item(array, index + 1);
            }
            array
        }
        b'=' => {
            let payload = take_payload(lua, reply, count);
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

/// Takes a line that is a length, or an integer without a sign.
#[inline(always)]
fn take_counted(reply: &mut &[u8]) -> Option<(u8, u64)> {
    let is_counted = |marker: u8| matches!(marker, b'$' | b':' | b'*' | b'%' | b'~' | b'=');
    let (&marker, mut rest) = reply.split_first().filter(|(marker, _)| is_counted(**marker))?;
    let mut number = 0_u64;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (number, rest) = (number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), after);
    }
    *reply = rest.strip_prefix(b"\r\n")?;
    Some((marker, number))
}

fn take_line<'a>(reply: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let end = reply.iter().position(|&byte| byte == b'\r')?;
    let (marker, line) = reply.split_off(..end + 2)?[..end].split_first()?;
    Some((*marker, line))
}

#[inline]
fn take_payload<'a>(lua: &Lua<'_>, reply: &mut &'a [u8], length: u64) -> &'a [u8] {
    let length = length as usize;
    &reply.split_off(..length + 2).unwrap_or_else(|| malformed(lua))[..length]
}

#[cold]
fn malformed(lua: &Lua<'_>) -> ! {
    lua.raise("internal error: malformed reply")
}
