//! Operations on the members of sets.

use bytes::Bytes;

use super::sample::sample;
use crate::effect::set::SetChange;
use crate::engine::Changes;
use crate::handle::Gathered;
use crate::types::set::{Member, Set};
use crate::{Access, Page, Result, Scan, Store};

fn add(set: &mut Set, changes: &mut Changes<'_, '_>, member: &[u8]) -> bool {
    let added = set.insert(member);
    if added {
        changes.record(SetChange::Add(member));
    }
    added
}

fn remove(set: &mut Set, changes: &mut Changes<'_, '_>, member: &[u8]) -> bool {
    let removed = set.remove(member);
    if removed {
        changes.record(SetChange::Remove(member));
    }
    removed
}

fn pop(set: &mut Set, changes: &mut Changes<'_, '_>) -> Option<Bytes> {
    let member = random_member(set)?;
    remove(set, changes, &member);
    Some(member)
}

fn random_member(set: &Set) -> Option<Bytes> {
    let position = fastrand::choice(0..set.len())?;
    set.range(position..position + 1).next().map(Member::to_bytes)
}

fn all_members(set: &Set) -> Vec<Bytes> {
    let mut members = Vec::with_capacity(set.len());
    members.extend(set.iter().map(Member::to_bytes));
    members
}

impl<A: Access> Store<A> {
    /// Adds members to a set, and returns how many are new.
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// assert_eq!(db.sadd("queues", ["mail", "video", "mail"])?, 2);
    /// assert!(db.sismember("queues", "video")?);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    pub fn sadd(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.count_changes(key, members, add)
    }

    /// Removes members, and returns how many were there.
    pub fn srem(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.count_changes(key, members, remove)
    }

    /// Moves a member from one set to another. Returns false if `source` does not have it.
    pub fn smove(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
    ) -> Result<bool> {
        let member = member.as_ref();
        self.run_on([source.as_ref(), destination.as_ref()], |locked, [source, destination]| {
            let Some(set) = locked.read::<Set>(source)? else { return Ok(false) };
            if source == destination {
                return Ok(set.contains(member));
            }
            locked.read::<Set>(destination)?;
            let removed = locked.edit(source, |set, changes| Ok(remove(set, changes, member)))?;
            if removed == Some(true) {
                locked.edit_or_create(destination, |set, changes| Ok(add(set, changes, member)))?;
            }
            Ok(removed == Some(true))
        })
    }

    /// Takes a member chosen at random.
    pub fn spop(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |set, changes| Ok(pop(set, changes)))
        })
    }

    /// Takes up to `count` members chosen at random.
    pub fn spop_count(&self, key: impl AsRef<[u8]>, count: usize) -> Result<Vec<Bytes>> {
        self.run(key, |locked, key| {
            if let Some(set) = locked.read::<Set>(key)?.filter(|set| set.len() <= count) {
                let members = all_members(set);
                return locked.delete(key).map(|_| members);
            }
            locked.edit_or_create(key, |set, changes| {
                Ok((0..count).map_while(|_| pop(set, changes)).collect())
            })
        })
    }

    /// Whether a set has this member.
    pub fn sismember(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<bool> {
        let member = member.as_ref();
        self.read_set(key, |set| set.contains(member))
    }

    /// Whether a set has each of these members, in the order given.
    pub fn smismember(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<bool>> {
        let members: Gathered<_> = members.into_iter().collect();
        self.read_set(key, |set| members.iter().map(|one| set.contains(one.as_ref())).collect())
    }

    /// The number of members.
    pub fn scard(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        self.read_set(key, Set::len)
    }

    /// Every member. A small set of integers gives them in ascending order.
    pub fn smembers(&self, key: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        // Walks a clone, so that a huge set holds up nobody else.
        self.read_set(key, Set::clone).map(|set| all_members(&set))
    }

    /// A member chosen at random.
    pub fn srandmember(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.read_set(key, random_member)
    }

    /// Up to `count` distinct members chosen at random, or exactly `-count` that may repeat.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if a negative `count` asks for
    /// more than 1,048,576 members or 512 MiB.
    pub fn srandmember_count(&self, key: impl AsRef<[u8]>, count: i64) -> Result<Vec<Bytes>> {
        self.read_set(key, |set| {
            let picks = sample(set.len(), count, |at| set.range(at), |member| member.len())?;
            Ok(picks.into_iter().map(Member::to_bytes).collect())
        })?
    }

    /// Goes through the members, as [`scan`](Self::scan) does through the keys.
    pub fn sscan(&self, key: impl AsRef<[u8]>, cursor: u64, scan: Scan<'_>) -> Result<Page<Bytes>> {
        self.read_set(key, |set| {
            let (positions, cursor) = set.scan(cursor, scan.count);
            let found = set.range(positions).filter(|member| scan.accepts(member));
            Page { cursor, items: found.map(Member::to_bytes).collect() }
        })
    }

    /// A missing key reads as an empty set.
    fn read_set<R>(&self, key: impl AsRef<[u8]>, read: impl FnOnce(&Set) -> R) -> Result<R> {
        self.run(key, |locked, key| Ok(read(locked.read(key)?.unwrap_or(&Set::default()))))
    }

    fn count_changes(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
        change: impl Fn(&mut Set, &mut Changes<'_, '_>, &[u8]) -> bool,
    ) -> Result<usize> {
        let members: Gathered<_> = members.into_iter().collect();
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |set, changes| {
                Ok(members.iter().filter(|member| change(set, changes, member.as_ref())).count())
            })
        })
    }
}
