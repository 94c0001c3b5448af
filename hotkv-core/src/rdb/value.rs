//! The value of a key, in each of its encodings.

use itoa::Buffer;

use super::error::{Flaw, Result, ensure};
use super::input::Input;
use super::listpack::{Element, Listpack, signed};
use super::stream::{self, Revision};
use crate::End;
use crate::keyspace::{Kind, Value};
use crate::number::parse_f64_lenient;
use crate::types::hash::Hash;
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::string::Str;
use crate::types::zset::ZSet;

const STRING: u8 = 0;
const SET: u8 = 2;
const HASH: u8 = 4;
const ZSET: u8 = 5;
const MODULE: u8 = 7;
const INTEGER_SET: u8 = 11;
const PACKED_HASH: u8 = 16;
const PACKED_ZSET: u8 = 17;
const LIST: u8 = 18;
const STREAM_7_0: u8 = 19;
const PACKED_SET: u8 = 20;
const STREAM_7_2: u8 = 21;
const VALKEY_EXPIRING_HASH: u8 = 22;
const EXPIRING_HASH: u8 = 24;
const PACKED_EXPIRING_HASH: u8 = 25;
const STREAM_8_6: u8 = 26;
const STREAM_8_8: u8 = 27;
const ARRAY: u8 = 28;

// The nodes of a list.
const PLAIN_NODE: u64 = 1;
const PACKED_NODE: u64 = 2;

const REPEATED: &str = "a member or field occurs twice";

/// Reads values, through buffers that it uses again.
pub(super) struct Values {
    pub(super) is_valkey: bool,
    now: i64,
    first: Vec<u8>,
    second: Vec<u8>,
}

impl Values {
    pub(super) fn new(now: i64) -> Self {
        Self { is_valkey: false, now, first: Vec::new(), second: Vec::new() }
    }

    /// Gives `None` for a value that is empty.
    pub(super) fn read(&mut self, tag: u8, input: &mut Input<'_>) -> Result<Option<Value>> {
        let complaint = match tag {
            STRING => return Ok(occupied(Str::from(input.string(&mut self.first)?))),
            LIST => return self.list(input).map(occupied),
            SET | INTEGER_SET | PACKED_SET => return self.set(tag, input).map(occupied),
            ZSET | PACKED_ZSET => return self.zset(tag, input).map(occupied),
            VALKEY_EXPIRING_HASH if self.is_valkey => return self.hash(tag, input).map(occupied),
            HASH | EXPIRING_HASH => return self.hash(tag, input).map(occupied),
            PACKED_HASH | PACKED_EXPIRING_HASH => {
                return self.packed_hash(tag, input).map(occupied);
            }
            STREAM_7_0 => return stream::read(input, Revision::Counters).map(occupied),
            STREAM_7_2 => return stream::read(input, Revision::ActiveTimes).map(occupied),
            STREAM_8_6 => return stream::read(input, Revision::Tokens).map(occupied),
            STREAM_8_8 => return stream::read(input, Revision::Releases).map(occupied),
            MODULE => format!("hotkv lacks the module type {}", module_name(input.number()?)),
            ARRAY => "hotkv has no arrays".into(),
            _ => format!("its type, number {tag}, is unknown; the file may be damaged"),
        };
        Err(Flaw::Unsupported(complaint))
    }

    fn list(&mut self, input: &mut Input<'_>) -> Result<List> {
        let mut list = List::default();
        for _ in 0..input.number()? {
            match input.number()? {
                PLAIN_NODE => list.push(End::Right, input.string(&mut self.first)?),
                PACKED_NODE => {
                    let mut node = Listpack::new(input.string(&mut self.first)?)?;
                    while !node.is_empty() {
                        list.push(End::Right, node.element()?.bytes(&mut Buffer::new()));
                    }
                }
                _ => return Err(Flaw::Damaged("a list has a node of an unknown kind")),
            }
        }
        Ok(list)
    }

    fn set(&mut self, tag: u8, input: &mut Input<'_>) -> Result<Set> {
        let mut set = Set::default();
        let mut add = |member: &[u8]| ensure(set.insert(member), REPEATED);
        match tag {
            SET => (0..input.number()?).try_for_each(|_| add(input.string(&mut self.first)?))?,
            INTEGER_SET => integers(input.string(&mut self.first)?)?
                .try_for_each(|integer| add(Buffer::new().format(integer).as_bytes()))?,
            _ => {
                let mut members = Listpack::new(input.string(&mut self.first)?)?;
                while !members.is_empty() {
                    add(members.element()?.bytes(&mut Buffer::new()))?;
                }
            }
        }
        Ok(set)
    }

