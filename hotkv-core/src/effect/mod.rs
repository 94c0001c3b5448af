//! What operations did, in the form that the log and the replicas receive.
//!
//! A record is the effects of one operation or transaction, and of the waits that it served, each
//! encoded with postcard. The order of variants and fields here is therefore the stored format:
//! only ever add at the end.

pub(crate) mod hash;
pub(crate) mod list;
pub(crate) mod set;
pub(crate) mod stream;
pub(crate) mod string;
pub(crate) mod zset;

use serde::{Deserialize, Serialize};

use crate::keyspace::Database;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Effect<'a> {
    /// Chooses the key that the following effects act on.
    Select {
        database: Database,
        #[serde(with = "serde_bytes")]
        key: &'a [u8],
    },
    Delete,
    /// Sets the last Unix millisecond of the key's life, or removes its expiry.
    Expire(Option<i64>),
    /// Gives the value and expiry to another key, replacing what that held.
    Transfer {
        database: Database,
        #[serde(with = "serde_bytes")]
        key: &'a [u8],
        keep_source: bool,
    },
    /// Empties one database, or all.
    Flush(Option<Database>),
    Swap(Database, Database),
    Metadata {
        name: &'a str,
        #[serde(borrow, with = "serde_bytes")]
        value: Option<&'a [u8]>,
    },
    List(#[serde(borrow)] list::ListChange<'a>),
    ZSet(#[serde(borrow)] zset::ZSetChange<'a>),
    Hash(#[serde(borrow)] hash::HashChange<'a>),
    Set(#[serde(borrow)] set::SetChange<'a>),
    Stream(#[serde(borrow)] stream::StreamChange<'a>),
    String(#[serde(borrow)] string::StringChange<'a>),
}

impl Effect<'_> {
    pub(crate) fn encode(&self, record: &mut Vec<u8>) {
        postcard::serialize_with_flavor(self, Append(record)).expect("a vector takes any effect");
    }
}

/// A change to one type of value. Applied to a missing key, it starts from an empty value.
pub(crate) trait Change<'a> {
    fn into_effect(self) -> Effect<'a>;

    /// Whether a waiter on the key could go on because of it.
    fn may_wake(&self) -> bool {
        false
    }

    /// Whether it counts as a modification to those who watch the key.
    fn breaks_watches(&self) -> bool {
        true
    }
}

/// Lets postcard append to a borrowed vector, copying slices whole.
struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes {
            // Most are one-byte integers, for which a call to `memcpy` is slow.
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
