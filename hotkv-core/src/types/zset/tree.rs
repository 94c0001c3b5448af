//! The order of a large sorted set: a B+tree of member ids, counted so that ranks are O(log n).
//!
//! Nodes are copied on write, so they have no links to their siblings.

use std::mem;

use arrayvec::ArrayVec;
use triomphe::Arc;

use super::branch::{self, Branch, Child, Children};
use super::entry::{Entry, Key};
use super::leaf::{self, Leaf};
use super::members::{Id, Members};
use crate::types::shared::edit;

#[derive(Clone)]
pub(super) struct Tree {
    root: Node,
    len: usize,
    /// The heap bytes of all nodes.
    footprint: usize,
}

/// Only the root may be empty.
#[derive(Clone)]
pub(super) enum Node {
    Leaf(Arc<Leaf>),
    Branch(Arc<Branch>),
}

/// What an insertion carries down the tree.
struct Insertion<'a> {
    members: &'a Members,
    key: Key<'a>,
    id: Id,
    /// Whether the path so far has taken only first children, or only last ones.
    leftmost: bool,
    rightmost: bool,
    footprint: &'a mut usize,
}

impl Insertion<'_> {
    /// Where to split a full node that gains an item at `at`. Scores often rise or fall steadily,
    /// so at the edges of the tree the part that will not grow again is left nearly full.
    fn split_point(&self, at: usize, capacity: usize) -> usize {
        let eighth = capacity / 8;
        if self.rightmost && at >= capacity - eighth {
            capacity - eighth
        } else if self.leftmost && at <= eighth {
            eighth
        } else {
            capacity / 2
        }
    }
}

impl Tree {
    pub(super) fn new() -> Self {
        let root = Node::Leaf(Arc::default());
        Self { len: 0, footprint: root.footprint(), root }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn footprint(&self) -> usize {
        self.footprint
    }

    /// The number of entries before `key`.
    pub(super) fn rank(&self, members: &Members, key: Key<'_>) -> usize {
        let (leaf, before) = self.leaf_for_key(key);
        before + leaf.place_of(key, members)
    }

    pub(super) fn rank_of_id(&self, members: &Members, id: Id) -> usize {
        let (leaf, before) = self.leaf_for_key(members[id].key());
        before + leaf.iter().position(|&other| other == id).expect("every entry is in the tree")
    }

    /// The leaf where `key` belongs, and the number of entries before that leaf.
    fn leaf_for_key(&self, key: Key<'_>) -> (&Leaf, usize) {
        let (mut node, mut before) = (&self.root, 0);
        loop {
            match node {
                Node::Leaf(leaf) => return (leaf, before),
                Node::Branch(branch) => {
                    let at = branch.child_for_key(key);
                    before += total_len(&branch[..at]);
                    node = &branch[at].node;
                }
            }
        }
    }

    /// The leaf that holds `rank`, and the place of `rank` in it.
    pub(super) fn leaf_at(&self, mut rank: usize) -> (&[Id], usize) {
        let (mut node, mut len) = (&self.root, self.len);
        loop {
            match node {
                Node::Leaf(leaf) => return (leaf, rank),
                Node::Branch(branch) => {
                    let child = &branch[branch.child_for_rank(len, &mut rank)];
                    (node, len) = (&child.node, child.len);
                }
            }
        }
    }

    /// Replaces the id at `rank`, after its entry has moved.
    pub(super) fn relabel(&mut self, mut rank: usize, id: Id) {
        let (mut node, mut len) = (&mut self.root, self.len);
        loop {
            match node {
                Node::Leaf(leaf) => return edit(leaf).relabel(rank, id),
                Node::Branch(branch) => {
                    let at = branch.child_for_rank(len, &mut rank);
                    let child = &mut edit(branch)[at];
                    (node, len) = (&mut child.node, child.len);
                }
            }
        }
    }

    /// Adds `id`, whose entry is in `members` and has the given key.
    #[inline]
    pub(super) fn insert(&mut self, members: &Members, key: Key<'_>, id: Id) {
        let footprint = &mut self.footprint;
        let mut new = Insertion { members, key, id, leftmost: true, rightmost: true, footprint };
        self.len += 1;
        if let Some(right) = self.root.insert(&mut new) {
            let node = mem::replace(&mut self.root, Node::Leaf(Arc::default()));
            let separator = Entry::new(f64::NEG_INFINITY, b"");
            let left = Child { separator, len: self.len - right.len, node };
            self.root = Node::Branch(Arc::new(Branch::new(Children::from_iter([left, *right]))));
            self.footprint += self.root.footprint();
        }
    }

    /// Removes the id at `rank`, which must exist.
    #[inline]
    pub(super) fn remove(&mut self, members: &Members, rank: usize) -> Id {
        let id = self.root.remove(members, self.len, rank, &mut self.footprint);
        self.len -= 1;
        while let Node::Branch(branch) = &self.root
            && let [only] = &branch[..]
        {
            self.footprint -= self.root.footprint();
            self.root = only.node.clone();
        }
        id
    }
}

impl Node {
    fn footprint(&self) -> usize {
        size_of::<usize>()
            + match self {
                Self::Leaf(_) => size_of::<Leaf>(),
                Self::Branch(_) => size_of::<Branch>(),
            }
    }

