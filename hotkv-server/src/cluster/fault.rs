//! Why a step among the nodes did not happen, and the encoding of what they store and send.

use std::io;

use serde::{Deserialize, Serialize};

use crate::dispatch::Failure;

pub(super) type Result<T = ()> = std::result::Result<T, Fault>;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub(super) enum Fault {
    /// It may work if tried again, and it may have worked already.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Refused(String),
}

pub(super) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Fault::Refused(reason.into()))
}

pub(super) fn not_now<T>(reason: impl Into<String>) -> Result<T> {
    Err(Fault::Transient(reason.into()))
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Transient(error.to_string())
    }
}

impl From<hotkv_core::Error> for Fault {
    fn from(error: hotkv_core::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<tokio::time::error::Elapsed> for Fault {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Transient("the cluster did not answer in time".into())
    }
}

impl From<tokio::task::JoinError> for Fault {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::new(fault.to_string())
    }
}

/// The order of fields and variants is the format, on disk and on links: only add at the end.
pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("a vector takes any value")
}

pub(super) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
