//! `cmsgpack`, with the behaviour and messages of lua-cmsgpack 0.4.0.

use rmp::Marker;
use rmp::encode::{
    ByteBuf, write_array_len, write_f32, write_f64, write_map_len, write_sint, write_str_len,
};

use super::{Positions, encode_entries_in_order, set_native};
use crate::scripting::bridge::{Lua, Slot, Value};
use crate::scripting::session::check_output_size;

/// Tables nested deeper than this are packed as nil, which also ends cycles.
const MAX_PACK_DEPTH: usize = 16;
const MAX_UNPACK_DEPTH: usize = 1000;
/// A length in the input is only a claim, so it reserves no more than this.
const MAX_PRESIZE: usize = 256;

pub(super) fn push_library(lua: &mut Lua<'_>) -> Slot {
    let library = lua.push_table(0, 8);
    set_native(lua, library, "pack", pack);
    set_native(lua, library, "unpack", |lua| unpack(lua, 0, 0));
    set_native(lua, library, "unpack_one", |lua| unpack(lua, 1, lua.optional_integer(2, 0)));
    set_native(lua, library, "unpack_limit", |lua| {
        unpack(lua, lua.check_number(2) as i64, lua.optional_integer(3, 0))
    });
    lua.set_field(library, "_NAME", |lua| lua.push_string("cmsgpack"));
    lua.set_field(library, "_VERSION", |lua| lua.push_string("lua-cmsgpack 0.4.0"));
    library
}

fn pack(lua: &mut Lua<'_>) -> usize {
    if lua.argument_count() == 0 {
        lua.raise_argument(0, "MessagePack pack needs input.");
    }
    lua.session().text.with(|out| {
        for argument in 1..=lua.argument_count() {
            pack_value(lua, lua.slot(argument), 0, out);
        }
        lua.push_string(out);
    });
    1
}

/// Appends with one of `rmp`'s writers, which cannot fail on a buffer.
fn write<R>(out: &mut Vec<u8>, writer: impl FnOnce(&mut ByteBuf) -> R) {
    let mut buffer = ByteBuf::from_vec(std::mem::take(out));
    writer(&mut buffer);
    *out = buffer.into_vec();
}

fn pack_value(lua: &mut Lua<'_>, slot: Slot, depth: usize, out: &mut Vec<u8>) {
    const INTEGERS: std::ops::Range<f64> = i64::MIN as f64..i64::MAX as f64;
    check_output_size(lua, out.len());
    match lua.get(slot) {
        Value::String(text) => {
            write(out, |out| write_str_len(out, text.len() as u32));
            out.extend_from_slice(text);
        }
        Value::Number(number) if INTEGERS.contains(&number) && number as i64 as f64 == number => {
            write(out, |out| write_sint(out, number as i64));
        }
        Value::Number(number) if f64::from(number as f32) == number => {
            write(out, |out| write_f32(out, number as f32));
        }
        Value::Number(number) => write(out, |out| write_f64(out, number)),
        Value::Boolean(value) => out.push(if value { Marker::True } else { Marker::False }.to_u8()),
        Value::Table if depth < MAX_PACK_DEPTH && lua.descend() => {
            pack_table(lua, slot, depth + 1, out)
        }
        _ => out.push(Marker::Null.to_u8()),
    }
}

fn pack_table(lua: &mut Lua<'_>, table: Slot, depth: usize, out: &mut Vec<u8>) {
    if let Some(Positions { count, highest }) = Positions::of(lua, table)
        && count == highest
    {
        write(out, |out| write_array_len(out, count as u32));
        for position in 1..=count {
            let item = lua.push_item(table, position);
            pack_value(lua, item, depth, out);
            lua.pop(1);
        }
    } else {
        let count = lua.count_entries(table);
        write(out, |out| write_map_len(out, count as u32));
        encode_entries_in_order(lua, table, out, |lua, key, value, out| {
            pack_value(lua, key, depth, out);
            pack_value(lua, value, depth, out);
        });
    }
}

/// Returns every value if `limit` and `offset` are both 0. Otherwise it returns the next offset,
/// which is -1 at the end, and up to `limit` values.
fn unpack(lua: &mut Lua<'_>, limit: i64, offset: i64) -> usize {
    let packed = lua.check_string(1);
    let (Ok(limit), Ok(offset)) = (usize::try_from(limit), usize::try_from(offset)) else {
        lua.raise(format!(
            "Invalid request to unpack with offset of {offset} and limit of {limit}."
        ))
    };
    let Some(rest) = packed.get(offset..) else {
        lua.raise(format!("Start offset {offset} greater than input length {}.", packed.len()))
    };
    let mut unpacker = Unpacker { rest };
    if limit == 0 && offset == 0 {
        return unpacker.values(lua, usize::MAX);
    }
    let next_offset = lua.push_nil();
    let count = unpacker.values(lua, limit);
    let left = unpacker.rest.len();
    lua.push_number(if left == 0 { -1.0 } else { (packed.len() - left) as f64 });
    lua.replace(next_offset);
    count + 1
}

