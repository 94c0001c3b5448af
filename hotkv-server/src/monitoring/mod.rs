//! Ways to see what a server is doing: the slow log, MONITOR, and metrics over HTTP.

mod health;
pub(crate) mod http;
mod metrics;
pub(crate) mod monitor;
mod shown;
pub(crate) mod slow_log;
mod stopwatch;

pub(crate) use self::stopwatch::Stopwatch;
