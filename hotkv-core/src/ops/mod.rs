//! The typed operations. What a command does to data is decided here, once, for every interface.

pub(crate) mod bits;
pub(crate) mod confirm;
pub(crate) mod counter;
pub(crate) mod databases;
pub(crate) mod expiry;
mod hash;
pub(crate) mod index;
pub(crate) mod keys;
pub(crate) mod list;
pub(crate) mod list_move_any;
pub(crate) mod list_pops;
pub(crate) mod list_waits;
pub(crate) mod metadata;
mod sample;
mod set;
mod set_algebra;
pub(crate) mod sort;
pub(crate) mod stats;
pub mod stream;
pub(crate) mod string;
pub(crate) mod zset;