struct Unpacker<'a> {
    rest: &'a [u8],
}

impl Unpacker<'_> {
    fn values(&mut self, lua: &mut Lua<'_>, limit: usize) -> usize {
        let mut count = 0;
        while count < limit && !self.rest.is_empty() {
            if !lua.has_room(1) {
                lua.raise(
                    "too many return values at once; use unpack_one or unpack_limit instead.",
                );
            }
            self.value(lua, 0);
            count += 1;
        }
        count
    }

    fn value(&mut self, lua: &mut Lua<'_>, depth: usize) {
        let marker = Marker::from_u8(u8::from_be_bytes(self.take(lua)));
        match marker {
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                let length = self.open(lua, marker, depth);
                let table = lua.push_table(length.min(MAX_PRESIZE), 0);
                for position in 1..=length {
                    self.value(lua, depth + 1);
                    lua.set_item(table, position);
                }
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
                let length = self.open(lua, marker, depth);
                let table = lua.push_table(0, length.min(MAX_PRESIZE));
                for _ in 0..length {
                    self.value(lua, depth + 1);
                    self.value(lua, depth + 1);
                    lua.set_entry(table);
                }
            }
            _ => self.scalar(lua, marker),
        }
    }

    fn scalar(&mut self, lua: &mut Lua<'_>, marker: Marker) {
        match marker {
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                let length = self.length(lua, marker);
                lua.push_string(self.rest.split_off(..length).unwrap_or_else(|| missing_bytes(lua)))
            }
            Marker::Null => lua.push_nil(),
            Marker::True | Marker::False => lua.push_boolean(marker == Marker::True),
            _ => lua.push_number(self.number(lua, marker)),
        };
    }

    fn number(&mut self, lua: &Lua<'_>, marker: Marker) -> f64 {
        match marker {
            Marker::FixPos(number) => number.into(),
            Marker::FixNeg(number) => number.into(),
            Marker::U8 => u8::from_be_bytes(self.take(lua)).into(),
            Marker::I8 => i8::from_be_bytes(self.take(lua)).into(),
            Marker::U16 => u16::from_be_bytes(self.take(lua)).into(),
            Marker::I16 => i16::from_be_bytes(self.take(lua)).into(),
            Marker::U32 => u32::from_be_bytes(self.take(lua)).into(),
            Marker::I32 => i32::from_be_bytes(self.take(lua)).into(),
            Marker::U64 => u64::from_be_bytes(self.take(lua)) as f64,
            Marker::I64 => i64::from_be_bytes(self.take(lua)) as f64,
            Marker::F32 => f32::from_be_bytes(self.take(lua)).into(),
            Marker::F64 => f64::from_be_bytes(self.take(lua)),
            _ => lua.raise("Bad data format in input."),
        }
    }

    /// Reads the length of an array or a map.
    fn open(&mut self, lua: &Lua<'_>, marker: Marker, depth: usize) -> usize {
        if depth >= MAX_UNPACK_DEPTH || !lua.descend() {
            lua.raise("Too many nested data structures in input.");
        }
        self.length(lua, marker)
    }

    /// Reads a length. Each thing that it counts takes at least a byte.
    fn length(&mut self, lua: &Lua<'_>, marker: Marker) -> usize {
        let length = match marker {
            Marker::FixStr(length) | Marker::FixArray(length) | Marker::FixMap(length) => {
                length.into()
            }
            Marker::Str8 => u8::from_be_bytes(self.take(lua)).into(),
            Marker::Str16 | Marker::Array16 | Marker::Map16 => {
                u16::from_be_bytes(self.take(lua)).into()
            }
            _ => u32::from_be_bytes(self.take(lua)) as usize,
        };
        if length > self.rest.len() {
            missing_bytes(lua);
        }
        length
    }

    #[inline]
    fn take<const N: usize>(&mut self, lua: &Lua<'_>) -> [u8; N] {
        let (bytes, rest) = self.rest.split_first_chunk().unwrap_or_else(|| missing_bytes(lua));
        self.rest = rest;
        *bytes
    }
}

#[cold]
fn missing_bytes(lua: &Lua<'_>) -> ! {
    lua.raise("Missing bytes in input.")
}
