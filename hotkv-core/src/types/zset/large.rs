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
    pub(super) fn from_entries(entries: Vec<Entry>) -> Box<Self> {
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

    #[inline]
    pub(super) fn update(
        &mut self,
        member: &[u8],
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Option<f64> {
        let hash = self.members.hash(member);
        let found = self.members.find(hash, member);
        let old = found.map(|id| self.members[id].score);
        if let Some(score) = decide(old) {
            let id = match found {
                Some(id) => {
                    self.tree.remove(self.tree.rank(&self.members, self.members[id].key()));
                    self.members.set_score(id, score);
                    id
                }
                None => self.members.insert(hash, Entry::new(score, member)),
            };
            self.tree.insert(&self.members, Key { score, member }, id);
        }
        old
    }

    #[inline]
    pub(super) fn remove(&mut self, rank: usize) -> Entry {
        let entry = self.members.remove(self.tree.remove(rank));
        while self.members.has_too_many_gaps() {
            self.members.close_gap(|members, key, id| {
                self.tree.relabel(self.tree.rank(members, key), id);
            });
        }
        entry
    }
}
