//! A list that has outgrown one chunk.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::chunk::{Chunk, FULL_SIZE, MAX_ELEMENT};
use crate::End;
use crate::types::frames::Frames;

#[derive(Clone)]
enum Node {
    Packed(Chunk),
    /// One element too long to pack, which is handed out without a copy.
    Large(Bytes),
}

impl Node {
    fn of(element: &[u8]) -> Self {
        if element.len() <= MAX_ELEMENT {
            Self::Packed(Chunk::of(element))
        } else {
            // With an owner, the reference count exists already and a clone does not allocate.
            Self::Large(Bytes::from_owner(Box::<[u8]>::from(element)))
        }
    }

    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Packed(chunk) => chunk.len(),
            Self::Large(_) => 1,
        }
    }

    fn footprint(&self) -> usize {
        match self {
            Self::Packed(chunk) => chunk.footprint(),
            Self::Large(element) => size_of::<Bytes>() + element.len(),
        }
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
        match self {
            Self::Packed(chunk) => chunk.iter().chain(None),
            Self::Large(element) => Frames::default().chain(Some(&**element)),
        }
    }
}

#[derive(Default)]
pub(super) struct Deque {
    /// None of them is empty.
    nodes: VecDeque<Node>,
    len: usize,
    /// The sum of the nodes' footprints.
    node_bytes: usize,
    /// The chunk emptied last. A queue that flows steadily reuses it and never allocates.
    spare: Option<Chunk>,
}

impl Clone for Deque {
    fn clone(&self) -> Self {
        Self { nodes: self.nodes.clone(), spare: None, ..*self }
    }
}

impl From<Chunk> for Deque {
    fn from(chunk: Chunk) -> Self {
        let mut deque = Self::default();
        if chunk.len() > 0 {
            deque.len = chunk.len();
            deque.link(0, Node::Packed(chunk));
        }
        deque
    }
}

impl Deque {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn footprint(&self) -> usize {
        size_of::<Self>()
            + self.nodes.capacity() * size_of::<Node>()
            + self.node_bytes
            + self.spare.as_ref().map_or(0, Chunk::footprint)
    }

    /// Whether there are several nodes, in which case the list cannot take a smaller shape.
    #[inline]
    pub(super) fn is_chained(&self) -> bool {
        self.nodes.len() > 1
    }

    /// The only chunk, if it is so empty that the list will not soon need a second.
    pub(super) fn remnant(&self) -> Option<&Chunk> {
        if self.is_chained() {
            return None;
        }
        match self.nodes.front()? {
            Node::Packed(chunk) if chunk.used() < FULL_SIZE / 4 => Some(chunk),
            _ => None,
        }
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
        self.nodes.iter().flat_map(Node::iter)
    }

    #[inline]
    pub(super) fn peek(&self, end: End) -> Option<&[u8]> {
        match self.nodes.get(self.outermost(end))? {
            Node::Packed(chunk) => chunk.peek(end),
            Node::Large(element) => Some(element),
        }
    }

