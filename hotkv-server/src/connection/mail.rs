//! Where the frames that were pushed to a client lie among its replies.

use std::collections::VecDeque;
use std::ops::Range;
use std::task::{Context, Poll};

use crate::clients::{Client, Held};
use crate::embargo::Verdict;
use crate::resp::Reply;

/// Its positions are in the connection's output.
#[derive(Default)]
pub(super) struct Mail {
    held: VecDeque<Held>,
    /// The mail among the unconfirmed replies, each piece with the number of those before it.
    unconfirmed: Vec<(usize, Range<usize>)>,
}

/// What to do with the next bytes of the output.
pub(super) enum Step {
    SendUntil(usize),
    Skip(usize),
    Wait,
}

impl Mail {
    /// Moves the client's outbox to the end of `out`, behind this many unconfirmed replies.
    #[inline]
    pub(super) fn collect(&mut self, client: &Client, out: &mut Reply, replies: usize) {
        if client.has_mail() {
            self.append(client, out, replies);
        }
    }

    #[inline(never)]
    fn append(&mut self, client: &Client, out: &mut Reply, replies: usize) {
        let ((bytes, held), start) = (client.take_mail(), out.bytes.len());
        out.bytes.extend_from_slice(&bytes);
        self.unconfirmed.push((replies, start..out.bytes.len()));
        self.held.extend(held.into_iter().map(|it| Held { start: start + it.start, ..it }));
    }

    #[inline]
    pub(super) fn confirm(&mut self) {
        self.unconfirmed.clear();
    }

    /// Has `write` replace each of the `replies` that begin at `start`. The mail stays between them.
    pub(super) fn rewrite_replies(
        &mut self,
        out: &mut Reply,
        start: usize,
        replies: usize,
        mut write: impl FnMut(&mut Reply),
    ) {
        out.splices.drop_after(start);
        let (old, mut written) = (out.bytes.split_off(start), 0);
        let mut held = self.held.iter_mut().skip_while(|it| it.start < start).peekable();
        for (before, piece) in &mut self.unconfirmed {
            (std::mem::replace(&mut written, *before)..*before).for_each(|_| write(out));
            let new_start = out.bytes.len();
            while let Some(held) = held.next_if(|it| it.start < piece.end) {
                held.start = held.start - piece.start + new_start;
            }
            out.bytes.extend_from_slice(&old[piece.start - start..piece.end - start]);
            *piece = new_start..out.bytes.len();
        }
        (written..replies).for_each(|_| write(out));
    }

    #[inline]
    pub(super) fn next_step(&mut self, task: &Context, unsent: Range<usize>) -> Step {
        while let Some(held) = self.held.front_mut() {
            match held.hold.poll(task) {
                Poll::Ready(Verdict::Send) => _ = self.held.pop_front(),
                _ if held.start > unsent.start => {
                    return Step::SendUntil(held.start.min(unsent.end));
                }
                Poll::Ready(Verdict::Discard) => {
                    let length = held.length;
                    self.held.pop_front();
                    return Step::Skip(length);
                }
                Poll::Pending => return Step::Wait,
            }
        }
        Step::SendUntil(unsent.end)
    }

    /// Notes that the output has lost its first `count` bytes.
    #[inline]
    pub(super) fn shift(&mut self, count: usize) {
        self.held.iter_mut().for_each(|held| held.start -= count);
    }
}
