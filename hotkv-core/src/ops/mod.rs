//! The typed operations. What a command does to data is decided here, once, for every interface.

mod bits;
pub(crate) mod confirm;
mod counter;
mod databases;
pub(crate) mod expiry;
mod hash;
mod index;
pub(crate) mod keys;
pub(crate) mod list;
pub(crate) mod list_move_any;
pub(crate) mod list_pops;
mod list_waits;
mod metadata;
mod prefetch;
mod sample;
mod set;
mod set_algebra;
pub(crate) mod sort;
pub(crate) mod stats;
pub mod stream;
pub(crate) mod string;
pub(crate) mod zset;

use crate::{Error, Result};

/// For the operations that must take at least one element.
fn check_count(count: usize) -> Result<()> {
    if count == 0 { Err(Error::InvalidArgument("count should be greater than 0")) } else { Ok(()) }
}
