//! An ordered set of items in a copy-on-write B+tree.
//!
//! Cloning shares every node, and a later change copies only the path to the item it touches.
//! Items that arrive in key order fill their leaves completely.

mod node;

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::ops::Bound;
use std::{iter, mem};

use triomphe::Arc;

use self::node::{Child, Node, route, search};
use crate::types::shared::{PIECE_BYTES, edit};

/// What a [`Tree`] holds.
pub(crate) trait Item: Clone {
    type Key: Ord + Clone;

    /// Whether the tree tracks ranks for [`Tree::lowest_ranked`].
    const RANKED: bool = false;

    fn key(&self) -> &Self::Key;

    /// A second order, which costs memory for each node rather than for each item.
    fn rank(&self) -> u64 {
        0
    }
}

impl<K: Ord + Clone, V: Clone> Item for (K, V) {
    type Key = K;

    fn key(&self) -> &K {
        &self.0
    }
}

/// Items ordered by key, at most `FANOUT` to a node.
#[derive(Clone)]
pub(crate) struct Tree<T: Item, const FANOUT: usize = { PIECE_BYTES / 64 }> {
    /// Only the root may be empty. It is kept so that a busy, short queue does not allocate.
    root: Option<Arc<Node<T, FANOUT>>>,
    len: usize,
    /// How many nodes there are besides the root.
    splits: usize,
}

impl<T: Item, const FANOUT: usize> Default for Tree<T, FANOUT> {
    fn default() -> Self {
        Self { root: None, len: 0, splits: 0 }
    }
}

