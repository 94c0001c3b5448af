//! An ordered set of items in a copy-on-write B+tree.
//!
//! Cloning shares every node, and a later change copies only the path to the item it touches.
//! Items that arrive in key order fill their leaves completely.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::ops::Bound;
use std::{iter, mem};

use triomphe::Arc;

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
pub(crate) struct Tree<T: Item, const FANOUT: usize = 128> {
    /// Only the root may be empty. It is kept so that a busy, short queue does not allocate.
    root: Option<Arc<Node<T, FANOUT>>>,
    len: usize,
    /// How many nodes there are besides the root.
    splits: usize,
}

#[derive(Clone)]
enum Node<T: Item, const FANOUT: usize> {
    Leaf(VecDeque<T>),
    Branch(VecDeque<Child<T, FANOUT>>),
}

#[derive(Clone)]
struct Child<T: Item, const FANOUT: usize> {
    /// No greater than any key in this child, and greater than every key before it.
    from: T::Key,
    lowest_rank: u64,
    node: Arc<Node<T, FANOUT>>,
}

/// A leaf and the index of an item in it.
type Position<'a, T> = (&'a VecDeque<T>, usize);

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

    pub(crate) fn last(&self) -> Option<&T> {
        self.leaf(|children| children.len() - 1)?.back()
    }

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
    pub(crate) fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut T>
    where
        T::Key: Borrow<Q>,
    {
        let items = self.leaf_mut(|children| route(children, key))?;
        items.get_mut(search(items, key).ok()?)
    }

    /// The caller must not change the item's key.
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
        let root = Arc::make_mut(root);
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
        let root = self.root.as_mut()?;
        let removed = Arc::make_mut(root).remove(key, &mut self.splits)?;
        while let Node::Branch(children) = &**root
            && children.len() == 1
        {
            *root = children[0].node.clone();
            self.splits -= 1;
        }
        self.len -= 1;
        Some(removed)
    }

    fn leaf(&self, choose: impl Fn(&VecDeque<Child<T, FANOUT>>) -> usize) -> Option<&VecDeque<T>> {
        let mut node = self.root.as_ref()?;
        loop {
            match &**node {
                Node::Leaf(items) => return Some(items),
                Node::Branch(children) => node = &children[choose(children)].node,
            }
        }
    }

    fn leaf_mut(
        &mut self,
        choose: impl Fn(&VecDeque<Child<T, FANOUT>>) -> usize,
    ) -> Option<&mut VecDeque<T>> {
        const { assert!(!T::RANKED, "a ranked item is changed by inserting it again") };
        let mut node = self.root.as_mut()?;
        loop {
            match Arc::make_mut(node) {
                Node::Leaf(items) => return Some(items),
                Node::Branch(children) => {
                    let index = choose(children);
                    node = &mut children[index].node;
                }
            }
        }
    }
}

impl<T: Item, const FANOUT: usize> Child<T, FANOUT> {
    /// Wraps a node that is not empty.
    fn new(node: Node<T, FANOUT>) -> Self {
        let from = match &node {
            Node::Leaf(items) => items[0].key().clone(),
            Node::Branch(children) => children[0].from.clone(),
        };
        Self { from, lowest_rank: node.lowest_rank(), node: Arc::new(node) }
    }

    /// Brings `lowest_rank` up to date after `item` has left this child.
    fn forget_rank_of(&mut self, item: &T) {
        if T::RANKED && item.rank() == self.lowest_rank {
            self.lowest_rank = self.node.lowest_rank();
        }
    }
}

