//! Strings as arrays of bits.

use hotkv_core::{BitField, BitFieldOp, BitOp, BitRange, BitUnit, Error, Overflow, number};

use super::prelude::*;
use super::string::parsed_if_present;
use crate::dispatch::parse_integer;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "bitmap", commands: &[
    Command::new("bitcount", -2, &[ReadOnly], Keys::ONE, bitcount, "Counts the set bits of a string."),
    Command::new("bitfield", -2, &[Write, DenyOom], Keys::ONE, bitfield, "Reads and writes integers within a string."),
    Command::new("bitfield_ro", -2, &[ReadOnly], Keys::ONE, bitfield, "Reads integers within a string."),
    Command::new("bitop", -4, &[Write, DenyOom], Keys::range(2, -1, 1), bitop, "Combines strings bit by bit."),
    Command::new("bitpos", -3, &[ReadOnly], Keys::ONE, bitpos, "Finds the first set or clear bit of a string."),
    Command::new("getbit", 3, &[ReadOnly], Keys::ONE, getbit, "Returns one bit of a string."),
    Command::new("setbit", 4, &[Write, DenyOom], Keys::ONE, setbit, "Sets or clears one bit of a string."),
]};

const UNITS: &[(&str, BitUnit)] = &[("byte", BitUnit::Byte), ("bit", BitUnit::Bit)];
const OPERATIONS: &[(&str, BitOp)] =
    &[("and", BitOp::And), ("or", BitOp::Or), ("xor", BitOp::Xor), ("not", BitOp::Not)];
const OVERFLOWS: &[(&str, Overflow)] =
    &[("wrap", Overflow::Wrap), ("sat", Overflow::Saturate), ("fail", Overflow::Fail)];

fn getbit(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.getbit(args.bytes()?, parse_offset(cx, args.bytes()?, 1)?)?)
}

fn setbit(cx: &mut Context, mut args: Args) -> Outcome {
    let (key, offset) = (args.bytes()?, parse_offset(cx, args.bytes()?, 1)?);
    let bit: u8 = args.integer_or(0..=1, "bit is not an integer or out of range")?;
    cx.reply(cx.store.setbit(key, offset, bit == 1)?)
}

/// An offset that counts fields of `width` bits.
fn parse_offset(cx: &Context, text: &[u8], width: u32) -> Outcome<u64> {
    let limit = cx.session.config.proto_max_bulk_len as u64;
    let count = number::parse_i64(text).and_then(|count| u64::try_from(count).ok());
    let offset = count.and_then(|count| count.checked_mul(width.into()));
    Ok(offset.filter(|offset| offset / 8 < limit).ok_or(Error::BitOffset)?)
}

fn bitcount(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let range = parsed_if_present(cx, key, parse_count_range(args))?;
    cx.reply(range.map_or(Ok(0), |range| cx.store.bitcount(key, range))?)
}

fn parse_count_range(mut args: Args) -> Outcome<BitRange> {
    let (start, end) = match args.len() {
        0 => (0, -1),
        2 | 3 => (args.integer()?, args.integer()?),
        _ => return Err(Failure::syntax()),
    };
    // Redis answers for a backward range from the end without looking at its unit.
    let has_unit = !(args.is_empty() || (end < start && start < 0));
    let unit = if has_unit { args.choice(UNITS)? } else { BitUnit::Byte };
    Ok(BitRange { start, end: Some(end), unit })
}

fn bitpos(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let bit = match args.integer()? {
        bit @ 0..=1 => bit == 1,
        _ => return Err(Failure::new("The bit argument must be 1 or 0.")),
    };
    let range = parsed_if_present(cx, key, parse_search_range(args))?.unwrap_or_default();
    match cx.store.bitpos(key, bit, range)? {
        Some(offset) => cx.reply(offset),
        None => cx.reply(-1_i64),
    }
}

fn parse_search_range(mut args: Args) -> Outcome<BitRange> {
    if args.len() > 3 {
        return Err(Failure::syntax());
    }
    let start = args.next().map_or(Ok(0), parse_integer)?;
    let end = args.next();
    let unit = if args.is_empty() { BitUnit::Byte } else { args.choice(UNITS)? };
    Ok(BitRange { start, end: end.map(parse_integer).transpose()?, unit })
}

fn bitop(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.bitop(args.choice(OPERATIONS)?, args.bytes()?, args)?)
}

fn bitfield(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let (mut operations, mut overflow) = (Vec::new(), Overflow::default());
    while let Some(option) = args.option() {
        match (&*option, args.len()) {
            (b"get", 2..) => operations.push(BitFieldOp::Get(parse_field(cx, &mut args)?)),
            (b"set", 3..) => {
                operations.push(BitFieldOp::Set(
                    parse_field(cx, &mut args)?,
                    args.integer()?,
                    overflow,
                ));
            }
            (b"incrby", 3..) => {
                operations.push(BitFieldOp::IncrBy(
                    parse_field(cx, &mut args)?,
                    args.integer()?,
                    overflow,
                ));
            }
            (b"overflow", 1..) => {
                let invalid = |_| Failure::new("Invalid OVERFLOW type specified");
                overflow = args.choice(OVERFLOWS).map_err(invalid)?;
            }
            _ => return Err(Failure::syntax()),
        }
    }
    if cx.command.has(ReadOnly) && !operations.iter().all(|it| matches!(it, BitFieldOp::Get(_))) {
        return Err(Failure::new("BITFIELD_RO only supports the GET subcommand"));
    }
    cx.reply(cx.store.bitfield(key, &operations)?)
}

/// Reads a type such as `u8`, and an offset in bits or, after `#`, in fields of that type.
fn parse_field(cx: &Context, args: &mut Args) -> Outcome<BitField> {
    let (field_at, width): (fn(_, _) -> _, _) = match args.bytes()? {
        [b'i', width @ ..] => (BitField::signed, width),
        [b'u', width @ ..] => (BitField::unsigned, width),
        _ => return Err(Error::BitFieldType.into()),
    };
    let width = number::parse_i64(width).and_then(|width| width.try_into().ok()).unwrap_or(0);
    // A bad width is reported before a bad offset.
    field_at(width, 0)?;
    let offset = match args.bytes()? {
        [b'#', index @ ..] => parse_offset(cx, index, width)?,
        bits => parse_offset(cx, bits, 1)?,
    };
    Ok(field_at(width, offset)?)
}
