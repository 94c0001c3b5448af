//! How a background thread sleeps until there is work.

use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded};

/// Remembers one ring, so none is lost while the thread is busy.
pub(super) struct Bell {
    sender: Sender<()>,
    receiver: Receiver<()>,
}

impl Default for Bell {
    fn default() -> Self {
        let (sender, receiver) = bounded(1);
        Self { sender, receiver }
    }
}

impl Bell {
    pub(super) fn ring(&self) {
        let _ = self.sender.try_send(());
    }

    /// Sleeps until a ring or the deadline.
    pub(super) fn wait(&self, deadline: Option<Instant>) {
        let _ = match deadline {
            Some(deadline) => self.receiver.recv_deadline(deadline).ok(),
            None => self.receiver.recv().ok(),
        };
    }
}
