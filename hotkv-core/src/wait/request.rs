//! What each kind of wait must tell the machinery that they share.

use std::task::{Poll, Waker};

use bytes::Bytes;

use crate::engine::{Engine, Locked};
use crate::handle::Gathered;
use crate::keyspace::{Key, KeyType, OwnedKey};
use crate::{Error, Result};

pub(crate) type Keys = Gathered<OwnedKey>;

/// An operation that may have to wait. The caller attempts it first, and writers after that.
pub(crate) trait Request: Send + Unpin + 'static {
    type Found: Send + 'static;

    /// Whether it waits through [`Self::poll_journal`].
    const AWAITS_JOURNAL: bool = false;

    /// The keys that it waits on.
    fn keys(&self) -> &[OwnedKey];

    /// A key that it writes to without waiting on it.
    #[inline]
    fn destination(&self) -> Option<&OwnedKey> {
        None
    }

    fn interest(&self) -> Interest;

    /// Whether what it finds would be lost unless [`Self::put_back`] returned it.
    fn takes(&self) -> bool {
        false
    }

    /// Whether time alone can give it something, as [`Self::due`] foretells.
    #[inline]
    fn hangs_on_time(&self) -> bool {
        false
    }

    /// Does the work if it can. `None` means that it must go on waiting, and an error ends the
    /// wait. It may touch only its keys and destination, and must take nothing from a key that
    /// [`Locked::is_promised`].
    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Self::Found>>;

    /// After an attempt that found nothing: the Unix millisecond at which time alone will give
    /// `key` something for it.
    fn due(&self, _locked: &mut Locked<'_>, _key: Key<'_>) -> Option<i64> {
        None
    }

    /// After an attempt that found nothing: whether the journal has got far enough, which ends the
    /// wait as a timeout would. If not, the journal keeps `waker` and has this called again.
    fn poll_journal(&mut self, _engine: &Engine, _waker: &Waker) -> Poll<Result<()>> {
        Poll::Pending
    }

    /// Returns what nobody collected to where it came from.
    fn put_back(&mut self, _locked: &mut Locked<'_>, _found: Self::Found) -> Result<()> {
        Ok(())
    }

    /// The hashes of all the keys that it may touch.
    #[inline]
    fn hashes(&self) -> impl Iterator<Item = u64> + Clone {
        self.keys().iter().chain(self.destination()).map(|key| key.hash)
    }
}

/// Which changes to a key are worth an attempt. Waiters with equal interests share a line.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Interest {
    /// Attempt it only while the key holds this type. With `None`, its deletion counts too.
    pub(crate) key_type: Option<KeyType>,
    pub(crate) lane: Lane,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    /// They compete for the same elements, so if the first finds nothing, neither will the rest.
    Shared,
    /// Likewise, among those that take only what has come due.
    Due,
    /// Likewise, among those with the same name and number.
    Named(Bytes, u64),
    /// Each wants something of its own, so all are attempted.
    Individual,
}

#[inline]
pub(super) fn check_keys(count: usize) -> Result<()> {
    if count == 0 {
        Err(Error::InvalidArgument("numkeys should be greater than 0"))
    } else {
        Ok(())
    }
}

/// The first of `keys` in which `take` finds something: its index, and what was found.
#[inline]
pub(crate) fn first_with_data<'k, T>(
    keys: impl ExactSizeIterator<Item = Key<'k>>,
    mut take: impl FnMut(Key<'k>) -> Result<Option<T>>,
) -> Result<Option<(usize, T)>> {
    check_keys(keys.len())?;
    for (index, key) in keys.enumerate() {
        if let Some(found) = take(key)? {
            return Ok(Some((index, found)));
        }
    }
    Ok(None)
}

/// A type that a [`Wait`](crate::Wait) can give. Only this crate implements it.
#[expect(private_bounds, reason = "the private supertrait seals it")]
pub trait Outcome: Conclude {}

impl<T: Conclude> Outcome for T {}

pub(super) type FoundBy<T> = <<T as Conclude>::Request as Request>::Found;

/// Ties the result of a wait to the request behind it, so that a `Wait` needs no allocation.
pub(crate) trait Conclude: Sized + Send + 'static {
    type Request: Request;

    /// `found` is `None` when the time is up.
    fn conclude(
        found: Option<FoundBy<Self>>,
        request: Option<&Self::Request>,
        engine: &Engine,
    ) -> Self;
}

/// What a wait on keys gives. Its result is an `Option` of this.
pub(crate) trait Found: Sized + Send + 'static {
    type Request: Request;

    /// Finishes what the request has found. No lock is held, so this is the place to allocate.
    fn finish(found: <Self::Request as Request>::Found, request: &Self::Request) -> Self;
}

impl<T: Found> Conclude for Option<T> {
    type Request = T::Request;

    #[inline(always)]
    fn conclude(found: Option<FoundBy<Self>>, request: Option<&T::Request>, _: &Engine) -> Self {
        Some(T::finish(found?, request?))
    }
}
