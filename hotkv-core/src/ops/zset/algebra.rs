//! Unions, intersections and differences. A plain set counts as a sorted set whose scores are 1.

use ahash::RandomState;
use hashbrown::{HashMap, HashSet};

use super::{Scored, check_numbers};
use crate::engine::Locked;
use crate::handle::Gathered;
use crate::keyspace::{Key, Value};
use crate::types::set::{Member, Set};
use crate::types::zset::{Entry, ZSet};
use crate::{Access, Error, Result, Store};

/// How the scores that a member has in several sets become one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregate {
    /// Their sum. Opposite infinities give 0.
    #[default]
    Sum,
    /// The lowest.
    Min,
    /// The highest.
    Max,
}

/// How a union or an intersection scores its members. The default is a plain sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weighting<'a> {
    /// What to multiply the scores of each key by. Leave it empty for 1.
    pub weights: &'a [f64],
    /// How the weighted scores of a member become one.
    pub aggregate: Aggregate,
}

impl Aggregate {
    fn apply(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum => zero_if_nan(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

#[derive(Clone, Copy)]
enum Members<'a> {
    Missing,
    Sorted(&'a ZSet),
    Plain(&'a Set),
}

#[derive(Clone, Copy)]
struct Input<'a> {
    members: Members<'a>,
    weight: f64,
}

impl<'a> Input<'a> {
    /// There is at least one input, or an error.
    fn gather(locked: &'a mut Locked<'_>, keys: &[Key<'_>], weights: &[f64]) -> Result<Vec<Self>> {
        if keys.is_empty() {
            return Err(Error::InvalidArgument("at least 1 input key is needed"));
        } else if !weights.is_empty() && weights.len() != keys.len() {
            return Err(Error::InvalidArgument("there must be one weight for each key"));
        }
        check_numbers(weights.iter().copied(), "weight value is not a float")?;
        let input = |(index, value): (usize, Option<&'a Value>)| {
            let members = match value {
                None => Members::Missing,
                Some(Value::SortedSet(set)) => Members::Sorted(set),
                Some(Value::Set(set)) => Members::Plain(set),
                Some(_) => return Err(Error::WrongType),
            };
            Ok(Self { members, weight: weights.get(index).copied().unwrap_or(1.0) })
        };
        locked.values(keys).into_iter().enumerate().map(input).collect()
    }

    fn len(&self) -> usize {
        match self.members {
            Members::Missing => 0,
            Members::Sorted(set) => set.len(),
            Members::Plain(set) => set.len(),
        }
    }

    /// The weighted score of a member. Infinity times zero makes it NaN.
    fn score(self, member: &[u8]) -> Option<f64> {
        match self.members {
            Members::Missing => None,
            Members::Sorted(set) => set.score(member).map(|score| score * self.weight),
            Members::Plain(set) => set.contains(member).then_some(self.weight),
        }
    }

    /// The members and their weighted scores, none of them NaN.
    fn iter(self) -> Box<dyn Iterator<Item = (Member<'a>, f64)> + 'a> {
        match self.members {
            Members::Missing => Box::new(std::iter::empty()),
            Members::Sorted(set) => Box::new(set.iter().map(move |entry| {
                (Member::Shared(&entry.member), zero_if_nan(entry.score * self.weight))
            })),
            Members::Plain(set) => Box::new(set.iter().map(move |member| (member, self.weight))),
        }
    }
}

#[derive(Clone, Copy)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

impl Operation {
    /// The result, in the order of a sorted set.
    fn run(
        self,
        locked: &mut Locked<'_>,
        keys: &[Key<'_>],
        Weighting { weights, aggregate }: Weighting<'_>,
    ) -> Result<Vec<Entry>> {
        let inputs = Input::gather(locked, keys, weights)?;
        let mut result = match self {
            Self::Union => union(inputs, aggregate),
            Self::Intersection => entries(intersection(inputs, aggregate)),
            Self::Difference => difference(&inputs),
        };
        result.sort_unstable_by(Entry::order);
        Ok(result)
    }
}

fn union(mut inputs: Vec<Input<'_>>, aggregate: Aggregate) -> Vec<Entry> {
    // Sums of floats depend on their order, and Redis adds the smallest set first.
    inputs.sort_by_key(Input::len);
    let largest = inputs.last().map_or(0, Input::len);
    let mut totals = HashMap::with_capacity_and_hasher(largest, RandomState::new());
    for (member, score) in inputs.into_iter().flat_map(Input::iter) {
        let add = |total: &mut f64| *total = aggregate.apply(*total, score);
        totals.entry(member).and_modify(add).or_insert(score);
    }
    entries(totals.into_iter())
}

fn intersection(
    mut inputs: Vec<Input<'_>>,
    aggregate: Aggregate,
) -> impl Iterator<Item = (Member<'_>, f64)> {
    inputs.sort_by_key(Input::len);
    inputs.remove(0).iter().filter_map(move |(member, score)| {
        let add = |total, input: &Input<'_>| Some(aggregate.apply(total, input.score(&member)?));
        inputs.iter().try_fold(score, add).map(|total| (member, total))
    })
}

/// Takes time in proportion to the sizes of the inputs at worst, however many there are.
fn difference(inputs: &[Input<'_>]) -> Vec<Entry> {
    let (first, others) = (inputs[0], &inputs[1..]);
    // Asking a set about every member is worth it only if the set is about as large.
    let (large, small): (Vec<Input<'_>>, Vec<_>) =
        others.iter().partition(|other| other.len() >= first.len() / 2);
    let excluded: HashSet<_, RandomState> =
        small.into_iter().flat_map(Input::iter).map(|(member, _)| member).collect();
    entries(first.iter().filter(|(member, _)| {
        !excluded.contains(member) && large.iter().all(|other| other.score(member).is_none())
    }))
}

fn entries<'a>(members: impl Iterator<Item = (Member<'a>, f64)>) -> Vec<Entry> {
    members.map(|(member, score)| Entry { score, member: member.to_compact() }).collect()
}

impl<A: Access> Store<A> {
    /// The members that are in any of `keys`, in the order of their combined scores. A key may
    /// also hold a plain set, whose members all score 1.
    ///
    /// ```
    /// use hotkv_core::{Db, Weighting};
    ///
    /// let db = Db::in_memory();
    /// db.zadd("age", [(3.0, "a"), (1.0, "b")])?;
    /// db.zadd("urgency", [(1.0, "b")])?;
    /// let weighting = Weighting { weights: &[1.0, 10.0], ..Weighting::default() };
    /// let ranked = db.zunion(["age", "urgency"], weighting)?;
    /// assert_eq!((ranked[0].score, ranked[1].score), (3.0, 11.0));
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if there are no keys, if a weight is NaN, or if there are weights
    /// but not one for each key.
    pub fn zunion(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: Weighting<'_>,
    ) -> Result<Vec<Scored>> {
        self.combine_zsets(Operation::Union, keys, weighting)
    }

    /// Like [`zunion`](Self::zunion), but gives the members that are in all of `keys`.
    pub fn zinter(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: Weighting<'_>,
    ) -> Result<Vec<Scored>> {
        self.combine_zsets(Operation::Intersection, keys, weighting)
    }

    /// Like [`zunion`](Self::zunion), but gives the members of the first key that are in no other.
    pub fn zdiff(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Scored>> {
        self.combine_zsets(Operation::Difference, keys, Weighting::default())
    }

    /// Replaces `destination` with the result of [`zunion`](Self::zunion), and returns its size.
    pub fn zunionstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: Weighting<'_>,
    ) -> Result<usize> {
        self.store_combined_zsets(destination.as_ref(), Operation::Union, keys, weighting)
    }

    /// Replaces `destination` with the result of [`zinter`](Self::zinter), and returns its size.
    pub fn zinterstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: Weighting<'_>,
    ) -> Result<usize> {
        self.store_combined_zsets(destination.as_ref(), Operation::Intersection, keys, weighting)
    }

    /// Replaces `destination` with the result of [`zdiff`](Self::zdiff), and returns its size.
    pub fn zdiffstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        let weighting = Weighting::default();
        self.store_combined_zsets(destination.as_ref(), Operation::Difference, keys, weighting)
    }

    /// The size of the result of [`zinter`](Self::zinter). It stops counting at `limit`.
    pub fn zintercard(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        limit: Option<usize>,
    ) -> Result<usize> {
        self.run_many(keys, |locked, keys| {
            let common = intersection(Input::gather(locked, keys, &[])?, Aggregate::Sum);
            Ok(common.take(limit.unwrap_or(usize::MAX)).count())
        })
    }

    fn combine_zsets(
        &self,
        operation: Operation,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: Weighting<'_>,
    ) -> Result<Vec<Scored>> {
        let entries = self.run_many(keys, |locked, keys| operation.run(locked, keys, weighting))?;
        Ok(entries.iter().map(Scored::of).collect())
    }

    fn store_combined_zsets(
        &self,
        destination: &[u8],
        operation: Operation,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: Weighting<'_>,
    ) -> Result<usize> {
        let sources: Gathered<_> = keys.into_iter().collect();
        let keys = std::iter::once(destination).chain(sources.iter().map(AsRef::as_ref));
        self.run_many(keys, |locked, keys| {
            let entries = operation.run(locked, &keys[1..], weighting)?;
            let len = entries.len();
            locked.store(keys[0], ZSet::from_sorted(entries.into_iter()))?;
            Ok(len)
        })
    }
}