    /// Positions are in range, here and in the other methods.
    pub(super) fn copy_range(&self, range: Range<usize>, out: &mut Vec<Bytes>) {
        let (first, mut skip) = self.locate(range.start);
        let mut wanted = range.len();
        for node in self.nodes.range(first..) {
            let count = wanted.min(node.len() - skip);
            match node {
                _ if count == 0 => break,
                Node::Packed(chunk) => chunk.copy_range(skip..skip + count, out),
                Node::Large(element) => out.push(element.clone()),
            }
            (skip, wanted) = (0, wanted - count);
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, end: End, element: &[u8]) {
        self.len += 1;
        let node = if end == End::Left { self.nodes.front_mut() } else { self.nodes.back_mut() };
        if let Some(Node::Packed(chunk)) = node
            && chunk.push_in_place(end, element)
        {
            return;
        }
        self.make_room_and_push(end, element);
    }

    #[cold]
    fn make_room_and_push(&mut self, end: End, element: &[u8]) {
        let node = match self.edit(self.outermost(end), |chunk| chunk.push(end, element)) {
            Some(true) => return,
            // One chunk has filled up, so the next is likely to as well.
            Some(false) if element.len() <= MAX_ELEMENT => {
                Node::Packed(Chunk::full_size(end, element, self.spare.take()))
            }
            _ => Node::of(element),
        };
        self.link(if end == End::Left { 0 } else { self.nodes.len() }, node);
    }

    /// Removes the element at `end` and returns it, unless that would leave its node empty.
    #[inline(always)]
    pub(super) fn pop_in_place(&mut self, end: End) -> Option<&[u8]> {
        let node = if end == End::Left { self.nodes.front_mut() } else { self.nodes.back_mut() };
        match node? {
            Node::Packed(chunk) if chunk.len() > 1 => {
                self.len -= 1;
                chunk.pop(end)
            }
            _ => None,
        }
    }

    /// The element at `end`, if it is one that is handed out without a copy.
    pub(super) fn share(&self, end: End) -> Option<Bytes> {
        match self.nodes.get(self.outermost(end))? {
            Node::Packed(_) => None,
            Node::Large(element) => Some(element.clone()),
        }
    }

    pub(super) fn discard(&mut self, end: End, count: usize) {
        let mut count = count.min(self.len);
        self.len -= count;
        while count > 0 {
            let at = self.outermost(end);
            match &mut self.nodes[at] {
                Node::Packed(chunk) if count < chunk.len() => return chunk.discard(end, count),
                node => count -= node.len(),
            }
            self.unlink(at);
        }
    }

    /// Takes off the nodes that lie wholly within `count` elements of `end`.
    pub(super) fn detach(&mut self, end: End, count: usize) -> Self {
        let mut taken = Self::default();
        while let Some(node) = self.nodes.get(self.outermost(end))
            && taken.len + node.len() <= count
        {
            taken.len += node.len();
            taken.node_bytes += node.footprint();
            taken.nodes.extend(self.nodes.remove(self.outermost(end)));
        }
        self.len -= taken.len;
        self.node_bytes -= taken.node_bytes;
        self.release_slots();
        taken
    }

    pub(super) fn set(&mut self, index: usize, element: &[u8]) {
        let (at, within) = self.locate(index);
        if self.nodes[at].len() == 1 {
            let node = Node::of(element);
            self.node_bytes = self.node_bytes + node.footprint() - self.nodes[at].footprint();
            self.nodes[at] = node;
        } else if self.edit(at, |chunk| chunk.overwrite(within, element)) == Some(false) {
            self.edit(at, |chunk| chunk.remove(within));
            self.len -= 1;
            self.insert(index, element);
        }
    }

    /// `index` may also be the length.
    pub(super) fn insert(&mut self, index: usize, element: &[u8]) {
        if index == 0 || index == self.len {
            return self.push(if index == 0 { End::Left } else { End::Right }, element);
        }
        let (mut at, mut within) = self.locate(index);
        self.len += 1;
        while within > 0 {
            if self.edit(at, |chunk| chunk.insert(within, element)) == Some(true) {
                return;
            }
            // Halving a full chunk leaves room for more. A large element needs a gap of its own.
            let cut = if element.len() > MAX_ELEMENT { within } else { self.nodes[at].len() / 2 };
            self.split(at, cut);
            if within >= cut {
                (at, within) = (at + 1, within - cut);
            }
        }
        if self.edit(at - 1, |chunk| chunk.push(End::Right, element)) != Some(true)
            && self.edit(at, |chunk| chunk.push(End::Left, element)) != Some(true)
        {
            self.link(at, Node::of(element));
        }
    }

    /// Visits no more nodes than it takes to find `limit` matches.
    pub(super) fn remove_matching(&mut self, from: End, element: &[u8], limit: usize) -> usize {
        let count = self.nodes.len();
        let position = |nth: usize| if from == End::Left { nth } else { count - 1 - nth };
        let (mut removed, mut visited, mut kept) = (0, 0, 0);
        while visited < count && removed < limit {
            let at = position(visited);
            let len = self.nodes[at].len();
            // The outermost chunks keep their room for pushes.
            let inner = 0 < at && at < count - 1;
            let matches = self.edit(at, |chunk| {
                let matches = chunk.remove_matching(from, element, limit - removed);
                if inner {
                    chunk.trim();
                }
                matches
            });
            let matches = matches.unwrap_or_else(|| {
                usize::from(matches!(&self.nodes[at], Node::Large(large) if large == element))
            });
            // Emptied nodes gather behind the kept ones, and all go at once.
            if matches < len {
                self.nodes.swap(position(kept), at);
                kept += 1;
            }
            removed += matches;
            visited += 1;
        }
        self.len -= removed;
        if kept < visited {
            let gap = if from == End::Left { kept..visited } else { count - visited..count - kept };
            self.node_bytes -= self.nodes.drain(gap).map(|node| node.footprint()).sum::<usize>();
            self.release_slots();
        }
        removed
    }

    /// The position of the node at `end`. It is out of range if there are none.
    #[inline]
    fn outermost(&self, end: End) -> usize {
        if end == End::Left { 0 } else { self.nodes.len().wrapping_sub(1) }
    }

    /// The node that holds the element at `index` and the index there, found from the nearer end.
    fn locate(&self, index: usize) -> (usize, usize) {
        let mut nodes = self.nodes.iter().map(Node::len).enumerate();
        let found = if index < self.len / 2 {
            let mut end = 0;
            nodes.find_map(|(at, len)| {
                end += len;
                (index < end).then(|| (at, index + len - end))
            })
        } else {
            let mut start = self.len;
            nodes.rev().find_map(|(at, len)| {
                start -= len;
                (index >= start).then(|| (at, index - start))
            })
        };
        found.expect("the index is in range")
    }

    /// Runs `change` on the node at `at` if it is a chunk, and accounts for its new size.
    fn edit<R>(&mut self, at: usize, change: impl FnOnce(&mut Chunk) -> R) -> Option<R> {
        let Node::Packed(chunk) = self.nodes.get_mut(at)? else { return None };
        self.node_bytes -= chunk.footprint();
        let result = change(chunk);
        self.node_bytes += chunk.footprint();
        Some(result)
    }

    fn split(&mut self, at: usize, index: usize) {
        if let Some(right) = self.edit(at, |chunk| chunk.split_off(index)) {
            self.edit(at, Chunk::trim);
            self.link(at + 1, Node::Packed(right));
        }
    }

    fn link(&mut self, at: usize, node: Node) {
        self.node_bytes += node.footprint();
        self.nodes.insert(at, node);
    }

    fn unlink(&mut self, at: usize) {
        let Some(node) = self.nodes.remove(at) else { return };
        self.node_bytes -= node.footprint();
        if let Node::Packed(chunk) = node {
            self.spare = Some(chunk);
        }
        self.release_slots();
    }

    fn release_slots(&mut self) {
        if self.nodes.capacity() > 4 * self.nodes.len() + 16 {
            self.nodes.shrink_to(2 * self.nodes.len());
        }
    }
}