    fn zset(&mut self, tag: u8, input: &mut Input<'_>) -> Result<ZSet> {
        let mut zset = ZSet::default();
        let mut add = |member: &[u8], score: f64| {
            ensure(!score.is_nan(), "a score is not a number")?;
            let before = zset.len();
            zset.insert(score, member);
            ensure(zset.len() > before, REPEATED)
        };
        if tag == ZSET {
            for _ in 0..input.number()? {
                add(input.string(&mut self.first)?, f64::from_le_bytes(input.array()?))?;
            }
            return Ok(zset);
        }
        let mut pairs = Listpack::new(input.string(&mut self.first)?)?;
        while !pairs.is_empty() {
            let member = pairs.element()?;
            let score = match pairs.element()? {
                Element::Integer(score) => score as f64,
                Element::Text(score) => parse_f64_lenient(score).unwrap_or(f64::NAN),
            };
            add(member.bytes(&mut Buffer::new()), score)?;
        }
        Ok(zset)
    }

    fn hash(&mut self, tag: u8, input: &mut Input<'_>) -> Result<Hash> {
        let mut hash = Hash::default();
        let earliest = if tag == EXPIRING_HASH { input.time()? } else { 0 };
        for _ in 0..input.number()? {
            // Redis counts from the earliest expiry, and adds one because 0 stands for none.
            let delay = if tag == EXPIRING_HASH { input.number()?.checked_sub(1) } else { None };
            let (field, value) = (input.string(&mut self.first)?, input.string(&mut self.second)?);
            let expiry = match tag {
                VALKEY_EXPIRING_HASH => Some(input.time()?).filter(|&time| time != -1),
                _ => delay.map(|delay| earliest.saturating_add_unsigned(delay)),
            };
            add_field(&mut hash, field, value, expiry, self.now)?;
        }
        Ok(hash)
    }

    fn packed_hash(&mut self, tag: u8, input: &mut Input<'_>) -> Result<Hash> {
        let mut hash = Hash::default();
        let has_expiries = tag == PACKED_EXPIRING_HASH;
        if has_expiries {
            let _earliest = input.time()?;
        }
        let mut fields = Listpack::new(input.string(&mut self.first)?)?;
        let (mut field_digits, mut value_digits) = (Buffer::new(), Buffer::new());
        while !fields.is_empty() {
            let field = fields.element()?.bytes(&mut field_digits);
            let value = fields.element()?.bytes(&mut value_digits);
            let expiry = if has_expiries { fields.integer()? } else { 0 };
            add_field(&mut hash, field, value, (expiry != 0).then_some(expiry), self.now)?;
        }
        Ok(hash)
    }
}

fn occupied(value: impl Kind) -> Option<Value> {
    (!value.is_vacant()).then(|| value.into())
}

fn add_field(
    hash: &mut Hash,
    field: &[u8],
    value: &[u8],
    expiry: Option<i64>,
    now: i64,
) -> Result<()> {
    match expiry {
        None => ensure(hash.insert(field, value), REPEATED),
        Some(expiry) if expiry < now => Ok(()),
        Some(_) => Err(Flaw::Unsupported(
            "a field has an expiry, which in hotkv only a key can have; HPERSIST removes it".into(),
        )),
    }
}

/// The members of a set of integers: their width, their count, and then each, all little-endian.
fn integers(bytes: &[u8]) -> Result<impl Iterator<Item = i64>> {
    const MALFORMED: &str = "a set of integers is malformed";
    let &[width @ (2 | 4 | 8), 0, 0, 0, a, b, c, d, ref members @ ..] = bytes else {
        return Err(Flaw::Damaged(MALFORMED));
    };
    let size = u64::from(u32::from_le_bytes([a, b, c, d])) * u64::from(width);
    ensure(members.len() as u64 == size, MALFORMED)?;
    Ok(members.chunks_exact(width.into()).map(signed))
}

/// The name of a module's type is the top of its id: nine letters of six bits.
pub(super) fn module_name(id: u64) -> String {
    const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    (1..=9).map(|place| char::from(LETTERS[(id >> (64 - 6 * place)) as usize % 64])).collect()
}
