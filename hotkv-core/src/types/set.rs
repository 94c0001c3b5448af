//! The set: a sorted array while it holds a few integers, packed while it holds a few strings, and
//! a hash table beyond that.

use std::hash::{Hash, Hasher};
use std::iter;
use std::ops::{Deref, Range};

use bytes::Bytes;
use triomphe::Arc;

use super::compact::{Compact, Inline, copy_out};
use super::dictionary::{BATCH, Batch, Dictionary};
use super::packed::Packed;
use crate::number::parse_i64;

/// The most integers that are kept as a sorted array.
const MAX_INTEGERS: usize = 512;

/// A set. Clones share their memory until one of them writes.
#[derive(Clone)]
pub(crate) struct Set(Repr);

#[derive(Clone)]
enum Repr {
    /// In ascending order. Only the canonical text of an integer counts as one.
    Integers(Arc<[i64]>),
    Packed(Packed),
    Indexed(Arc<Dictionary<()>>),
}

const _: () = assert!(size_of::<Set>() <= 24);

/// The text of a member, or of a hash's field or value.
#[derive(Clone, Copy)]
pub(crate) enum Member<'a> {
    Stored(&'a [u8]),
    Shared(&'a Compact),
    Integer(Inline),
}

impl Member<'_> {
    pub(crate) fn to_bytes(self) -> Bytes {
        match self {
            Self::Shared(text) => text.to_bytes(),
            _ => copy_out(&self),
        }
    }

    /// The text for storing. A long one that is stored already is shared and not copied.
    #[inline]
    pub(crate) fn to_compact(self) -> Compact {
        match self {
            Self::Shared(text) => text.clone(),
            _ => Compact::from(&*self),
        }
    }
}

impl PartialEq for Member<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Member<'_> {}

impl Hash for Member<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl Deref for Member<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Stored(text) => text,
            Self::Shared(text) => text,
            Self::Integer(text) => text,
        }
    }
}

impl AsRef<[u8]> for Member<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<i64> for Member<'_> {
    fn from(integer: i64) -> Self {
        let text = Inline::new(itoa::Buffer::new().format(integer).as_bytes());
        Self::Integer(text.expect("an integer has at most 20 characters"))
    }
}

impl Default for Set {
    fn default() -> Self {
        Self(Repr::Packed(Packed::default()))
    }
}

