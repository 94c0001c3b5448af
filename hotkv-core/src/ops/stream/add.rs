//! Adding entries, and the counters and limits that govern it.

use std::ops::RangeInclusive;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::{StreamId, Trim, now};
use crate::effect::stream::StreamChange;
use crate::engine::Changes;
use crate::types::stream::{History, Packed, Packer, Producers, Retention, Stream};
use crate::{Access, Error, Result, Store};

/// The most that the names and values of one entry may take, as in Redis.
const MAX_ENTRY_BYTES: usize = 1 << 30;

/// How a new entry gets its id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewId<'a> {
    /// From the clock, and above every earlier id even if the clock goes back. Redis's `*`.
    #[default]
    Generated,
    /// The next free id in this millisecond. Redis's `ms-*`.
    InMillisecond(u64),
    /// This very id.
    Exactly(StreamId),
    /// Generated, unless the producer has lately added the same message. In that case nothing is
    /// added and the earlier id is the result, which makes it safe to retry. Redis's `IDMP` and
    /// `IDMPAUTO`; [`Store::xcfgset`] says how much a stream remembers.
    Idempotent {
        /// Names the sender. Each has its own tokens.
        producer: &'a [u8],
        /// Names the message. Without one, messages are the same if they have the same pairs, in
        /// any order.
        token: Option<&'a [u8]>,
    },
}

/// The options of [`Store::xadd_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AddOptions<'a> {
    /// How the entry gets its id.
    pub id: NewId<'a>,
    /// Trims the stream after adding.
    pub trim: Option<Trim>,
    /// Adds nothing if the stream does not exist. Redis's `NOMKSTREAM`.
    pub only_if_exists: bool,
}

impl From<Trim> for AddOptions<'_> {
    fn from(trim: Trim) -> Self {
        Self { trim: Some(trim), ..Self::default() }
    }
}

impl<'a> From<NewId<'a>> for AddOptions<'a> {
    fn from(id: NewId<'a>) -> Self {
        Self { id, ..Self::default() }
    }
}

impl From<StreamId> for AddOptions<'_> {
    fn from(id: StreamId) -> Self {
        NewId::Exactly(id).into()
    }
}

/// How much a stream remembers of [idempotent](NewId::Idempotent) additions. `None` leaves a limit
/// as it is. Both start at 100.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdempotenceLimits {
    /// For how long a token is remembered: 1 to 86,400. Redis's `IDMP-DURATION`.
    pub seconds: Option<u32>,
    /// How many of each producer's latest tokens are remembered: 1 to 10,000. Redis's
    /// `IDMP-MAXSIZE`.
    pub tokens_per_producer: Option<u32>,
}

impl IdempotenceLimits {
    /// Checks that the limits are in their ranges.
    pub fn validate(self) -> Result<()> {
        let check = |limit: Option<u32>, range: RangeInclusive<u32>, message| match limit {
            Some(limit) if !range.contains(&limit) => Err(Error::InvalidArgument(message)),
            _ => Ok(()),
        };
        check(self.seconds, 1..=86_400, "IDMP-DURATION must be between 1 and 86400 seconds")?;
        let tokens = self.tokens_per_producer;
        check(tokens, 1..=10_000, "IDMP-MAXSIZE must be between 1 and 10000 entries")
    }
}

