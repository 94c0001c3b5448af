//! The order of a large sorted set: a B+tree of member ids, counted so that ranks are O(log n).
//!
//! Leaves hold only ids and look scores up in [`Members`], which costs a few loads a search and
//! saves a third of the set's memory. Nodes are copied on write, so they have no sibling links.

use std::mem;

use arrayvec::ArrayVec;
use triomphe::Arc;

use super::entry::{Entry, Key};
use super::members::{Id, Members};

// Tests use small nodes, so that a few hundred members make a deep tree.
const LEAF_CAPACITY: usize = if cfg!(test) { 8 } else { 61 };
const BRANCH_CAPACITY: usize = if cfg!(test) { 8 } else { 32 };

type Leaf = ArrayVec<Id, LEAF_CAPACITY>;
type Branch = ArrayVec<Child, BRANCH_CAPACITY>;

#[derive(Clone)]
pub(super) struct Tree {
    root: Node,
    len: usize,
    /// The heap bytes of all nodes.
    footprint: usize,
}

/// Only the root may be empty.
#[derive(Clone)]
enum Node {
    Leaf(Arc<Leaf>),
    Branch(Arc<Branch>),
}

#[derive(Clone)]
struct Child {
    /// After every key of the earlier children, and after none of this one. It need not be a
    /// member, and means nothing in a first child.
    separator: Entry,
    /// The number of ids below.
    len: usize,
    node: Node,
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
        let (mut node, mut before) = (&self.root, 0);
        loop {
            match node {
                Node::Leaf(leaf) => return before + place_in_leaf(leaf, members, key),
                Node::Branch(branch) => {
                    let at = child_for_key(branch, key);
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
                    let child = &branch[child_for_rank(branch, len, &mut rank)];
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
                Node::Leaf(leaf) => return Arc::make_mut(leaf)[rank] = id,
                Node::Branch(branch) => {
                    let at = child_for_rank(branch, len, &mut rank);
                    let child = &mut Arc::make_mut(branch)[at];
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
            self.root = Node::Branch(Arc::new([left, *right].into_iter().collect()));
            self.footprint += self.root.footprint();
        }
    }

    /// Removes the id at `rank`, which must exist.
    #[inline]
    pub(super) fn remove(&mut self, rank: usize) -> Id {
        let id = self.root.remove(self.len, rank, &mut self.footprint);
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
    fn insert(&mut self, new: &mut Insertion<'_>) -> Option<Box<Child>> {
        let sibling = match self {
            Self::Leaf(leaf) => insert_in_leaf(Arc::make_mut(leaf), new),
            Self::Branch(branch) => insert_in_branch(Arc::make_mut(branch), new),
        }?;
        *new.footprint += sibling.node.footprint();
        Some(sibling)
    }

    fn remove(&mut self, len: usize, mut rank: usize, footprint: &mut usize) -> Id {
        let branch = match self {
            Self::Leaf(leaf) => return Arc::make_mut(leaf).remove(rank),
            Self::Branch(branch) => Arc::make_mut(branch),
        };
        let at = child_for_rank(branch, len, &mut rank);
        let child = &mut branch[at];
        let id = child.node.remove(child.len, rank, footprint);
        child.len -= 1;
        let (used, capacity) = child.node.fill();
        if used <= capacity / 4 {
            *footprint -= absorb_sparse_child(branch, at);
        }
        id
    }

    /// How many ids or children the node has, and has room for.
    #[inline]
    fn fill(&self) -> (usize, usize) {
        match self {
            Self::Leaf(leaf) => (leaf.len(), LEAF_CAPACITY),
            Self::Branch(branch) => (branch.len(), BRANCH_CAPACITY),
        }
    }

    /// Appends the contents of the next sibling, which must fit.
    fn append(&mut self, right: Child) {
        match (self, right.node) {
            (Self::Leaf(leaf), Self::Leaf(more)) => {
                Arc::make_mut(leaf).extend(more.iter().copied())
            }
            (Self::Branch(branch), Self::Branch(more)) => {
                let mut more = Arc::unwrap_or_clone(more);
                more[0].separator = right.separator;
                Arc::make_mut(branch).extend(more);
            }
            _ => unreachable!("all leaves are at the same depth"),
        }
    }
}

#[inline]
fn place_in_leaf(leaf: &Leaf, members: &Members, key: Key<'_>) -> usize {
    let (Ok(at) | Err(at)) = key.search(leaf, |&id| &members[id]);
    at
}

#[inline]
fn child_for_key(branch: &Branch, key: Key<'_>) -> usize {
    key.search(&branch[1..], |child| &child.separator).map_or_else(|at| at, |at| at + 1)
}

/// Finds the child that holds `rank`, and makes `rank` relative to it. It counts from the nearer
/// end, so the lowest and highest members are found at once.
#[inline]
fn child_for_rank(branch: &Branch, len: usize, rank: &mut usize) -> usize {
    if *rank < len / 2 {
        let mut at = 0;
        while *rank >= branch[at].len {
            *rank -= branch[at].len;
            at += 1;
        }
        return at;
    }
    let (mut at, mut before) = (branch.len(), len);
    while *rank < before {
        at -= 1;
        before -= branch[at].len;
    }
    *rank -= before;
    at
}

fn total_len(children: &[Child]) -> usize {
    children.iter().map(|child| child.len).sum()
}

#[inline]
fn insert_in_leaf(leaf: &mut Leaf, new: &Insertion<'_>) -> Option<Box<Child>> {
    let at = place_in_leaf(leaf, new.members, new.key);
    if !leaf.is_full() {
        leaf.insert(at, new.id);
        return None;
    }
    let right = split_and_insert(leaf, at, new.id, new);
    let last_left = new.members[leaf[leaf.len() - 1]].key();
    let separator = new.members[right[0]].key().separator_after(last_left);
    Some(Box::new(Child { separator, len: right.len(), node: Node::Leaf(right) }))
}

#[inline]
fn insert_in_branch(branch: &mut Branch, new: &mut Insertion<'_>) -> Option<Box<Child>> {
    let at = child_for_key(branch, new.key);
    new.leftmost &= at == 0;
    new.rightmost &= at == branch.len() - 1;
    branch[at].len += 1;
    let sibling = *branch[at].node.insert(new)?;
    branch[at].len -= sibling.len;
    if !branch.is_full() {
        branch.insert(at + 1, sibling);
        return None;
    }
    let right = split_and_insert(branch, at + 1, sibling, new);
    let separator = right[0].separator.clone();
    Some(Box::new(Child { separator, len: total_len(&right), node: Node::Branch(right) }))
}

/// Splits a full node and returns its right part. Scores often rise or fall steadily, so at the
/// edges of the tree the part that will not grow again is left nearly full.
#[inline(never)]
fn split_and_insert<T, const N: usize>(
    left: &mut ArrayVec<T, N>,
    at: usize,
    item: T,
    new: &Insertion<'_>,
) -> Arc<ArrayVec<T, N>> {
    let kept = if new.rightmost && at >= N - N / 8 {
        N - N / 8
    } else if new.leftmost && at <= N / 8 {
        N / 8
    } else {
        N / 2
    };
    let mut right: ArrayVec<T, N> = left.drain(kept..).collect();
    if at <= kept {
        left.insert(at, item);
    } else {
        right.insert(at - kept, item);
    }
    Arc::new(right)
}

/// Drops a child that is empty, or merges it with a neighbour if that leaves room to grow.
/// Returns the bytes freed.
#[inline(never)]
fn absorb_sparse_child(branch: &mut Branch, at: usize) -> usize {
    let (used, capacity) = branch[at].node.fill();
    let freed = branch[at].node.footprint();
    let fits = |at: usize| {
        branch.get(at).is_some_and(|child| child.node.fill().0 + used <= capacity * 3 / 4)
    };
    let right = if used == 0 {
        branch.remove(at);
        return freed;
    } else if at > 0 && fits(at - 1) {
        at
    } else if fits(at + 1) {
        at + 1
    } else {
        return 0;
    };
    let absorbed = branch.remove(right);
    branch[right - 1].len += absorbed.len;
    branch[right - 1].node.append(absorbed);
    freed
}
