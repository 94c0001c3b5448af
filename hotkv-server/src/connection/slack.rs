//! The room in a connection's buffers that it does not need now.
//!
//! A client that has sent or fetched one large job is likely to do so again, and growing a buffer
//! copies it. So the room stays for a moment before it goes back.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use tokio::time::{Sleep, sleep};

const MOMENT: Duration = Duration::from_millis(50);
/// A buffer may be this large for good,
const KEPT: usize = 256 * 1024;
/// and this large for a moment.
const KEPT_BRIEFLY: usize = 32 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Slack {
    timer: Option<Pin<Box<Sleep>>>,
}

impl Slack {
    /// Shrinks the buffers now, or has the task woken to do so.
    #[inline]
    pub(super) fn poll_trim(&mut self, task: &mut Context, buffers: [&mut Vec<u8>; 2]) {
        if buffers.iter().any(|buffer| buffer.capacity() > KEPT.max(2 * buffer.len())) {
            self.trim(task, buffers);
        }
    }

    #[cold]
    fn trim(&mut self, task: &mut Context, buffers: [&mut Vec<u8>; 2]) {
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(MOMENT)));
        let is_over = timer.as_mut().poll(task).is_ready();
        self.timer.take_if(|_| is_over);
        let kept = if is_over { KEPT } else { KEPT_BRIEFLY };
        buffers.into_iter().for_each(|buffer| buffer.shrink_to(kept.max(2 * buffer.len())));
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::task::Poll;

    use super::*;

    #[tokio::test]
    async fn room_goes_back_without_further_traffic_and_the_contents_stay() {
        let (mut slack, mut empty) = (Slack::default(), Vec::with_capacity(4 * KEPT_BRIEFLY));
        let mut used = Vec::with_capacity(8 * KEPT);
        used.resize(KEPT, 7);
        let mut capacities = Vec::new();
        poll_fn(|task| {
            slack.poll_trim(task, [&mut empty, &mut used]);
            capacities.push([empty.capacity(), used.capacity()]);
            if slack.timer.is_some() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        assert_eq!(capacities, [[KEPT_BRIEFLY, 8 * KEPT], [KEPT, 2 * KEPT]]);
        assert_eq!(used, [7; KEPT]);
    }
}