impl<T: Item, const FANOUT: usize> Node<T, FANOUT> {
    fn len(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch(children) => children.len(),
        }
    }

    fn lowest_rank(&self) -> u64 {
        let lowest = match self {
            Self::Leaf(items) => items.iter().map(T::rank).min(),
            Self::Branch(children) => children.iter().map(|child| child.lowest_rank).min(),
        };
        lowest.unwrap_or(u64::MAX)
    }

    fn seek(&self, start: Bound<&T::Key>) -> Option<Position<'_, T>> {
        let is_before = |key: &T::Key| match start {
            Bound::Included(start) => key < start,
            Bound::Excluded(start) => key <= start,
            Bound::Unbounded => false,
        };
        match self {
            Self::Leaf(items) => {
                let index = items.partition_point(|item| is_before(item.key()));
                (index < items.len()).then_some((items, index))
            }
            Self::Branch(children) => {
                let index = children.partition_point(|child| is_before(&child.from));
                children.range(index.saturating_sub(1)..).find_map(|child| child.node.seek(start))
            }
        }
    }

    fn last_within(&self, end: Bound<&T::Key>) -> Option<&T> {
        let is_within = |key: &T::Key| match end {
            Bound::Included(end) => key <= end,
            Bound::Excluded(end) => key < end,
            Bound::Unbounded => true,
        };
        match self {
            Self::Leaf(items) => items.back().filter(|last| is_within(last.key())).or_else(|| {
                items.get(items.partition_point(|i| is_within(i.key())).checked_sub(1)?)
            }),
            Self::Branch(children) => {
                let count = children.partition_point(|child| is_within(&child.from));
                children.range(..count).rev().find_map(|child| child.node.last_within(end))
            }
        }
    }

    /// Returns the item replaced, and the new right sibling if this node had to split.
    fn insert(&mut self, item: T, is_last: bool, splits: &mut usize) -> (Option<T>, Option<Self>) {
        let children = match self {
            Self::Branch(children) => children,
            Self::Leaf(items) => {
                return match search(items, item.key()) {
                    Ok(index) => (Some(mem::replace(&mut items[index], item)), None),
                    Err(index) => (None, Self::place(items, index, item, is_last).map(Self::Leaf)),
                };
            }
        };
        let index = route(children, item.key());
        let is_last_child = is_last && index + 1 == children.len();
        let child = &mut children[index];
        if *item.key() < child.from {
            child.from = item.key().clone();
        }
        child.lowest_rank = child.lowest_rank.min(item.rank());
        let (replaced, sibling) =
            Arc::make_mut(&mut child.node).insert(item, is_last_child, splits);
        if let Some(replaced) = &replaced {
            child.forget_rank_of(replaced);
        }
        let Some(sibling) = sibling else { return (replaced, None) };
        child.lowest_rank = child.node.lowest_rank();
        *splits += 1;
        (None, Self::place(children, index + 1, Child::new(sibling), is_last).map(Self::Branch))
    }

    /// Inserts into a node's slots, and returns those split off if they were full.
    fn place<S>(
        slots: &mut VecDeque<S>,
        index: usize,
        slot: S,
        is_last: bool,
    ) -> Option<VecDeque<S>> {
        if slots.len() < FANOUT {
            if slots.len() == slots.capacity() {
                slots.reserve_exact(slots.len().clamp(1, FANOUT - slots.len()));
            }
            if index == slots.len() {
                slots.push_back(slot);
            } else {
                slots.insert(index, slot);
            }
            return None;
        }
        let kept = if is_last && index == FANOUT { FANOUT } else { FANOUT / 2 };
        let mut right = slots.split_off(kept);
        match index.checked_sub(kept) {
            Some(index) => Self::place(&mut right, index, slot, false),
            None => Self::place(slots, index, slot, false),
        };
        Some(right)
    }

    fn remove<Q: Ord + ?Sized>(&mut self, key: &Q, splits: &mut usize) -> Option<T>
    where
        T::Key: Borrow<Q>,
    {
        let children = match self {
            Self::Leaf(items) => return items.remove(search(items, key).ok()?),
            Self::Branch(children) => children,
        };
        let index = route(children, key);
        let child = &mut children[index];
        let removed = Arc::make_mut(&mut child.node).remove(key, splits)?;
        child.forget_rank_of(&removed);
        if child.node.len() == 0 {
            children.remove(index);
            *splits -= 1;
        } else if child.node.len() < FANOUT / 2
            && (Self::merge(children, index) || (index > 0 && Self::merge(children, index - 1)))
        {
            *splits -= 1;
        }
        Some(removed)
    }

    /// Joins a child with the next one if that leaves room to spare.
    fn merge(children: &mut VecDeque<Child<T, FANOUT>>, index: usize) -> bool {
        let room = (FANOUT * 3 / 4).saturating_sub(children[index].node.len());
        if children.get(index + 1).is_none_or(|right| right.node.len() > room) {
            return false;
        }
        let Some(mut right) = children.remove(index + 1) else { return false };
        let left = &mut children[index];
        left.lowest_rank = left.lowest_rank.min(right.lowest_rank);
        match (Arc::make_mut(&mut left.node), Arc::make_mut(&mut right.node)) {
            (Self::Leaf(left), Self::Leaf(right)) => append_exact(left, right),
            (Self::Branch(left), Self::Branch(right)) => append_exact(left, right),
            _ => unreachable!("all leaves are at one depth"),
        }
        true
    }
}

fn append_exact<S>(left: &mut VecDeque<S>, right: &mut VecDeque<S>) {
    left.reserve_exact(right.len());
    left.append(right);
}

/// The index of the child where `key` is or belongs.
fn route<T, Q, const FANOUT: usize>(children: &VecDeque<Child<T, FANOUT>>, key: &Q) -> usize
where
    T: Item<Key: Borrow<Q>>,
    Q: Ord + ?Sized,
{
    children.partition_point(|child| child.from.borrow() <= key).saturating_sub(1)
}

/// A binary search that first tries the two ends, where a queue does its work.
fn search<T, Q>(items: &VecDeque<T>, key: &Q) -> Result<usize, usize>
where
    T: Item<Key: Borrow<Q>>,
    Q: Ord + ?Sized,
{
    let compare = |item: &T| item.key().borrow().cmp(key);
    if items.front().is_some_and(|first| compare(first).is_eq()) {
        Ok(0)
    } else if items.back().is_none_or(|last| compare(last).is_lt()) {
        Err(items.len())
    } else {
        items.binary_search_by(compare)
    }
}

#[cfg(test)]
mod tests;
