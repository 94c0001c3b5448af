//! Tests of the engine through its public API.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cancelling;
mod durability;
mod lists;
mod support;
mod timeouts;
mod transactions;
mod waiting;