impl<A: Access> Store<A> {
    /// Appends an entry to a stream, which is created if need be, and returns its id.
    ///
    /// ```
    /// # let db = hotkv_core::Db::in_memory();
    /// let id = db.xadd("jobs", [("task", "resize"), ("image", "881")])?;
    /// let entries = db.xrange("jobs", .., None)?;
    /// assert_eq!((entries[0].id, entries[0].fields.get("task")), (id, Some(&b"resize"[..])));
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] without any field, or with more than 1 GiB of them.
    pub fn xadd(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<StreamId> {
        self.xadd_with(key, fields, AddOptions::default())?.ok_or(Error::NoSuchKey)
    }

    /// Like [`xadd`](Self::xadd), with options. Returns `None` only if the options ask for an
    /// existing stream and there is none.
    ///
    /// ```
    /// use hotkv_core::stream::Trim;
    ///
    /// # let db = hotkv_core::Db::in_memory();
    /// db.xadd_with("events", [("kind", "login")], Trim::max_len(10_000).approximately())?;
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::StreamIdTooSmall`] unless the id is above all that the stream has ever had.
    pub fn xadd_with<'o>(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        options: impl Into<AddOptions<'o>>,
    ) -> Result<Option<StreamId>> {
        let mut packer = Packer::default();
        for (name, value) in fields {
            packer.push(name.as_ref(), value.as_ref());
        }
        self.add_packed(key.as_ref(), packer.packed(), &options.into())
    }

    fn add_packed(
        &self,
        key: &[u8],
        fields: Packed<'_>,
        options: &AddOptions<'_>,
    ) -> Result<Option<StreamId>> {
        let refuse = |message| Err(Error::InvalidArgument(message));
        match fields.len() {
            0 => return refuse("an entry needs at least one field"),
            1..=MAX_ENTRY_BYTES => {}
            _ => return refuse("Elements are too large to be stored"),
        }
        let digest;
        let once = match options.id {
            NewId::Exactly(StreamId::MIN) => {
                return refuse("The ID specified in XADD must be greater than 0-0");
            }
            NewId::Idempotent { producer, token: Some(token) } => Some((producer, token)),
            NewId::Idempotent { producer, token: None } => {
                digest = content_digest(fields);
                Some((producer, &digest[..]))
            }
            _ => None,
        };
        let add = |stream: &mut Stream, changes: &mut Changes<'_, '_>| {
            add(stream, changes, fields, options, once)
        };
        self.run(key, |locked, key| match options.only_if_exists {
            true => locked.edit(key, add),
            false => locked.edit_or_create(key, add).map(Some),
        })
    }

    /// Overwrites the last id of a stream and, where given, the number of entries ever added and
    /// the greatest deleted id.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`], or [`Error::InvalidArgument`] if the values contradict each other or
    /// the stream's entries.
    pub fn xsetid(
        &self,
        key: impl AsRef<[u8]>,
        last_id: StreamId,
        entries_added: Option<u64>,
        max_deleted_id: Option<StreamId>,
    ) -> Result<()> {
        let require =
            |holds, message| if holds { Ok(()) } else { Err(Error::InvalidArgument(message)) };
        require(
            max_deleted_id <= Some(last_id),
            "The ID specified in XSETID is smaller than the provided max_deleted_entry_id",
        )?;
        let done = self.edit_stream(key.as_ref(), |stream, changes| {
            let (entries, old) = (stream.entries(), stream.entries().history);
            require(
                old.max_deleted_id <= last_id,
                "The ID specified in XSETID is smaller than current max_deleted_entry_id",
            )?;
            require(
                entries.top_id() <= Some(last_id),
                "The ID specified in XSETID is smaller than the target stream top item",
            )?;
            require(
                entries_added.is_none_or(|added| added >= entries.len() as u64),
                "The entries_added specified in XSETID is smaller than the target stream length",
            )?;
            let max_deleted_id = max_deleted_id.filter(|id| *id != StreamId::MIN);
            let history = History {
                last_id,
                entries_added: entries_added.unwrap_or(old.entries_added),
                max_deleted_id: max_deleted_id.unwrap_or(old.max_deleted_id),
            };
            stream.set_history(history);
            changes.record(StreamChange::History(history));
            Ok(())
        });
        done?.ok_or(Error::NoSuchKey)
    }

    /// Sets how much a stream remembers of idempotent additions. If that changes a limit, the
    /// stream forgets all the tokens it has.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`], or [`Error::InvalidArgument`] for a limit out of its range.
    pub fn xcfgset(&self, key: impl AsRef<[u8]>, limits: IdempotenceLimits) -> Result<()> {
        limits.validate()?;
        let done = self.edit_stream(key.as_ref(), |stream, changes| {
            let old = stream.producers().retention();
            let retention = Retention {
                seconds: limits.seconds.unwrap_or(old.seconds),
                tokens_per_producer: limits.tokens_per_producer.unwrap_or(old.tokens_per_producer),
            };
            if retention != old {
                let forgotten =
                    std::mem::replace(stream.producers_mut(), Producers::with_retention(retention));
                let footprint = forgotten.footprint();
                changes.discard(forgotten, footprint);
                changes.record(StreamChange::Retention(retention));
            }
            Ok(())
        });
        done?.ok_or(Error::NoSuchKey)
    }
}

/// `once` is the producer and token of an idempotent addition.
fn add(
    stream: &mut Stream,
    changes: &mut Changes<'_, '_>,
    fields: Packed<'_>,
    options: &AddOptions<'_>,
    once: Option<(&[u8], &[u8])>,
) -> Result<StreamId> {
    if !stream.producers().is_empty() {
        stream.producers_mut().sweep(now(changes.now()));
    }
    if let Some((producer, token)) = once
        && let Some(earlier) = stream.producers().recall(producer, token, now(changes.now()))
    {
        return Ok(earlier);
    }
    let id = choose_id(options.id, stream.entries().history.last_id, || now(changes.now()))?;
    stream.entries_mut().append(id, fields);
    changes.record(StreamChange::Add(id, fields));
    if let Some((producer, token)) = once {
        stream.producers_mut().remember(producer, token, id);
        let now = now(changes.now());
        changes.record(StreamChange::Token { producer, token, id, now });
    }
    if let Some(trim) = &options.trim {
        trim.apply(stream, changes);
    }
    Ok(id)
}

fn choose_id(wanted: NewId<'_>, last: StreamId, now: impl FnOnce() -> u64) -> Result<StreamId> {
    let next = last.successor().ok_or(Error::InvalidArgument(
        "The stream has exhausted the last possible ID, unable to add more items",
    ))?;
    match wanted {
        NewId::Generated | NewId::Idempotent { .. } => Ok(next.max(StreamId::new(now(), 0))),
        NewId::InMillisecond(ms) if ms >= next.ms => Ok(next.max(StreamId::new(ms, 0))),
        NewId::Exactly(id) if id >= next => Ok(id),
        _ => Err(Error::StreamIdTooSmall),
    }
}

/// Stands for an entry's pairs in any order. It is logged, so it must never change.
fn content_digest(fields: Packed<'_>) -> [u8; 16] {
    let digests = fields.pairs().map(|(name, value)| xxh3_128_with_seed(value, xxh3_64(name)));
    digests.fold(0, u128::wrapping_add).to_le_bytes()
}
