//! The data structures behind the keys. They know nothing of locks, clocks or the log.
//!
//! Cloning any of them is cheap, because large ones share their chunks and copy on write. That is
//! what lets a snapshot be taken without stalling writers.

pub(crate) mod compact;
mod dictionary;
mod frames;
pub(crate) mod hash;
pub(crate) mod list;
mod name_hasher;
mod packed;
pub(crate) mod set;
mod shared;
pub(crate) mod stream;
pub(crate) mod string;
pub(crate) mod table;
pub(crate) mod zset;
