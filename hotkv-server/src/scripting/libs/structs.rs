//! `struct`, with the behaviour and messages of Roberto Ierusalimschy's library, version 0.2.

use super::set_native;
use crate::scripting::bridge::{Lua, Slot};
use crate::scripting::session::check_output_size;

const MAX_INTEGER_BYTES: usize = 32;
const NATIVE_ALIGNMENT: usize = 8;

pub(super) fn push_library(lua: &mut Lua<'_>) -> Slot {
    let library = lua.push_table(0, 4);
    set_native(lua, library, "pack", pack);
    set_native(lua, library, "unpack", unpack);
    set_native(lua, library, "size", size);
    library
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Double,
    Padding,
    /// A string of the field's size. With size 0, all of it when packing, and as long as the
    /// previous value says when unpacking.
    Characters,
    ZeroTerminated,
}

struct Field {
    kind: Kind,
    size: usize,
    /// The field's offset once it is aligned.
    start: usize,
}

/// The format in the first argument, read a field at a time.
struct Format<'a> {
    rest: &'a [u8],
    big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(lua: &Lua<'a>) -> Self {
        let rest = lua.check_string(1).split(|&byte| byte == 0).next().unwrap_or_default();
        Self { rest, big_endian: cfg!(target_endian = "big"), alignment: 1 }
    }

    /// The field that follows `offset` bytes of data.
    fn next(&mut self, lua: &Lua<'_>, offset: usize) -> Option<Field> {
        let (kind, size) = loop {
            let option = *self.rest.split_off_first()?;
            let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            match option {
                b'b' | b'B' => break (integer, 1),
                b'h' | b'H' => break (integer, 2),
                b'l' | b'L' | b'T' => break (integer, 8),
                b'i' | b'I' => match self.number(lua, 4) {
                    size @ 0..=MAX_INTEGER_BYTES => break (integer, size),
                    size => lua.raise(format!(
                        "integral size {size} is larger than limit of {MAX_INTEGER_BYTES}"
                    )),
                },
                b'f' => break (Kind::Float, 4),
                b'd' => break (Kind::Double, 8),
                b'x' => break (Kind::Padding, 1),
                b'c' => break (Kind::Characters, self.number(lua, 1)),
                b's' => break (Kind::ZeroTerminated, 0),
                b' ' => {}
                b'<' | b'>' => self.big_endian = option == b'>',
                b'!' => match self.number(lua, NATIVE_ALIGNMENT) {
                    alignment if alignment.is_power_of_two() => self.alignment = alignment,
                    alignment => lua.raise(format!("alignment {alignment} is not a power of 2")),
                },
                _ => lua
                    .raise_argument(1, &format!("invalid format option '{}'", char::from(option))),
            }
        };
        let unit = if kind == Kind::Characters { 1 } else { size.clamp(1, self.alignment) };
        let padding = (unit - (offset & (unit - 1))) & (unit - 1);
        Some(Field { kind, size, start: offset.saturating_add(padding) })
    }

    fn number(&mut self, lua: &Lua<'_>, default: usize) -> usize {
        let (digits, rest) =
            self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        self.rest = rest;
        if digits.is_empty() {
            return default;
        }
        let add = |sum: i32, digit: &u8| sum.checked_mul(10)?.checked_add(i32::from(digit - b'0'));
        digits.iter().try_fold(0, add).unwrap_or_else(|| lua.raise("integral size overflow"))
            as usize
    }

    /// Writes the low `size` bytes of `bits`, with zeros beyond the eighth.
    fn write(&self, bits: u64, size: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&bits.to_le_bytes());
        out.resize(start + size, 0);
        if self.big_endian {
            out[start..].reverse();
        }
    }

    /// Reads the low eight bytes of a number.
    fn read(&self, bytes: &[u8]) -> u64 {
        let add = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, add) } else { bytes.iter().rfold(0, add) }
    }
}

