//! Waiting for data.
//!
//! A [`Wait`] first attempts its [`Request`]. If there is nothing to take, it joins the
//! [`Registry`] of each of its keys as a [`Waiter`](waiter::Waiter), under the same locks. From
//! then on writers do the work: one that makes a key ready attempts the requests in its lines,
//! oldest first, before it unlocks. A waiter wakes only to collect its result.

mod deadlines;
mod future;
mod park;
mod pass;
mod progress;
mod registry;
mod request;
mod serve;
mod sources;
mod timeout;
mod times;
mod unblock;
mod waiter;

pub(crate) use deadlines::Deadlines;
pub use future::Wait;
pub(crate) use registry::Registry;
pub use request::Outcome;
pub(crate) use request::{Conclude, Found, Interest, Keys, Lane, Request, first_with_data};
pub(crate) use serve::Agenda;
pub(crate) use sources::Sources;
pub use timeout::Timeout;
pub(crate) use times::WaitTimes;
pub use unblock::{Unblock, Unblocker};