    /// Returns the new right sibling, if this node had to split.
    #[inline(never)]
    fn insert(&mut self, new: &mut Insertion<'_>) -> Option<Box<Child>> {
        let sibling = match self {
            Self::Leaf(leaf) => insert_in_leaf(edit(leaf), new),
            Self::Branch(branch) => insert_in_branch(edit(branch), new),
        }?;
        *new.footprint += sibling.node.footprint();
        Some(sibling)
    }

    fn remove(
        &mut self,
        members: &Members,
        len: usize,
        mut rank: usize,
        footprint: &mut usize,
    ) -> Id {
        let branch = match self {
            Self::Leaf(leaf) => {
                // A queue takes the next one soon.
                leaf.get(rank + 1).inspect(|&&next| members.prefetch(next));
                return edit(leaf).remove(rank);
            }
            Self::Branch(branch) => edit(branch),
        };
        let at = branch.child_for_rank(len, &mut rank);
        let child = &mut branch[at];
        let id = child.node.remove(members, child.len, rank, footprint);
        child.len -= 1;
        let (used, capacity) = child.node.fill();
        // One that fails to merge now is absorbed when its neighbour gets this sparse in turn.
        if used == capacity / 4 || used == 0 {
            *footprint -= absorb_sparse_child(branch, at, members);
        }
        id
    }

    /// How many ids or children the node has, and has room for.
    #[inline]
    fn fill(&self) -> (usize, usize) {
        match self {
            Self::Leaf(leaf) => (leaf.len(), leaf::CAPACITY),
            Self::Branch(branch) => (branch.len(), branch::CAPACITY),
        }
    }

