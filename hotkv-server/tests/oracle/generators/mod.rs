//! What to send: a module for each family of commands.
//!
//! A generator makes plausible commands with edge values. The harness adds wrong types, mangled
//! arguments, transactions and watches.

mod bits;
mod hash;
mod keys;
mod list;
mod set;
mod sort;
mod stream;
mod stream_additions;
mod string;
mod zset;

use crate::harness::Generator;

pub const REDIS_7_2: &[Generator] = &[
    // One a line, in alphabetical order.
    bits::GENERATOR,
    hash::GENERATOR,
    keys::GENERATOR,
    list::GENERATOR,
    set::GENERATOR,
    sort::GENERATOR,
    stream::GENERATOR,
    string::GENERATOR,
    zset::GENERATOR,
];

/// What Redis 7.2 lacks.
pub const REDIS_8_8: &[Generator] = &[stream_additions::GENERATOR];
