//! The wire format: requests in, RESP2 or RESP3 replies out.

mod args;
mod encode;
mod reply;
mod request;
mod splices;
pub(crate) mod words;

pub(crate) use args::{Args, ArgsBuf};
pub(crate) use encode::Encode;
pub(crate) use reply::{Protocol, Reply};
pub(crate) use request::{Limits, Parser};
