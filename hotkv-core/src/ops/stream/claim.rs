//! Taking over entries that other consumers have left pending.

use std::ops::Bound::Included;
use std::time::{Duration, SystemTime};

use super::visit::{Visit, visit};
use super::{Entry, StreamId, collect_ids, whole_millis};
use crate::types::stream::{Delivery, MAX_DELIVERIES, Stored};
use crate::{Access, Error, Result, Store};

/// How many pending entries `xautoclaim` looks at for each that it may return.
const LOOKS_PER_CLAIM: usize = 10;

/// The time of delivery that a claim records. One in the future, or before 1970, counts as now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeliveryTime {
    /// This long before the claim. Redis's `IDLE`.
    Ago(Duration),
    /// This time. Redis's `TIME`.
    At(SystemTime),
}

/// The options of [`Store::xclaim`]. A `Duration` converts to them as `min_idle`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClaimOptions {
    /// Leaves an entry with its consumer if it was delivered more recently than this.
    pub min_idle: Duration,
    /// Records another time of delivery than now.
    pub delivered: Option<DeliveryTime>,
    /// Sets the count of deliveries. Redis's `RETRYCOUNT`.
    pub deliveries: Option<u64>,
    /// Also claims entries of the stream that are not pending.
    pub force: bool,
    /// Moves the group on to this id, if it is not there yet.
    pub last_id: Option<StreamId>,
}

impl From<Duration> for ClaimOptions {
    fn from(min_idle: Duration) -> Self {
        Self { min_idle, ..Self::default() }
    }
}

/// The result of [`Store::xautoclaim`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claimed<T> {
    /// Where the next call should start, or `None` if this one reached the end.
    pub next: Option<StreamId>,
    /// What was claimed.
    pub entries: Vec<T>,
    /// The pending entries that had left the stream. They are no longer pending.
    pub deleted: Vec<StreamId>,
}

/// What a claim returns for an entry. Only getting its content counts as a delivery.
trait Prize {
    fn new(entry: (StreamId, Stored<'_>)) -> Self;
    fn count_after(delivery: &Delivery) -> u64;
}

impl Prize for Entry {
    fn new(entry: (StreamId, Stored<'_>)) -> Self {
        Self::new(entry)
    }

    fn count_after(delivery: &Delivery) -> u64 {
        delivery.next_count()
    }
}

impl Prize for StreamId {
    fn new((id, _): (StreamId, Stored<'_>)) -> Self {
        id
    }

    fn count_after(delivery: &Delivery) -> u64 {
        delivery.count
    }
}

impl<A: Access> Store<A> {
    /// Hands pending entries to `consumer`, and returns those it got. Any that have left the stream
    /// stop being pending.
    ///
    /// # Errors
    ///
    /// [`Error::NoGroup`].
    pub fn xclaim(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
        options: impl Into<ClaimOptions>,
    ) -> Result<Vec<Entry>> {
        let (ids, options) = (collect_ids(ids), options.into());
        self.claim_with(key, group, consumer, |visit| claim(visit, &ids, &options))
    }

    /// Like [`xclaim`](Self::xclaim), but returns only ids and does not count a delivery.
    pub fn xclaim_justid(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
        options: impl Into<ClaimOptions>,
    ) -> Result<Vec<StreamId>> {
        let (ids, options) = (collect_ids(ids), options.into());
        self.claim_with(key, group, consumer, |visit| claim(visit, &ids, &options))
    }

    /// Hands `consumer` up to `count` of the pending entries from `start` on that have been idle
    /// for `min_idle`. It looks at no more than ten times `count`, so call it again from
    /// [`Claimed::next`].
    ///
    /// # Errors
    ///
    /// [`Error::NoGroup`], or [`Error::InvalidArgument`] if `count` is zero.
    pub fn xautoclaim(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        min_idle: Duration,
        start: StreamId,
        count: usize,
    ) -> Result<Claimed<Entry>> {
        check_count(count)?;
        self.claim_with(key, group, consumer, |visit| sweep(visit, min_idle, start, count))
    }

    /// Like [`xautoclaim`](Self::xautoclaim), but returns only ids and does not count a delivery.
    pub fn xautoclaim_justid(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        min_idle: Duration,
        start: StreamId,
        count: usize,
    ) -> Result<Claimed<StreamId>> {
        check_count(count)?;
        self.claim_with(key, group, consumer, |visit| sweep(visit, min_idle, start, count))
    }

    fn claim_with<R>(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        claim: impl FnOnce(&mut Visit<'_>) -> R,
    ) -> Result<R> {
        let (group, consumer) = (group.as_ref(), consumer.as_ref());
        self.edit_group(key.as_ref(), group, |stream, changes| {
            visit(stream, changes, group, consumer, claim)
        })
    }
}

fn check_count(count: usize) -> Result<()> {
    if count == 0 { Err(Error::InvalidArgument("COUNT must be > 0")) } else { Ok(()) }
}

fn claim<P: Prize>(visit: &mut Visit<'_>, ids: &[StreamId], options: &ClaimOptions) -> Vec<P> {
    let (now, min_idle) = (visit.now, whole_millis(options.min_idle));
    let time = options.delivered.and_then(|time| match time {
        DeliveryTime::Ago(idle) => now.checked_sub(whole_millis(idle)),
        DeliveryTime::At(time) => {
            time.duration_since(SystemTime::UNIX_EPOCH).ok().map(whole_millis)
        }
    });
    let time = time.map_or(now, |time| time.min(now));
    let last_delivered = &mut visit.group.progress.last_delivered;
    *last_delivered = options.last_id.unwrap_or_default().max(*last_delivered);

    let mut claimed = Vec::new();
    for &id in ids {
        let Some(fields) = visit.entries.get(id) else {
            visit.drop_orphan(id);
            continue;
        };
        let delivery = match visit.group.pending().get(id) {
            Some((_, delivery)) if delivery.has_idled(min_idle, now) => delivery,
            None if options.force => Delivery { id, stamp: Default::default(), count: 1 },
            _ => continue,
        };
        let count = options.deliveries.unwrap_or(P::count_after(&delivery));
        visit.deliver(id, time, count.min(MAX_DELIVERIES));
        claimed.push(P::new((id, fields)));
    }
    claimed
}

fn sweep<P: Prize>(
    visit: &mut Visit<'_>,
    min_idle: Duration,
    start: StreamId,
    count: usize,
) -> Claimed<P> {
    let (now, min_idle) = (visit.now, whole_millis(min_idle));
    let (mut entries, mut deleted, mut due) = (Vec::new(), Vec::new(), Vec::new());
    let mut pending = visit.group.pending().iter_from(Included(&start)).map(|found| found.1);
    for delivery in pending.by_ref().take(count.saturating_mul(LOOKS_PER_CLAIM)) {
        match visit.entries.get(delivery.id) {
            None => deleted.push(delivery.id),
            Some(fields) if delivery.has_idled(min_idle, now) => {
                entries.push(P::new((delivery.id, fields)));
                due.push(delivery);
            }
            Some(_) => {}
        }
        if entries.len() + deleted.len() == count {
            break;
        }
    }
    let next = pending.next().map(|delivery| delivery.id);
    drop(pending);
    deleted.iter().for_each(|id| visit.drop_orphan(*id));
    due.iter().for_each(|delivery| visit.deliver(delivery.id, now, P::count_after(delivery)));
    Claimed { next, entries, deleted }
}
