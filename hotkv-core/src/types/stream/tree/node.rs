//! The nodes of the tree, and how they split and merge.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::mem;
use std::ops::Bound;

use triomphe::Arc;

use super::Item;
use crate::types::shared::edit;

#[derive(Clone)]
pub(super) enum Node<T: Item, const FANOUT: usize> {
    Leaf(VecDeque<T>),
    Branch(VecDeque<Child<T, FANOUT>>),
}

#[derive(Clone)]
pub(super) struct Child<T: Item, const FANOUT: usize> {
    /// No greater than any key in this child, and greater than every key before it.
    from: T::Key,
    pub(super) lowest_rank: u64,
    pub(super) node: Arc<Node<T, FANOUT>>,
}

/// A leaf and the index of an item in it.
pub(super) type Position<'a, T> = (&'a VecDeque<T>, usize);

impl<T: Item, const FANOUT: usize> Child<T, FANOUT> {
    /// Wraps a node that is not empty.
    pub(super) fn new(node: Node<T, FANOUT>) -> Self {
        let from = match &node {
            Node::Leaf(items) => items[0].key().clone(),
            Node::Branch(children) => children[0].from.clone(),
        };
        Self { from, lowest_rank: node.lowest_rank(), node: Arc::new(node) }
    }

    /// Brings `lowest_rank` up to date after an item of this rank has left this child.
    fn forget_rank(&mut self, rank: u64) {
        if T::RANKED && rank == self.lowest_rank {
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

    pub(super) fn seek(&self, start: Bound<&T::Key>) -> Option<Position<'_, T>> {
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

    pub(super) fn last_within(&self, end: Bound<&T::Key>) -> Option<&T> {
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
    pub(super) fn insert(
        &mut self,
        item: T,
        is_last: bool,
        splits: &mut usize,
    ) -> (Option<T>, Option<Self>) {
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
        let (replaced, sibling) = edit(&mut child.node).insert(item, is_last_child, splits);
        if let Some(replaced) = &replaced {
            child.forget_rank(replaced.rank());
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

    pub(super) fn shrink_leaf<Q: Ord + ?Sized, R>(
        &mut self,
        key: &Q,
        take: impl FnOnce(&mut VecDeque<T>) -> Option<R>,
        rank_of: impl Fn(&R) -> u64 + Copy,
        splits: &mut usize,
    ) -> Option<R>
    where
        T::Key: Borrow<Q>,
    {
        let children = match self {
            Self::Leaf(items) => return take(items),
            Self::Branch(children) => children,
        };
        let index = route(children, key);
        let child = &mut children[index];
        let taken = edit(&mut child.node).shrink_leaf(key, take, rank_of, splits)?;
        child.forget_rank(rank_of(&taken));
        if child.node.len() == 0 {
            children.remove(index);
            *splits -= 1;
        } else if child.node.len() < FANOUT / 2
            && (Self::merge(children, index) || (index > 0 && Self::merge(children, index - 1)))
        {
            *splits -= 1;
        }
        Some(taken)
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
        match (edit(&mut left.node), edit(&mut right.node)) {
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
pub(super) fn route<T, Q, const FANOUT: usize>(
    children: &VecDeque<Child<T, FANOUT>>,
    key: &Q,
) -> usize
where
    T: Item<Key: Borrow<Q>>,
    Q: Ord + ?Sized,
{
    children.partition_point(|child| child.from.borrow() <= key).saturating_sub(1)
}

/// A binary search that first tries the two ends, where a queue does its work.
#[inline(always)]
pub(super) fn search<T, Q>(items: &VecDeque<T>, key: &Q) -> Result<usize, usize>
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