impl Set {
    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Repr::Integers(integers) => integers.len(),
            Repr::Packed(packed) => packed.len(),
            Repr::Indexed(dictionary) => dictionary.table().len(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The heap bytes held.
    pub(crate) fn footprint(&self) -> usize {
        match &self.0 {
            Repr::Integers(integers) => size_of::<usize>() + size_of_val(&**integers),
            Repr::Packed(packed) => packed.footprint(),
            Repr::Indexed(dictionary) => dictionary.footprint(),
        }
    }

    pub(crate) fn contains(&self, member: &[u8]) -> bool {
        match &self.0 {
            Repr::Integers(integers) => position_of(integers, member).is_some(),
            Repr::Packed(packed) => packed.find::<1>(member).is_some(),
            Repr::Indexed(dictionary) => dictionary.get(member).is_some(),
        }
    }

    /// The members that are present in all of `others`, or those that are present in none.
    pub(crate) fn sift<'a>(
        &'a self,
        others: Vec<&'a Self>,
        keeps_present: bool,
    ) -> impl Iterator<Item = Member<'a>> {
        let (mut members, mut positions) = (self.iter(), 0..self.len());
        let mut sifted = Batch::new().into_iter();
        iter::from_fn(move || {
            let Repr::Indexed(dictionary) = &self.0 else {
                return members
                    .find(|it| others.iter().all(|set| set.contains(it) == keeps_present));
            };
            while sifted.len() == 0 && !positions.is_empty() {
                let mut batch =
                    positions.by_ref().take(BATCH).map(|at| &dictionary[at].0).collect();
                others.iter().for_each(|set| set.sift_batch(&mut batch, keeps_present));
                sifted = batch.into_iter();
            }
            sifted.next().map(Member::Shared)
        })
    }

    fn sift_batch(&self, batch: &mut Batch<'_>, keeps_present: bool) {
        match &self.0 {
            Repr::Indexed(dictionary) => dictionary.sift(batch, keeps_present),
            _ => batch.retain(|member| self.contains(member) == keeps_present),
        }
    }

    /// Returns whether `member` is new.
    pub(crate) fn insert(&mut self, member: &[u8]) -> bool {
        self.adopt(Member::Stored(member))
    }

    /// Like `insert`, but shares a long member with the set that it comes from.
    pub(crate) fn adopt(&mut self, new: Member<'_>) -> bool {
        let member = &*new;
        match &mut self.0 {
            Repr::Indexed(dictionary) => return Arc::make_mut(dictionary).insert(new, ()),
            Repr::Integers(integers) => {
                if let Some(integer) = parse_i64(member) {
                    let Err(at) = integers.binary_search(&integer) else { return false };
                    if integers.len() < MAX_INTEGERS {
                        *integers = [&integers[..at], &[integer], &integers[at..]].concat().into();
                        return true;
                    }
                }
            }
            Repr::Packed(packed) => {
                if packed.len() == 0
                    && let Some(integer) = parse_i64(member)
                {
                    self.0 = Repr::Integers(Arc::from(&[integer][..]));
                    return true;
                }
                if packed.find::<1>(member).is_some() {
                    return false;
                }
                if packed.push(&[member]) {
                    return true;
                }
            }
        }
        self.0 = self.widened(new);
        true
    }

    /// The smallest form that takes the members and `new`, which the present form does not.
    fn widened(&self, new: Member<'_>) -> Repr {
        let members = || self.iter().chain([new]);
        let mut packed = Packed::default();
        if matches!(self.0, Repr::Integers(_)) && members().all(|member| packed.push(&[&member])) {
            Repr::Packed(packed)
        } else {
            Repr::Indexed(Arc::new(members().map(|member| (member, ())).collect()))
        }
    }

    /// Returns whether `member` was there.
    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Repr::Integers(integers) => position_of(integers, member)
                .map(|at| *integers = [&integers[..at], &integers[at + 1..]].concat().into())
                .is_some(),
            Repr::Packed(packed) => {
                packed.find::<1>(member).map(|(span, _)| span).map(|at| packed.remove(at)).is_some()
            }
            Repr::Indexed(dictionary) => Arc::make_mut(dictionary).remove(member),
        }
    }

    /// The members in order of position.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        self.range(0..self.len())
    }

    /// The members at `positions`, which are below the length.
    pub(crate) fn range(&self, mut positions: Range<usize>) -> impl Iterator<Item = Member<'_>> {
        let mut strings = match &self.0 {
            Repr::Packed(packed) => packed.iter(),
            _ => Default::default(),
        }
        .skip(positions.start);
        iter::from_fn(move || {
            let position = positions.next()?;
            match &self.0 {
                Repr::Integers(integers) => Some(integers[position].into()),
                Repr::Packed(_) => strings.next().map(Member::Stored),
                Repr::Indexed(dictionary) => Some(Member::Shared(&dictionary[position].0)),
            }
        })
    }

    /// One step of a scan: positions to visit and the next cursor. A small set takes one step.
    pub(crate) fn scan(&self, cursor: u64, count: usize) -> (Range<usize>, u64) {
        match &self.0 {
            Repr::Indexed(dictionary) => dictionary.table().scan(cursor, count),
            _ => (0..self.len(), 0),
        }
    }
}

impl<'a> FromIterator<Member<'a>> for Set {
    fn from_iter<I: IntoIterator<Item = Member<'a>>>(members: I) -> Self {
        let mut set = Self::default();
        for member in members {
            set.adopt(member);
        }
        set
    }
}

fn position_of(integers: &[i64], member: &[u8]) -> Option<usize> {
    integers.binary_search(&parse_i64(member)?).ok()
}

#[cfg(test)]
mod tests;
