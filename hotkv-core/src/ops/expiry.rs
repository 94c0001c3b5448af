//! Giving keys a time to live. Times are on the wall clock, in milliseconds.

use std::time::Duration;

use crate::clock::millis;
use crate::engine::Locked;
use crate::keyspace::{Entry, Key};
use crate::{Access, Result, Store};

/// When a key expires. A `Duration` converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// This long from now.
    After(Duration),
    /// At this Unix time in milliseconds.
    At(i64),
}

impl From<Duration> for Expiry {
    fn from(duration: Duration) -> Self {
        Self::After(duration)
    }
}

impl Expiry {
    pub(crate) fn unix_millis(self, now: i64) -> i64 {
        match self {
            // Rounded up, or a short life would be none at all.
            Self::After(life) => {
                now.saturating_add(millis(life.saturating_add(Duration::from_nanos(999_999))))
            }
            Self::At(at) => at,
        }
    }
}

/// Which keys [`Store::expire_if`] changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExpireIf {
    /// Any.
    #[default]
    Always,
    /// One that has no expiry (`NX`).
    Persistent,
    /// One that has an expiry (`XX`).
    Expiring,
    /// One that would then expire later (`GT`). No expiry counts as the latest.
    Later,
    /// One that would then expire sooner (`LT`).
    Sooner,
    /// One that has an expiry and would then expire sooner (`XX LT`).
    ExpiringSooner,
}

impl ExpireIf {
    fn allows(self, old: Option<i64>, new: i64) -> bool {
        match self {
            Self::Always => true,
            Self::Persistent => old.is_none(),
            Self::Expiring => old.is_some(),
            Self::Later => old.is_some_and(|old| new > old),
            Self::Sooner => old.is_none_or(|old| new < old),
            Self::ExpiringSooner => old.is_some_and(|old| new < old),
        }
    }
}

/// Whether and when a key expires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime<T> {
    /// There is no such key.
    Missing,
    /// The key has no expiry.
    Persistent,
    /// The key expires.
    Expires(T),
}

impl<T> Lifetime<T> {
    fn of(entry: Option<&Entry>, present: impl FnOnce(i64) -> T) -> Self {
        match entry.map(Entry::expiry) {
            None => Self::Missing,
            Some(None) => Self::Persistent,
            Some(Some(at)) => Self::Expires(present(at)),
        }
    }
}

/// A time that has come deletes the key. Returns whether it existed.
pub(crate) fn expire_at(locked: &mut Locked<'_>, key: Key<'_>, at: i64) -> Result<bool> {
    if at <= locked.now() { locked.delete(key) } else { locked.set_expiry(key, Some(at)) }
}

pub(super) fn persist(locked: &mut Locked<'_>, key: Key<'_>) -> Result<bool> {
    Ok(locked.entry(key).and_then(Entry::expiry).is_some() && locked.set_expiry(key, None)?)
}

impl<A: Access> Store<A> {
    /// Makes a key expire, and returns whether it exists. A time that has come deletes it at once.
    ///
    /// This is Redis's `EXPIRE`, `PEXPIRE`, `EXPIREAT` and `PEXPIREAT`.
    pub fn expire(&self, key: impl AsRef<[u8]>, expiry: impl Into<Expiry>) -> Result<bool> {
        self.expire_if(key, expiry, ExpireIf::Always)
    }

    /// Like [`expire`](Self::expire), but does nothing and returns false unless `condition` holds.
    pub fn expire_if(
        &self,
        key: impl AsRef<[u8]>,
        expiry: impl Into<Expiry>,
        condition: ExpireIf,
    ) -> Result<bool> {
        let expiry = expiry.into();
        self.run(key, |locked, key| {
            let at = expiry.unix_millis(locked.now());
            let allowed =
                locked.entry(key).is_some_and(|entry| condition.allows(entry.expiry(), at));
            Ok(allowed && expire_at(locked, key, at)?)
        })
    }

    /// Removes a key's expiry, and returns whether it had one.
    pub fn persist(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.run(key, persist)
    }

    /// How long a key has left.
    pub fn ttl(&self, key: impl AsRef<[u8]>) -> Result<Lifetime<Duration>> {
        self.run(key, |locked, key| {
            let now = locked.now();
            Ok(Lifetime::of(locked.entry(key), |at| Duration::from_millis(at.abs_diff(now))))
        })
    }

    /// The Unix time in milliseconds at which a key expires.
    pub fn pexpiretime(&self, key: impl AsRef<[u8]>) -> Result<Lifetime<i64>> {
        self.run(key, |locked, key| Ok(Lifetime::of(locked.entry(key), |at| at)))
    }

    /// The Unix time in milliseconds, as expiry sees it. It stands still in a transaction.
    pub fn unix_millis(&self) -> Result<i64> {
        self.run_on([], |locked, []| Ok(locked.now()))
    }
}
