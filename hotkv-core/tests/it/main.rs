//! Tests of the engine through its public API.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cancelling;
mod durability;
mod hashes;
mod lists;
mod sets;
mod stream_restarts;
mod streams;
mod support;
mod timeouts;
mod transactions;
mod waiting;
