//! A large sorted set: keeps the members and the tree of their ids in step.

use super::entry::{Entry, Key};
use super::members::Members;
use super::tree::Tree;

#[derive(Clone)]
pub(super) struct Large {
    pub(super) members: Members,
    pub(super) tree: Tree,
}

impl Large {
    pub(super) fn from_entries(entries: impl IntoIterator<Item = Entry>) -> Box<Self> {
        let mut large = Box::new(Self { members: Members::default(), tree: Tree::new() });
        for entry in entries {
            let id = large.members.insert(large.members.hash(&entry.member), entry);
            large.tree.insert(&large.members, large.members[id].key(), id);
        }
        large
    }

    pub(super) fn footprint(&self) -> usize {
        size_of::<Self>() + self.members.footprint() + self.tree.footprint()
    }

    pub(super) fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        let id = self.members.id_of(member)?;
        Some((self.tree.rank_of_id(&self.members, id), self.members[id].score))
    }

    #[inline]
    pub(super) fn update(
        &mut self,
        member: &[u8],
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) {
        let hash = self.members.hash(member);
        let found = self.members.find(hash, member);
        let old = found.map(|id| self.members[id].score);
        if let Some(score) = decide(old) {
            let id = match found {
                Some(id) => {
                    self.tree.remove(&self.members, self.tree.rank_of_id(&self.members, id));
                    self.members.set_score(id, score);
                    id
                }
                None => self.members.insert(hash, Entry::new(score, member)),
            };
            self.tree.insert(&self.members, Key { score, member }, id);
        }
    }

    #[inline]
    pub(super) fn take<R>(&mut self, rank: usize, read: impl FnOnce(&Entry) -> R) -> R {
        let id = self.tree.remove(&self.members, rank);
        let result = read(&self.members[id]);
        self.members.remove(id);
        while self.members.has_too_many_gaps() {
            self.members.close_gap(|members, old, new| {
                self.tree.relabel(self.tree.rank_of_id(members, old), new);
            });
        }
        result
    }
}