impl<T: Item, const FANOUT: usize> Tree<T, FANOUT> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Heap bytes of the nodes, without what the items own.
    pub(crate) fn footprint(&self) -> usize {
        let node = size_of::<Node<T, FANOUT>>() + size_of::<Child<T, FANOUT>>();
        match self.root.as_deref() {
            None => 0,
            Some(Node::Leaf(items)) => node + items.capacity() * size_of::<T>(),
            Some(Node::Branch(_)) => (self.splits + 1) * (node + FANOUT * size_of::<T>()),
        }
    }

    pub(crate) fn first(&self) -> Option<&T> {
        self.leaf(|_| 0)?.front()
    }

    #[inline]
    pub(crate) fn last(&self) -> Option<&T> {
        self.leaf(|children| children.len() - 1)?.back()
    }

    #[inline]
    pub(crate) fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&T>
    where
        T::Key: Borrow<Q>,
    {
        let items = self.leaf(|children| route(children, key))?;
        items.get(search(items, key).ok()?)
    }

    /// The item with the lowest rank; among equals, the one with the lowest key.
    pub(crate) fn lowest_ranked(&self) -> Option<&T> {
        let lowest = |children: &VecDeque<Child<T, FANOUT>>| {
            (0..children.len()).min_by_key(|&index| children[index].lowest_rank).unwrap_or(0)
        };
        self.leaf(lowest)?.iter().min_by_key(|item| item.rank())
    }

    /// The caller must not change the item's key.
    #[inline]
    pub(crate) fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut T>
    where
        T::Key: Borrow<Q>,
    {
        let items = self.leaf_mut(|children| route(children, key))?;
        items.get_mut(search(items, key).ok()?)
    }

    /// The caller must not change the item's key.
    #[inline]
    pub(crate) fn last_mut(&mut self) -> Option<&mut T> {
        self.leaf_mut(|children| children.len() - 1)?.back_mut()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.iter_from(Bound::Unbounded)
    }

    /// The items from `start` upwards.
    pub(crate) fn iter_from(
        &self,
        start: Bound<&T::Key>,
    ) -> impl Iterator<Item = &T> + use<'_, T, FANOUT> {
        let mut position = self.root.as_ref().and_then(|root| root.seek(start));
        iter::from_fn(move || {
            let (mut items, mut index) = position?;
            if index == items.len() {
                let passed = Bound::Excluded(items.back()?.key());
                (items, index) = self.root.as_ref()?.seek(passed)?;
            }
            position = Some((items, index + 1));
            items.get(index)
        })
    }

    /// The item with the greatest key that `end` admits.
    pub(crate) fn last_within(&self, end: Bound<&T::Key>) -> Option<&T> {
        self.root.as_ref()?.last_within(end)
    }

    /// Adds `item`, and returns the one it replaces.
    pub(crate) fn insert(&mut self, item: T) -> Option<T> {
        let root = self.root.get_or_insert_with(|| Arc::new(Node::Leaf(VecDeque::new())));
        let root = edit(root);
        let (replaced, sibling) = root.insert(item, true, &mut self.splits);
        if let Some(sibling) = sibling {
            let left = mem::replace(root, Node::Leaf(VecDeque::new()));
            *root = Node::Branch([Child::new(left), Child::new(sibling)].into());
            // The sibling, and the new root.
            self.splits += 2;
        }
        self.len += usize::from(replaced.is_none());
        replaced
    }

    pub(crate) fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<T>
    where
        T::Key: Borrow<Q>,
    {
        let take = |items: &mut VecDeque<T>| items.remove(search(items, key).ok()?);
        let removed = self.shrink_leaf(key, take, T::rank)?;
        self.len -= 1;
        Some(removed)
    }

    /// Removes the unwanted items of the leaf where `key` belongs, and returns the last key it had.
    pub(crate) fn retain_near(
        &mut self,
        key: &T::Key,
        mut is_wanted: impl FnMut(&T) -> bool,
    ) -> Option<T::Key> {
        let thin = |items: &mut VecDeque<T>| {
            let (last, len) = (items.back()?.key().clone(), items.len());
            let mut lowest_rank = u64::MAX;
            // Unlike a ring, a vector need not wrap each index.
            let mut kept = Vec::from(mem::take(items));
            kept.retain(|item| {
                let stays = is_wanted(item);
                lowest_rank = lowest_rank.min(if stays { u64::MAX } else { item.rank() });
                stays
            });
            *items = kept.into();
            Some((last, len - items.len(), lowest_rank))
        };
        let (last, count, _) = self.shrink_leaf(key, thin, |&(.., lowest_rank)| lowest_rank)?;
        self.len -= count;
        Some(last)
    }

    /// Lets `take` remove from the leaf where `key` belongs. `rank_of` gives the lowest rank taken.
    fn shrink_leaf<Q: Ord + ?Sized, R>(
        &mut self,
        key: &Q,
        take: impl FnOnce(&mut VecDeque<T>) -> Option<R>,
        rank_of: impl Fn(&R) -> u64 + Copy,
    ) -> Option<R>
    where
        T::Key: Borrow<Q>,
    {
        let root = self.root.as_mut()?;
        let taken = edit(root).shrink_leaf(key, take, rank_of, &mut self.splits)?;
        while let Node::Branch(children) = &**root
            && children.len() == 1
        {
            *root = children[0].node.clone();
            self.splits -= 1;
        }
        Some(taken)
    }

    #[inline]
    fn leaf(&self, choose: impl Fn(&VecDeque<Child<T, FANOUT>>) -> usize) -> Option<&VecDeque<T>> {
        let mut node = self.root.as_ref()?;
        loop {
            match &**node {
                Node::Leaf(items) => return Some(items),
                Node::Branch(children) => node = &children[choose(children)].node,
            }
        }
    }

    #[inline]
    fn leaf_mut(
        &mut self,
        choose: impl Fn(&VecDeque<Child<T, FANOUT>>) -> usize,
    ) -> Option<&mut VecDeque<T>> {
        const { assert!(!T::RANKED, "a ranked item is changed by inserting it again") };
        let mut node = self.root.as_mut()?;
        loop {
            match edit(node) {
                Node::Leaf(items) => return Some(items),
                Node::Branch(children) => {
                    let index = choose(children);
                    node = &mut children[index].node;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
