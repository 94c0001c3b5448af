//! Tests of the engine through its public API.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cancelling;
mod contention;
mod due;
mod durability;
mod expiry;
mod hashes;
mod import;
mod keys;
mod lists;
mod move_any;
#[cfg(feature = "tokio")]
mod on_tokio;
mod replication;
mod sets;
mod slots;
mod sorted_sets;
mod stats;
mod stream_restarts;
mod streams;
mod strings;
mod support;
mod timeouts;
mod transactions;
mod waiting;
mod wakers;
