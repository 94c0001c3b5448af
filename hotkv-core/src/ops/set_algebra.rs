//! Intersections, unions and differences of sets.

use ahash::RandomState;
use bytes::Bytes;
use hashbrown::HashSet;

use crate::engine::Locked;
use crate::keyspace::{Key, Value};
use crate::types::set::{Member, Set};
use crate::{Access, Error, Result, Store};

const NO_KEYS: Error = Error::InvalidArgument("numkeys should be greater than 0");

/// Gives the distinct members that result from combining a first set with others.
type Combine = for<'a> fn(&'a Set, &[&'a Set]) -> Vec<Member<'a>>;

fn common<'a>(first: &'a Set, others: &[&'a Set]) -> impl Iterator<Item = Member<'a>> + use<'a> {
    let mut sets = [&[first], others].concat();
    // The smallest set has the fewest candidates, and the next smallest rule out the most.
    sets.sort_by_key(|set| set.len());
    sets.remove(0).sift(sets, true)
}

fn intersection<'a>(first: &'a Set, others: &[&'a Set]) -> Vec<Member<'a>> {
    common(first, others).collect()
}

fn union<'a>(first: &'a Set, others: &[&'a Set]) -> Vec<Member<'a>> {
    let mut seen = HashSet::with_capacity_and_hasher(first.len(), RandomState::new());
    let members = first.iter().chain(others.iter().flat_map(|set| set.iter()));
    members.filter(|member| seen.insert(*member)).collect()
}

fn difference<'a>(first: &'a Set, others: &[&'a Set]) -> Vec<Member<'a>> {
    // Either ask every other set about each member, or go through the others once.
    let lookups = first.len().saturating_mul(others.len());
    if lookups <= first.len() + others.iter().map(|set| 2 * set.len()).sum::<usize>() {
        return first.sift(others.to_vec(), false).collect();
    }
    let excluded: HashSet<_, RandomState> = others.iter().flat_map(|set| set.iter()).collect();
    first.iter().filter(|member| !excluded.contains(member)).collect()
}

/// Gives `read` the first set and the others. A missing key reads as an empty set.
fn read_sets<R>(
    locked: &mut Locked<'_>,
    keys: &[Key<'_>],
    read: impl for<'a> FnOnce(&'a Set, &[&'a Set]) -> R,
) -> Result<R> {
    let empty = Set::default();
    let sets = locked.values(keys).into_iter().map(|value| match value {
        None => Ok(&empty),
        Some(Value::Set(set)) => Ok(set),
        Some(_) => Err(Error::WrongType),
    });
    let sets = sets.collect::<Result<Vec<_>>>()?;
    let (first, others) = sets.split_first().ok_or(NO_KEYS)?;
    Ok(read(first, others))
}

impl<A: Access> Store<A> {
    /// The members that all the sets have.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if there are no keys, as with all operations that combine sets.
    pub fn sinter(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Bytes>> {
        self.combine_sets(keys, intersection)
    }

    /// The members that any of the sets has.
    pub fn sunion(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Bytes>> {
        self.combine_sets(keys, union)
    }

    /// The members of the first set that none of the others has.
    pub fn sdiff(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Bytes>> {
        self.combine_sets(keys, difference)
    }

    /// How many members all the sets have. Counting stops at `limit`.
    pub fn sintercard(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        limit: Option<usize>,
    ) -> Result<usize> {
        let limit = limit.unwrap_or(usize::MAX);
        self.run_many(keys, |locked, keys| {
            read_sets(locked, keys, |first, others| common(first, others).take(limit).count())
        })
    }

    /// Replaces `destination` with the result of [`sinter`](Self::sinter), and returns its size.
    pub fn sinterstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.store_sets(destination.as_ref(), keys, |first, others| common(first, others).collect())
    }

    /// Replaces `destination` with the result of [`sunion`](Self::sunion), and returns its size.
    pub fn sunionstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.store_sets(destination.as_ref(), keys, |first, others| {
            let mut union = first.clone();
            others.iter().flat_map(|set| set.iter()).for_each(|member| _ = union.adopt(member));
            union
        })
    }

    /// Replaces `destination` with the result of [`sdiff`](Self::sdiff), and returns its size.
    pub fn sdiffstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.store_sets(destination.as_ref(), keys, |first, others| {
            difference(first, others).into_iter().collect()
        })
    }

    fn combine_sets(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        combine: Combine,
    ) -> Result<Vec<Bytes>> {
        self.run_many(keys, |locked, keys| {
            read_sets(locked, keys, |first, others| {
                combine(first, others).into_iter().map(Member::to_bytes).collect()
            })
        })
    }

    fn store_sets(
        &self,
        destination: &[u8],
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        combine: impl FnOnce(&Set, &[&Set]) -> Set,
    ) -> Result<usize> {
        let sources: Vec<_> = keys.into_iter().collect();
        let names = [destination].into_iter().chain(sources.iter().map(AsRef::as_ref));
        self.run_many(names, |locked, keys| {
            let result = read_sets(locked, &keys[1..], combine)?;
            let len = result.len();
            locked.store(keys[0], result).map(|()| len)
        })
    }
}