    /// Appends the contents of the next sibling, which must fit.
    fn append(&mut self, right: Child, members: &Members) {
        match (self, right.node) {
            (Self::Leaf(leaf), Self::Leaf(more)) => {
                *edit(leaf) = Leaf::new(&[leaf, &more], members)
            }
            (Self::Branch(branch), Self::Branch(more)) => {
                edit(branch).rearrange(|children| {
                    children.push(Child { separator: right.separator, ..more[0].clone() });
                    children.extend(more[1..].iter().cloned());
                });
            }
            _ => unreachable!("all leaves are at the same depth"),
        }
    }
}

fn total_len(children: &[Child]) -> usize {
    children.iter().map(|child| child.len).sum()
}

#[inline]
fn insert_in_leaf(leaf: &mut Leaf, new: &Insertion<'_>) -> Option<Box<Child>> {
    let at = leaf.place_of(new.key, new.members);
    if leaf.len() == leaf::CAPACITY {
        return Some(split_leaf(leaf, at, new));
    }
    leaf.insert(at, new.key.score, new.id);
    None
}

#[cold]
#[inline(never)]
fn split_leaf(leaf: &mut Leaf, at: usize, new: &Insertion<'_>) -> Box<Child> {
    let mut ids: ArrayVec<Id, { leaf::CAPACITY + 1 }> = leaf.iter().copied().collect();
    ids.insert(at, new.id);
    let (left, right) = ids.split_at(new.split_point(at, leaf::CAPACITY));
    let separator = separator_between(left, right, new.members);
    *leaf = Leaf::new(&[left], new.members);
    let node = Node::Leaf(Arc::new(Leaf::new(&[right], new.members)));
    Box::new(Child { separator, len: right.len(), node })
}

#[inline]
fn insert_in_branch(branch: &mut Branch, new: &mut Insertion<'_>) -> Option<Box<Child>> {
    let mut at = branch.child_for_key(new.key);
    if branch[at].len == leaf::CAPACITY {
        at = share_full_leaf(branch, at, new).unwrap_or(at);
    }
    new.leftmost &= at == 0;
    new.rightmost &= at == branch.len() - 1;
    branch[at].len += 1;
    let sibling = branch[at].node.insert(new)?;
    adopt(branch, at, sibling, new)
}

/// Adds the sibling that was split off the child at `at`.
#[cold]
#[inline(never)]
fn adopt(
    branch: &mut Branch,
    at: usize,
    sibling: Box<Child>,
    new: &Insertion<'_>,
) -> Option<Box<Child>> {
    branch[at].len -= sibling.len;
    branch.rearrange(|children| add_child(children, at + 1, *sibling, new))
}

/// Evens a full leaf out with a neighbour that has plenty of room. Splits alone would leave leaves
/// only two thirds full. Returns the child that the new key then belongs in.
#[cold]
#[inline(never)]
fn share_full_leaf(branch: &mut Branch, at: usize, new: &Insertion<'_>) -> Option<usize> {
    let members = new.members;
    let has_room =
        |other: &usize| branch.get(*other).is_some_and(|child| child.len < leaf::CAPACITY * 7 / 8);
    let first = at.min([at + 1, at.wrapping_sub(1)].into_iter().find(has_room)?);
    branch.rearrange(|children| {
        let [left, right] = children.get_disjoint_mut([first, first + 1]).ok()?;
        let (Node::Leaf(low), Node::Leaf(high)) = (&mut left.node, &mut right.node) else {
            return None;
        };
        let (low, high) = (edit(low), edit(high));
        let half = (low.len() + high.len()) / 2;
        match half.checked_sub(low.len()) {
            Some(missing) => high.give(0..missing, low, low.len(), members),
            None => low.give(half..low.len(), high, 0, members),
        }
        (left.len, right.len) = (low.len(), high.len());
        right.separator = separator_between(low, high, members);
        Some(())
    })?;
    Some(branch.child_for_key(new.key))
}

fn separator_between(left: &[Id], right: &[Id], members: &Members) -> Entry {
    members[right[0]].key().separator_after(members[left[left.len() - 1]].key())
}

fn add_child(
    children: &mut Children,
    at: usize,
    child: Child,
    new: &Insertion<'_>,
) -> Option<Box<Child>> {
    let child = children.try_insert(at, child).err()?.element();
    let kept = new.split_point(at, branch::CAPACITY);
    let mut right: Children = children.drain(kept..).collect();
    if at <= kept {
        children.insert(at, child);
    } else {
        right.insert(at - kept, child);
    }
    let separator = right[0].separator.clone();
    let len = total_len(&right);
    Some(Box::new(Child { separator, len, node: Node::Branch(Arc::new(Branch::new(right))) }))
}

/// Drops a child that is empty, or merges it with a neighbour if that leaves room to grow.
/// Returns the bytes freed.
#[inline(never)]
fn absorb_sparse_child(branch: &mut Branch, at: usize, members: &Members) -> usize {
    let (used, capacity) = branch[at].node.fill();
    let freed = branch[at].node.footprint();
    let fits = |at: usize| {
        branch.get(at).is_some_and(|child| child.node.fill().0 + used <= capacity * 3 / 4)
    };
    let right = if used == 0 {
        branch.rearrange(|children| children.remove(at));
        return freed;
    } else if at > 0 && fits(at - 1) {
        at
    } else if fits(at + 1) {
        at + 1
    } else {
        return 0;
    };
    let absorbed = branch.rearrange(|children| children.remove(right));
    branch[right - 1].len += absorbed.len;
    branch[right - 1].node.append(absorbed, members);
    freed
}
