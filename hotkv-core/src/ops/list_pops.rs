//! Taking elements from the ends of lists. The waiting forms run the same code.

use bytes::Bytes;

use super::check_count;
use super::list::push;
use crate::effect::list::ListChange;
use crate::engine::{Changes, Locked};
use crate::keyspace::Key;
use crate::types::list::{Element, List};
use crate::wait::first_with_data;
use crate::{Access, End, Result, Store};

const NEVER_EMPTY: &str = "a key never holds an empty list";

/// An element, and the list that it was taken from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Popped {
    /// The key of the list.
    pub key: Bytes,
    /// The element.
    pub value: Bytes,
}

/// One or more elements, and the list that they were taken from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoppedMany {
    /// The key of the list.
    pub key: Bytes,
    /// The elements, in the order in which they were taken.
    pub values: Vec<Bytes>,
}

#[inline(always)]
pub(super) fn pop(list: &mut List, changes: &mut Changes<'_, '_>, end: End) -> Element {
    changes.record(ListChange::Pop(end, 1));
    list.pop(end).expect(NEVER_EMPTY)
}

pub(super) fn pop_many(
    list: &mut List,
    changes: &mut Changes<'_, '_>,
    end: End,
    count: usize,
) -> Vec<Bytes> {
    let count = count.min(list.len());
    if count > 0 {
        changes.record(ListChange::Pop(end, count));
    }
    let mut values = Vec::with_capacity(count);
    values.extend(std::iter::from_fn(|| list.pop(end)).take(count).map(Bytes::from));
    values
}

pub(super) fn move_one(
    locked: &mut Locked<'_>,
    (source, from): (Key<'_>, End),
    (destination, to): (Key<'_>, End),
) -> Result<Option<Bytes>> {
    if source == destination {
        // In one edit, so that a list of one element is not deleted and does not lose its expiry.
        return locked.edit(source, |list: &mut List, changes| {
            let value = list.pop(from).expect(NEVER_EMPTY);
            push(list, changes, to, &value);
            // Recorded after the push, or a replay would delete that list in between.
            changes.record(ListChange::Pop(from, 1));
            Ok(value.into())
        });
    }
    if let Err(error) = locked.read::<List>(destination) {
        return locked.read::<List>(source)?.map_or(Ok(None), |_| Err(error));
    }
    let Some(value) = locked.edit(source, |list, changes| Ok(pop(list, changes, from)))? else {
        return Ok(None);
    };
    locked.edit_or_create(destination, |list, changes| {
        push(list, changes, to, &value);
        Ok(())
    })?;
    Ok(Some(value.into()))
}

impl<A: Access> Store<A> {
    /// Takes the element at the head of a list.
    #[inline]
    pub fn lpop(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.pop_one(key, End::Left)
    }

    /// Takes the element at the tail of a list.
    #[inline]
    pub fn rpop(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.pop_one(key, End::Right)
    }

    /// Takes up to `count` elements from the head of a list. `None` means that there is no list.
    pub fn lpop_count(&self, key: impl AsRef<[u8]>, count: usize) -> Result<Option<Vec<Bytes>>> {
        self.pop_count(key, End::Left, count)
    }

    /// Takes up to `count` elements from the tail of a list. `None` means that there is no list.
    pub fn rpop_count(&self, key: impl AsRef<[u8]>, count: usize) -> Result<Option<Vec<Bytes>>> {
        self.pop_count(key, End::Right, count)
    }

    #[inline]
    fn pop_one(&self, key: impl AsRef<[u8]>, end: End) -> Result<Option<Bytes>> {
        let element = self
            .run(key, |locked, key| locked.edit(key, |list, changes| Ok(pop(list, changes, end))));
        Ok(element?.map(Bytes::from))
    }

    fn pop_count(
        &self,
        key: impl AsRef<[u8]>,
        end: End,
        count: usize,
    ) -> Result<Option<Vec<Bytes>>> {
        self.run(key, |locked, key| {
            locked.edit(key, |list, changes| Ok(pop_many(list, changes, end, count)))
        })
    }

    /// Takes up to `count` elements from the first of `keys` that has any.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there are no keys or `count`
    /// is 0.
    pub fn lmpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
    ) -> Result<Option<PoppedMany>> {
        check_count(count)?;
        self.run_many(keys, |locked, keys| {
            let popped = first_with_data(keys.iter().copied(), |key| {
                locked.edit(key, |list, changes| Ok(pop_many(list, changes, end, count)))
            })?;
            Ok(popped.map(|(index, values)| PoppedMany {
                key: Bytes::copy_from_slice(keys[index].bytes),
                values,
            }))
        })
    }

    /// Moves one element from an end of `source` to an end of `destination`, and returns it.
    pub fn lmove(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
    ) -> Result<Option<Bytes>> {
        self.run_on([source.as_ref(), destination.as_ref()], |locked, [source, destination]| {
            move_one(locked, (source, from), (destination, to))
        })
    }

    /// [`lmove`](Self::lmove) from the tail of `source` to the head of `destination`.
    pub fn rpoplpush(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
    ) -> Result<Option<Bytes>> {
        self.lmove(source, destination, End::Right, End::Left)
    }
}