fn pack(lua: &mut Lua<'_>) -> usize {
    let mut format = Format::new(lua);
    lua.session().text.with(|out| {
        let mut argument = 1;
        while let Some(Field { kind, size, start }) = format.next(lua, out.len()) {
            check_output_size(lua, start);
            out.resize(start, 0);
            argument += usize::from(kind != Kind::Padding);
            match kind {
                Kind::Padding => out.push(0),
                Kind::Signed | Kind::Unsigned => {
                    let number = lua.check_number(argument);
                    format.write(
                        if number < 0.0 { number as i64 as u64 } else { number as u64 },
                        size,
                        out,
                    );
                }
                Kind::Float => {
                    format.write((lua.check_number(argument) as f32).to_bits().into(), size, out)
                }
                Kind::Double => format.write(lua.check_number(argument).to_bits(), size, out),
                Kind::Characters | Kind::ZeroTerminated => {
                    let text = lua.check_string(argument);
                    let text = if size == 0 { Some(text) } else { text.get(..size) };
                    out.extend_from_slice(
                        text.unwrap_or_else(|| lua.raise_argument(argument, "string too short")),
                    );
                    out.extend((kind == Kind::ZeroTerminated).then_some(0));
                }
            }
        }
        lua.push_string(out);
    });
    1
}

/// Returns the values, then the position after the last byte read.
fn unpack(lua: &mut Lua<'_>) -> usize {
    let mut format = Format::new(lua);
    let data = lua.check_string(2);
    let Some(mut offset) =
        usize::try_from(lua.optional_integer(3, 1)).ok().and_then(|at| at.checked_sub(1))
    else {
        lua.raise_argument(3, "offset must be 1 or greater")
    };
    let (mut count, mut previous_number) = (0, None);
    while let Some(Field { kind, mut size, start }) = format.next(lua, offset) {
        if !lua.has_room(2) {
            lua.raise("too many results");
        }
        let too_short = |lua: &Lua<'_>| -> ! { lua.raise_argument(2, "data string too short") };
        let rest = data.get(start..).unwrap_or_else(|| too_short(lua));
        if kind == Kind::ZeroTerminated {
            size = rest
                .iter()
                .position(|&byte| byte == 0)
                .unwrap_or_else(|| lua.raise("unfinished string in data"));
        } else if kind == Kind::Characters && size == 0 {
            size = match previous_number {
                Some(length @ 0.0..) => length as usize,
                Some(_) => too_short(lua),
                None => lua.raise("format 'c0' needs a previous size"),
            };
            lua.pop(1);
            count -= 1;
        }
        let bytes = rest.get(..size).unwrap_or_else(|| too_short(lua));
        offset = start + size + usize::from(kind == Kind::ZeroTerminated);
        previous_number = match kind {
            Kind::Padding => continue,
            Kind::Characters | Kind::ZeroTerminated => None,
            Kind::Unsigned => Some(format.read(bytes) as f64),
            Kind::Signed => {
                let unused_bits = 64 - 8 * size.clamp(1, 8);
                Some(((format.read(bytes) << unused_bits) as i64 >> unused_bits) as f64)
            }
            Kind::Float => Some(f32::from_bits(format.read(bytes) as u32).into()),
            Kind::Double => Some(f64::from_bits(format.read(bytes))),
        };
        match previous_number {
            Some(number) => lua.push_number(number),
            None => lua.push_string(bytes),
        };
        count += 1;
    }
    lua.push_number(offset as f64 + 1.0);
    count + 1
}

fn size(lua: &mut Lua<'_>) -> usize {
    let (mut format, mut total) = (Format::new(lua), 0);
    while let Some(Field { kind, size, start }) = format.next(lua, total) {
        match (kind, size) {
            (Kind::ZeroTerminated, _) => lua.raise_argument(1, "option 's' has no fixed size"),
            (Kind::Characters, 0) => lua.raise_argument(1, "option 'c0' has no fixed size"),
            _ => total = start.saturating_add(size),
        }
    }
    lua.push_number(total as f64);
    1
}
