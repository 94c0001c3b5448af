//! Adding to, reading and editing lists.

use bytes::Bytes;

use super::index;
use crate::effect::list::ListChange;
use crate::engine::Changes;
use crate::handle::Gathered;
use crate::types::list::List;
use crate::{Access, End, Error, Result, Store};

/// The side of the pivot on which [`Store::linsert`] inserts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Nearer the head.
    Before,
    /// Nearer the tail.
    After,
}

/// Which matches [`Store::lpos`] reports. The default is the first from the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListSearch {
    /// The end to search from.
    pub from: End,
    /// How many matches to pass over.
    pub skip: usize,
    /// How many matches to report at most.
    pub count: usize,
    /// How many elements to compare at most.
    pub max_len: usize,
}

impl Default for ListSearch {
    fn default() -> Self {
        Self { from: End::Left, skip: 0, count: 1, max_len: usize::MAX }
    }
}

#[inline]
pub(super) fn push(list: &mut List, changes: &mut Changes<'_, '_>, end: End, value: &[u8]) {
    list.push(end, value);
    changes.record(ListChange::Push(end, value));
}

impl<A: Access> Store<A> {
    /// Adds values to the head of a list, one after another, and returns its length. The length
    /// is from before any waiter is served.
    #[inline]
    pub fn lpush(
        &self,
        key: impl AsRef<[u8]>,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.push_all(key, End::Left, values, true)
    }

    /// Adds values to the tail of a list, and returns its length. The length is from before any
    /// waiter is served.
    #[inline]
    pub fn rpush(
        &self,
        key: impl AsRef<[u8]>,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.push_all(key, End::Right, values, true)
    }

    /// Like [`lpush`](Self::lpush), but does nothing and returns 0 if there is no list.
    pub fn lpushx(
        &self,
        key: impl AsRef<[u8]>,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.push_all(key, End::Left, values, false)
    }

    /// Like [`rpush`](Self::rpush), but does nothing and returns 0 if there is no list.
    pub fn rpushx(
        &self,
        key: impl AsRef<[u8]>,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.push_all(key, End::Right, values, false)
    }

    #[inline]
    fn push_all(
        &self,
        key: impl AsRef<[u8]>,
        end: End,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
        create: bool,
    ) -> Result<usize> {
        let values = Gathered::from_iter(values);
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |list: &mut List, changes| {
                if create || !list.is_empty() {
                    values.iter().for_each(|value| push(list, changes, end, value.as_ref()));
                }
                Ok(list.len())
            })
        })
    }

    /// The length of a list.
    pub fn llen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        self.run(key, |locked, key| Ok(locked.read(key)?.map_or(0, List::len)))
    }

    /// The element at an index. A negative index counts from the tail: -1 is the last.
    pub fn lindex(&self, key: impl AsRef<[u8]>, index: i64) -> Result<Option<Bytes>> {
        self.run(key, |locked, key| {
            Ok(locked.read::<List>(key)?.and_then(|list| {
                let position = index::position(index, list.len())?;
                list.range(position..position + 1).pop()
            }))
        })
    }

    /// The elements from index `start` to `stop`, both included. `0, -1` is all of them.
    pub fn lrange(&self, key: impl AsRef<[u8]>, start: i64, stop: i64) -> Result<Vec<Bytes>> {
        self.run(key, |locked, key| {
            let range = |list: &List| list.range(index::span(start, stop, list.len()));
            Ok(locked.read(key)?.map(range).unwrap_or_default())
        })
    }

    /// The indexes, counted from the head, of elements that equal `value`.
    pub fn lpos(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        search: ListSearch,
    ) -> Result<Vec<usize>> {
        fn matches<'a>(
            elements: impl Iterator<Item = (usize, &'a [u8])>,
            value: &[u8],
            search: ListSearch,
        ) -> Vec<usize> {
            let equal = elements.take(search.max_len).filter(|(_, element)| *element == value);
            equal.skip(search.skip).take(search.count).map(|(position, _)| position).collect()
        }

        let value = value.as_ref();
        self.run(key, |locked, key| {
            let Some(list) = locked.read::<List>(key)? else { return Ok(Vec::new()) };
            Ok(match search.from {
                End::Left => matches(list.iter().enumerate(), value, search),
                End::Right => matches((0..list.len()).rev().zip(list.iter().rev()), value, search),
            })
        })
    }

    /// Replaces the element at an index.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] or [`Error::IndexOutOfRange`].
    pub fn lset(&self, key: impl AsRef<[u8]>, index: i64, value: impl AsRef<[u8]>) -> Result<()> {
        let value = value.as_ref();
        self.run(key, |locked, key| {
            let set = locked.edit(key, |list: &mut List, changes| {
                let position = index::position(index, list.len()).ok_or(Error::IndexOutOfRange)?;
                list.set(position, value);
                changes.record(ListChange::Set(position, value));
                Ok(())
            });
            set?.ok_or(Error::NoSuchKey)
        })
    }

    /// Inserts a value beside the first element that equals `pivot`, and returns the length of the
    /// list: `Some(0)` if there is no list, and `None` if it has no such element.
    pub fn linsert(
        &self,
        key: impl AsRef<[u8]>,
        side: Side,
        pivot: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Result<Option<usize>> {
        let (pivot, value) = (pivot.as_ref(), value.as_ref());
        self.run(key, |locked, key| {
            let inserted = locked.edit(key, |list: &mut List, changes| {
                let found = list.iter().position(|element| element == pivot);
                Ok(found.map(|found| {
                    let position = found + usize::from(side == Side::After);
                    list.insert(position, value);
                    changes.record(ListChange::Insert(position, value));
                    list.len()
                }))
            });
            Ok(inserted?.unwrap_or(Some(0)))
        })
    }

    /// Removes elements that equal `value`, and returns how many: the first `count` from the head,
    /// the first `-count` from the tail, or all of them if `count` is 0.
    pub fn lrem(
        &self,
        key: impl AsRef<[u8]>,
        count: i64,
        value: impl AsRef<[u8]>,
    ) -> Result<usize> {
        let value = value.as_ref();
        let from = if count < 0 { End::Right } else { End::Left };
        let limit = usize::try_from(count.unsigned_abs()).ok().filter(|limit| *limit > 0);
        self.run(key, |locked, key| {
            let removed = locked.edit(key, |list: &mut List, changes| {
                let count = list.remove_matching(from, value, limit.unwrap_or(usize::MAX));
                if count > 0 {
                    changes.record(ListChange::Remove { from, count, value });
                }
                Ok(count)
            });
            Ok(removed?.unwrap_or(0))
        })
    }

    /// Keeps only the elements from index `start` to `stop`, both included.
    pub fn ltrim(&self, key: impl AsRef<[u8]>, start: i64, stop: i64) -> Result<()> {
        self.run(key, |locked, key| {
            let trimmed = locked.edit(key, |list: &mut List, changes| {
                // As in Redis, even if it keeps everything.
                changes.break_watches();
                let kept = index::span(start, stop, list.len());
                for (end, count) in [(End::Right, list.len() - kept.end), (End::Left, kept.start)] {
                    if count > 0 {
                        if let Some((garbage, footprint)) = list.cut(end, count) {
                            changes.discard(garbage, footprint);
                        }
                        changes.record(ListChange::Pop(end, count));
                    }
                }
                Ok(())
            });
            trimmed.map(drop)
        })
    }
}
