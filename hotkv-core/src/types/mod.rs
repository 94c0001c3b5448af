//! The data structures behind the keys. They know nothing of locks, clocks or the log.
//!
//! Cloning any of them is cheap, because large ones share their chunks and copy on write. That is
//! what lets a snapshot be taken without stalling writers.

pub(crate) mod string;

pub(crate) mod compact;
mod frames;
pub(crate) mod list;
mod shared;
pub(crate) mod table;
pub(crate) mod zset;
