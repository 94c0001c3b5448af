//! `cjson.encode`.

use super::{InvalidNumbers, Settings, check_one_argument};
use crate::scripting::bridge::{Lua, Slot, Value};
use crate::scripting::libs::{Positions, encode_entries_in_order};
use crate::scripting::session::check_output_size;

pub(super) fn encode(lua: &mut Lua<'_>) -> usize {
    check_one_argument(lua);
    let encoder = Encoder(Settings::current(lua));
    lua.session().text.with(|out| {
        encoder.value(lua, lua.slot(1), 0, out);
        lua.push_string(out);
    });
    1
}

struct Encoder(Settings);

impl Encoder {
    fn value(&self, lua: &mut Lua<'_>, slot: Slot, depth: usize, out: &mut Vec<u8>) {
        check_output_size(lua, out.len());
        match lua.get(slot) {
            Value::String(text) => string(lua, text, out),
            Value::Number(number) => self.number(lua, slot, number, out),
            Value::Boolean(true) => out.extend_from_slice(b"true"),
            Value::Boolean(false) => out.extend_from_slice(b"false"),
            Value::Nil | Value::Null => out.extend_from_slice(b"null"),
            Value::Table => self.table(lua, slot, depth + 1, out),
            Value::Function | Value::Other => refuse(lua, slot, "type not supported"),
        }
    }

    /// Every member is written with a comma in front, and the first comma becomes the bracket.
    fn table(&self, lua: &mut Lua<'_>, table: Slot, depth: usize, out: &mut Vec<u8>) {
        if depth > self.0.encode_max_depth || !lua.descend() {
            too_deep(lua, depth);
        }
        let start = out.len();
        let [open, close] = if let Some(length) = self.array_length(lua, table) {
            for position in 1..=length {
                out.push(b',');
                let item = lua.push_item(table, position);
                self.value(lua, item, depth, out);
                lua.pop(1);
            }
            *b"[]"
        } else {
            encode_entries_in_order(lua, table, out, |lua, key, value, out| {
                out.push(b',');
                self.key(lua, key, out);
                self.value(lua, value, depth, out);
            });
            *b"{}"
        };
        match out.get_mut(start) {
            Some(comma) => *comma = open,
            None => out.push(open),
        }
        out.push(close);
    }

    fn array_length(&self, lua: &mut Lua<'_>, table: Slot) -> Option<usize> {
        let Positions { count, highest } = Positions::of(lua, table)?;
        let Settings { sparse_ratio, sparse_safe, sparse_as_object, .. } = self.0;
        let sparse =
            sparse_ratio > 0 && highest > count.saturating_mul(sparse_ratio).max(sparse_safe);
        if sparse && !sparse_as_object {
            refuse(lua, table, "excessively sparse array");
        }
        (count > 0 && !sparse).then_some(highest)
    }

    fn key(&self, lua: &Lua<'_>, key: Slot, out: &mut Vec<u8>) {
        match lua.get(key) {
            Value::String(text) => string(lua, text, out),
            Value::Number(number) => {
                out.push(b'"');
                self.number(lua, key, number, out);
                out.push(b'"');
            }
            _ => refuse(lua, key, "table key must be a number or string"),
        }
        out.push(b':');
    }

    fn number(&self, lua: &Lua<'_>, slot: Slot, number: f64, out: &mut Vec<u8>) {
        if number.is_finite() {
            return general_format(number, self.0.precision, out);
        }
        out.extend_from_slice(match self.0.encode_invalid_numbers {
            InvalidNumbers::Refuse => refuse(lua, slot, "must not be NaN or Inf"),
            InvalidNumbers::AsNull => b"null",
            InvalidNumbers::Spell if number.is_nan() => b"nan",
            InvalidNumbers::Spell if number < 0.0 => b"-inf",
            InvalidNumbers::Spell => b"inf",
        });
    }
}

#[cold]
fn refuse(lua: &Lua<'_>, slot: Slot, reason: &str) -> ! {
    lua.raise(format!("Cannot serialise {}: {reason}", lua.type_name(slot)))
}

#[cold]
fn too_deep(lua: &Lua<'_>, depth: usize) -> ! {
    lua.raise(format!("Cannot serialise, excessive nesting ({depth})"))
}

fn string(lua: &Lua<'_>, mut text: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let needs_escape = |byte: &u8| matches!(byte, 0..0x20 | b'"' | b'\\' | b'/' | 0x7f);
    out.push(b'"');
    while let Some(plain) = text.iter().position(needs_escape) {
        out.extend_from_slice(&text[..plain]);
        match text[plain] {
            byte @ (b'"' | b'\\' | b'/') => out.extend_from_slice(&[b'\\', byte]),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            byte => {
                out.extend_from_slice(b"\\u00");
                out.extend_from_slice(&[HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
            }
        }
        text = &text[plain + 1..];
        check_output_size(lua, out.len());
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// Writes a finite number as C's `%.{precision}g` does.
fn general_format(number: f64, precision: usize, out: &mut Vec<u8>) {
    let whole = number as i64;
    if (whole as f64).to_bits() == number.to_bits()
        && whole.unsigned_abs() < 10_u64.pow(precision as u32)
    {
        return out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    }
    fn trimmed(digits: &str) -> &str {
        if digits.contains('.') {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
    }
    let scientific = format!("{number:.*e}", precision - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let exponent: i32 = exponent.parse().unwrap_or(0);
    if (-4..precision as i32).contains(&exponent) {
        let decimals = (precision as i32 - 1 - exponent) as usize;
        out.extend_from_slice(trimmed(&format!("{number:.decimals$}")).as_bytes());
    } else {
        out.extend_from_slice(format!("{}e{exponent:+03}", trimmed(mantissa)).as_bytes());
    }
}
